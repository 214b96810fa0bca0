"""Loaded by schemathesis. It keeps the server from looking up or calling made-up addresses."""

import os

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    webhook = case.body.get("webhook") if isinstance(case.body, dict) else None
    if isinstance(webhook, dict) and isinstance(url := webhook.get("url"), str) and ":" in url:
        webhook["url"] = os.environ.get("CONTRACT_WEBHOOK_URL", "")
