"""What is checked of work on a lease before any effort goes into validating or decoding it."""

from typing import Any

from ...allocator.store.leases import TaskRecords
from ...common.errors import TooLarge
from ...common.limits import MAX_RLE_LENGTH
from ...common.masks.geometry import Shape
from ..access.guard import Role, caller
from ..context import backend
from ..intake.validation import validated
from .schemas import OnLease

_LENGTH_A_PIXEL = 2  # a run has a pixel, and needs two characters at most for each that it has
_SLACK = 1000  # so that a mask of a slightly wrong size is told so


def link_id() -> str | None:
    return caller().subject if caller().role is Role.CROWD_LINK else None


def task_records() -> TaskRecords:
    """The tasks that the caller may touch."""
    return TaskRecords(backend(), link_id())


def check_lease_and_sizes(body: dict[str, Any], task_id: str) -> None:
    """A lease that has lapsed passes, since late work is kept."""
    lease = validated(OnLease, {"lease": body["lease"]} if "lease" in body else {}).lease
    shape = task_records().shape(task_id, lease)
    added = body.get("add")
    for part in [body, *(added if isinstance(added, list) else ())]:
        match part:
            case {"mask": {"counts": list() | str() as counts}}:
                _check_length(len(counts), shape)


def _check_length(length: int, shape: Shape) -> None:
    most = min(_LENGTH_A_PIXEL * shape[0] * shape[1] + _SLACK, MAX_RLE_LENGTH)
    if length > most:
        raise TooLarge(
            f"The mask's RLE counts are past the limit of {most:,} in length, for an image of "
            f"{shape[1]} x {shape[0]}."
        )
