"""Reads candidate objects from the maps. They overlap, and the rater chooses among them."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit

from ...common.arrays import Singles
from ...common.masks.geometry import bounding_box
from ...common.masks.rle import Crop
from .maps import DEPTH, EDGE, FLOW, INSIDE, STRIDE

FAINT = 0.15  # the least chance of being inside at which a place may belong to an object
LEAST_CELLS = 3
SEAMS = (0, 0.2, 0.4, 0.6, 0.8)  # basins are joined across edges that are less likely than these
SAME_AREAS = 12  # steps of log area; masks with one box and one step are taken as the same
MARGIN = 2  # cells

Labels = NDArray[np.int32]


class Region(NamedTuple):
    """A candidate, in the maps' cells."""

    crop: Crop
    coverage: NDArray[np.uint8]  # over the crop's window; finer than its mask, 128 is the edge
    votes: float  # the share of the ways of reading the maps that gave it
    sam_score: float = 0  # if SAM drew it

    def enlarged(self) -> Crop:
        """Its mask in pixels of the canvas."""
        coverage = cv2.resize(self.coverage, None, fx=STRIDE, fy=STRIDE)
        return Crop(coverage >= 128, STRIDE * self.crop.left, STRIDE * self.crop.top)


def as_chances(maps: Singles) -> Singles:
    """Turn the maps' log odds into chances, in place."""
    maps[..., : EDGE + 1] = expit(maps[..., : EDGE + 1])
    return maps


def read_regions(maps: Singles) -> list[Region]:
    """The basins of the flow and of the depth, each alone and joined with its neighbours."""
    regions: dict[tuple[int, ...], Region] = {}
    slope = _uphill(cv2.GaussianBlur(maps[..., DEPTH] - 0.5 * maps[..., EDGE], (0, 0), 1))
    for flow in (maps[..., FLOW], 0.6 * slope + 0.3 * maps[..., FLOW]):
        labels = basins(flow, maps[..., INSIDE])
        windows = ndimage.find_objects(labels)
        for members, count in _joinings(labels, maps).items():
            if region := _region(maps, labels, members, [windows[m - 1] for m in members]):
                mask, left, top = region.crop
                x, y, width, height = bounding_box(mask)
                key = (
                    left + x,
                    top + y,
                    width,
                    height,
                    round(SAME_AREAS * math.log(np.count_nonzero(mask))),
                )
                votes = count / (2 * len(SEAMS))
                first = regions.get(key, region)
                regions[key] = first._replace(votes=first.votes + votes)
    return list(regions.values())


def typical_size(maps: Singles) -> float | None:
    """Of the objects that the maps show, in cells, if they show any."""
    labels = basins(maps[..., FLOW], maps[..., INSIDE])
    areas = np.bincount(labels[maps[..., INSIDE] > 0.5])[1:]
    areas = areas[areas >= LEAST_CELLS]
    if not len(areas):
        return None
    sizes = np.sqrt(areas)  # specks are the likeliest mistakes, so they count for less
    return float(np.quantile(sizes, 0.4, weights=np.minimum(sizes, 12), method="inverted_cdf"))


def basins(flow: Singles, inside: Singles) -> Labels:
    """Label the places that the flow carries to the same end, as Cellpose does."""
    rows, columns = inside.shape
    possible = inside > FAINT
    ends = flow * possible[..., None]
    ends[..., 0] += np.arange(columns, dtype=np.float32)
    ends[..., 1] += np.arange(rows, dtype=np.float32)[:, None]
    for doubling in range(8):  # each goes as far again. Long leaps must not be averaged
        how = cv2.INTER_LINEAR if doubling < 3 else cv2.INTER_NEAREST
        ends = cv2.remap(ends, ends, None, how, borderMode=cv2.BORDER_REPLICATE)
    x, y = np.clip(np.rint(ends[possible]), 0, (columns - 1, rows - 1)).astype(np.int32).T
    is_end = np.zeros(inside.shape, np.uint8)
    is_end[y, x] = 1
    sinks = cv2.connectedComponents(is_end)[1][y, x]
    is_large = np.bincount(sinks, minlength=1) >= LEAST_CELLS
    labels = np.zeros(inside.shape, np.int32)
    labels[possible] = (is_large.cumsum() * is_large)[sinks]
    return labels


def _uphill(height: Singles) -> Singles:
    slope = np.dstack([cv2.Sobel(height, -1, *axes) for axes in ((1, 0), (0, 1))])
    return np.asarray(slope / (np.hypot(slope[..., :1], slope[..., 1:]) + 0.2))


def _joinings(labels: Labels, maps: Singles) -> dict[tuple[int, ...], int]:
    """Groups of basins, each with the number of `SEAMS` at which it stands as one."""
    groups = DisjointSet(range(1, labels.max() + 1))
    seams = sorted(_seams(labels, maps), reverse=True)
    counts: dict[tuple[int, ...], int] = {}
    for limit in SEAMS:
        while seams and seams[-1][0] < limit:
            groups.merge(*seams.pop()[1:])
        for members in (tuple(sorted(group)) for group in groups.subsets()):
            counts[members] = counts.get(members, 0) + 1
    return counts


def _seams(labels: Labels, maps: Singles) -> Iterator[tuple[float, int, int]]:
    """For each pair of basins that touch: how likely an edge or a gap lies between them."""
    apart = np.maximum(maps[..., EDGE], 1 - maps[..., INSIDE])
    span, pairs, values = int(labels.max()) + 1, [], []
    for here, there in (np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:]):
        meet = (labels[here] != labels[there]) & (labels[here] > 0) & (labels[there] > 0)
        low, high = np.sort([labels[here][meet], labels[there][meet]], axis=0).astype(np.int64)
        pairs.append(low * span + high)
        values.append(np.maximum(apart[here][meet], apart[there][meet]))
    keys, places, lengths = np.unique(
        np.concatenate(pairs), return_inverse=True, return_counts=True
    )
    means = np.bincount(places, np.concatenate(values), len(keys)) / lengths
    return zip(means.tolist(), (keys // span).tolist(), (keys % span).tolist(), strict=True)


def _region(
    maps: Singles, labels: Labels, members: tuple[int, ...], windows: list[tuple[slice, slice]]
) -> Region | None:
    top, left = (max(min(w[axis].start for w in windows) - MARGIN, 0) for axis in (0, 1))
    bottom, right = (max(w[axis].stop for w in windows) + MARGIN for axis in (0, 1))
    near, inside = labels[top:bottom, left:right], maps[top:bottom, left:right, INSIDE]
    own = np.isin(near, members) if members[4:] else reduce(or_, (near == each for each in members))
    level = min(0.5, 0.6 * float(inside[own].max()))  # a faint object is outlined at a lower level
    count, parts = cv2.connectedComponents((own & (inside > level)).view(np.uint8))
    mask = parts == (1 if count < 3 else 1 + np.bincount(parts.ravel())[1:].argmax())
    if np.count_nonzero(mask) < LEAST_CELLS:
        return None
    reach = cv2.dilate(mask.view(np.uint8), None).view(bool) & (mask | (inside <= level))
    coverage = np.minimum(inside * (127.5 / level) + 0.5, 255).astype(np.uint8) * reach
    return Region(Crop(mask, left, top), coverage, 0)
