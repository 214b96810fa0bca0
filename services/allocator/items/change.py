"""What the world must do after an event."""

from typing import Literal, NamedTuple

from ...common.messages.segmentation import MaskRequest
from ..model.items import Task


class Change(NamedTuple):
    """To be committed in one step with the item."""

    request: MaskRequest | None = None  # its ranking comes back with `Item.job_number`
    annotations: Literal["entry", "own"] | None = None  # to mask and rate, in place of a request
    urgent: bool = False  # the job follows a person's answer, so it must not queue behind bulk
    opened: Task | None = None  # reserve its price, or drop the whole change
    withdrawn: Task | None = None  # release its price; drop the change if it has been answered
