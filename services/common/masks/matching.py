"""Overlaps between two lists of masks, at a cost that grows with the masks and not their image."""

from collections.abc import Iterator, Sequence

import numpy as np

from .rle import Crop


def shared_area(first: Crop, second: Crop) -> int:
    left, top = max(first.left, second.left), max(first.top, second.top)
    a = first.mask[top - first.top :, left - first.left :]
    b = second.mask[top - second.top :, left - second.left :]
    rows, columns = min(len(a), len(b)), min(a.shape[1], b.shape[1])
    return int(np.count_nonzero(a[:rows, :columns] & b[:rows, :columns]))


def overlapping(first: Sequence[Crop], second: Sequence[Crop]) -> Iterator[tuple[int, int, float]]:
    """The places and the Jaccard index of each pair of masks that share a pixel."""
    lefts, tops, heights, widths = (
        np.array([(crop.left, crop.top, *crop.mask.shape) for crop in second]).reshape(-1, 4).T
    )
    rights, bottoms = lefts + widths, tops + heights
    areas = [np.count_nonzero(crop.mask) for crop in second]
    for place, crop in enumerate(first):
        (rows, columns), area = crop.window, np.count_nonzero(crop.mask)
        near = (lefts < columns.stop) & (rights > columns.start)
        near &= (tops < rows.stop) & (bottoms > rows.start)
        for other in np.flatnonzero(near).tolist():
            if shared := shared_area(crop, second[other]):
                yield place, other, float(shared / (area + areas[other] - shared))
