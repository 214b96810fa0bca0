"""What the batch and session routes share about webhooks."""

from contextlib import suppress

from pydantic import BaseModel, Field

from ..common.errors import Forbidden
from ..common.webhooks.addresses import Unresolved
from ..common.webhooks.model import Delivery, Webhook
from ..common.webhooks.records import KEPT_DELIVERIES, read_webhook
from .access.guard import Role, caller
from .context import backend


class WebhookReply(BaseModel):
    url: str = Field(description="Without its path, which may hold a secret")
    disabled: bool = Field(description="It has answered 410, and is called no more")
    deliveries: list[Delivery] = Field(description="The most recent, newest first")


def admitted(webhook: Webhook | None) -> Webhook | None:
    """Refuses at once what would never be called. Each call checks the address again."""
    if webhook is None:
        return None
    if caller().role is not Role.ADMIN:
        raise Forbidden("Only an admin can name an address for the server to call.")
    with suppress(Unresolved):
        webhook.addresses(backend().settings.webhook_hosts)
    return webhook


def describe_webhook(owner: str) -> WebhookReply:
    webhook, is_disabled, deliveries = read_webhook(backend().redis, owner)
    shown = [Delivery(**dict(delivery)) for delivery in deliveries[:KEPT_DELIVERIES]]
    return WebhookReply(url=webhook.origin, disabled=is_disabled, deliveries=shown)
