"""Which of an image's items a new mask shows."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...common.choices import MATCH
from ...common.masks.geometry import Box
from ...common.masks.overlap import box_overlaps, mask_overlap
from ...common.masks.patch import MaskPatch, extent
from ..model.items import Item, MaskStore
from ..model.surveys import box_of

_NEAR = 0.05  # boxes that overlap less hold different objects


class Neighbours:
    """Reads only the masks that lie near. A removed item goes by the mask that it last had."""

    def __init__(self, items: Sequence[Item], masks: MaskStore) -> None:
        self._items, self._masks = [item for item in items if item.last_outlined], masks
        self._boxes = np.reshape(list(map(self._box, self._items)), (-1, 4))

    def _box(self, item: Item) -> Box:
        version, is_point = item.last_outlined, item.hint and item.hint.point
        return extent(self._masks.get(version.mask)) if version and is_point else box_of(item)

    def closest(self, mask: MaskPatch) -> tuple[Item | None, float]:
        """The item that it overlaps most, and their Jaccard index."""
        best, most = None, 0.0
        for at in np.flatnonzero(box_overlaps(extent(mask), self._boxes) >= _NEAR).tolist():
            version = self._items[at].last_outlined
            assert version
            if (overlap := mask_overlap(mask, self._masks.get(version.mask))) > most:
                best, most = self._items[at], overlap
        return best, most


def pair_boxes(first: Sequence[Box], second: Sequence[Box]) -> Iterator[tuple[int, int]]:
    """Places in each, for those that overlap by `MATCH`. None is in two pairs."""
    others, taken = np.reshape(second, (-1, 4)), np.zeros(len(second), bool)
    for place, box in enumerate(first if second else ()):
        overlaps = np.where(taken, 0, box_overlaps(box, others))
        if overlaps[best := int(overlaps.argmax())] >= MATCH:
            taken[best] = True
            yield place, best
