"""A session's objects as the items of a data set."""

from collections.abc import Iterable

from ...common.formats.datasets.model import Item
from ..model.log import NextObject


def items_of(objects: Iterable[NextObject]) -> list[Item]:
    selected = (kept for kept in objects if kept.mask)
    return [
        Item("ok", kept.mask, kept.category, str(number), source="session")
        for number, kept in enumerate(selected, start=1)
    ]
