"""The masks that might be objects, each with the signs that the rater judges it by."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from ...common.arrays import Singles
from ...common.compiled import kernel
from ...common.masks.geometry import Shape
from ...common.masks.overlap import overlaps, shared_areas
from ...common.masks.rle import Crop
from ..networks.sam import SIDE, Embedding, load_network
from .canvas import Tile
from .maps import ACROSS, DEPTH, DOWN, EDGE, INSIDE, STRIDE
from .regions import LEAST_CELLS, MARGIN, Region, read_regions

SAM_FROM = 10  # cells, as the root of an area; the head draws smaller objects as well as SAM does
MOST_PROMPTS = 16  # regions of a tile
LEAST_SCORE = 0.3
SAME = 0.85  # the Jaccard index from which two masks are one choice

SIGNS = (
    *("size", "inside", "most inside", "inside at rim", "inside beyond", "edge at rim"),
    *("edge within", "edge beyond", "depth", "depth error", "flow", "flow error", "flow beyond"),
    *("roundness", "solidity", "at border", "votes", "by SAM", "SAM's score"),
    *("rival", "agreement", "size among others", "inside among others"),
)
SIZE = SIGNS.index("size")


class Candidates(NamedTuple):
    regions: list[Region]
    signs: Singles  # (regions, SIGNS); none depends on what the picture is of
    overlaps: list[dict[int, float]]  # for each, its Jaccard index with the others that it meets


def propose(
    maps: Singles, tiles: Sequence[Tile], encode: Callable[[Tile], Embedding]
) -> Candidates:
    """SAM redraws the larger regions of `tiles`, which may be none."""
    regions = read_regions(maps)
    return with_signs(regions + (redrawn(regions, tiles, encode) if tiles else []), maps)


def with_signs(regions: list[Region], maps: Singles) -> Candidates:
    meetings = _overlaps([region.crop for region in regions], (len(maps), maps.shape[1]))
    signs = np.zeros((len(regions), len(SIGNS)), np.float32)
    for place, (region, met) in enumerate(zip(regions, meetings, strict=True)):
        by_sam = region.sam_score > 0
        votes = region.votes + sum(regions[o].votes for o, index in met.items() if index > SAME)
        rival = max((regions[o].votes for o, index in met.items() if index < 0.7), default=0)
        others = (index for o, index in met.items() if (regions[o].sam_score > 0) != by_sam)
        own = votes, by_sam, region.sam_score, rival, max(others, default=0)
        signs[place, :-2] = *_measure(region.crop, maps), *own
    if regions:
        weights = signs[:, 1] ** 2 * (signs[:, SIGNS.index("votes")] + 0.01) + 1e-6
        signs[:, -2:] = signs[:, :2] - np.average(signs[:, :2], axis=0, weights=weights)
    return Candidates(regions, signs, meetings)


def _overlaps(crops: Sequence[Crop], shape: Shape) -> list[dict[int, float]]:
    """All pairs at once, as a product of sparse matrices."""
    cells = [np.zeros(0, np.intp)]
    for mask, left, top in crops:
        rows, columns = np.nonzero(mask)
        cells.append((rows + top) * shape[1] + columns + left)
    starts = np.cumsum([len(own) for own in cells])
    entries = np.ones(starts[-1], np.float32), np.concatenate(cells), starts
    masks = csr_array(entries, shape=(len(crops), shape[0] * shape[1]))
    shared, areas = (masks @ masks.T).tocoo(), np.diff(starts)
    indices = shared.data / (areas[shared.row] + areas[shared.col] - shared.data)
    meetings: list[dict[int, float]] = [{} for _ in crops]
    for place, other, index in zip(
        shared.row.tolist(), shared.col.tolist(), indices.tolist(), strict=True
    ):
        if place != other:
            meetings[place][other] = index
    return meetings


def _measure(crop: Crop, maps: Singles) -> tuple[float, ...]:
    levels = np.ascontiguousarray(crop.mask).view(np.uint8)
    distances = np.minimum(cv2.distanceTransform(levels, cv2.DIST_L2, 3), max(levels.shape))
    moments, (x, y, width, height) = cv2.moments(levels), cv2.boundingRect(levels)
    area, left, top = moments["m00"], crop.left + x, crop.top + y
    centre = moments["m10"] / area, moments["m01"] / area
    hull = cv2.convexHull(
        cv2.findContours(levels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    )
    return (
        math.log(area) / 2,
        *_fit(maps, crop.left, crop.top, distances, cv2.dilate(levels, None), *centre, area),
        area / (cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1),
        min(left, top, maps.shape[1] - left - width, len(maps) - top - height) == 0,
    )


@kernel
def _fit(
    maps: Singles,
    left: int,
    top: int,
    distances: Singles,
    reach: NDArray[np.uint8],
    centre_x: float,
    centre_y: float,
    area: float,
) -> tuple[float, ...]:
    """How the maps lie in a mask and just beyond it, and how they would if it were an object."""
    deepest = distances.max()
    inside = most_inside = depth = depth_error = flow = flow_error = edge = 0.0
    rim_inside = rim_edge = past_inside = past_edge = past_flow = 0.0
    rim = past = depths = 1e-6
    for y in range(len(reach)):
        for x in range(reach.shape[1]):
            if not reach[y, x]:
                continue
            own = maps[top + y, left + x]
            length = math.sqrt((centre_x - x) ** 2 + (centre_y - y) ** 2 + area / 100)
            across, down = (centre_x - x) / length, (centre_y - y) / length
            inward = own[ACROSS] * across + own[DOWN] * down
            if not distances[y, x]:
                past += 1
                past_inside += own[INSIDE]
                past_edge += own[EDGE]
                past_flow += inward * own[INSIDE]
                continue
            share = (distances[y, x] - 0.25) / (deepest - 0.25)
            inside += own[INSIDE]
            most_inside, depth = max(most_inside, own[INSIDE]), max(depth, own[DEPTH])
            depths += share
            edge += own[EDGE] * share
            depth_error += abs(own[DEPTH] - share)
            flow += inward
            flow_error += (own[ACROSS] - across) ** 2 + (own[DOWN] - down) ** 2
            if distances[y, x] < 1.2:
                rim += 1
                rim_inside += own[INSIDE]
                rim_edge += own[EDGE]
    return (
        inside / area,
        most_inside,
        rim_inside / rim,
        past_inside / past,
        rim_edge / rim,
        edge / depths,
        past_edge / past,
        depth,
        depth_error / area,
        flow / area,
        math.sqrt(flow_error / area),
        past_flow / past,
        deepest / math.sqrt(area),
    )


def redrawn(
    regions: Sequence[Region], tiles: Sequence[Tile], encode: Callable[[Tile], Embedding]
) -> list[Region]:
    """SAM's masks for the boxes of the larger regions, and for points in them.

    A point can give a whole object of which the maps show only a part.
    """
    large = [region for region in regions if np.count_nonzero(region.crop.mask) >= SAM_FROM**2]
    large.sort(key=lambda region: -region.votes * np.count_nonzero(region.crop.mask) ** 0.5)
    corners = np.array(tiles) // STRIDE
    prompts: dict[int, list[Singles]] = {}  # by tile: a box, and then a point
    for region in large:
        mask, left, top = region.crop.tight()
        depths = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)
        heart = np.add(cv2.minMaxLoc(depths)[3], (left - 0.5, top - 0.5))
        box = np.array([left, top, *mask.shape[::-1]])
        room = np.minimum(box[:2] - corners, corners + SIDE // STRIDE - box[:2] - box[2:]).min(1)
        asked = prompts.setdefault(place := int(room.argmax()), [])
        own = np.r_[box[:2] - corners[place], box[2:], heart - corners[place]]
        has_room = room[place] >= 0 and len(asked) < MOST_PROMPTS
        if has_room and all(np.abs(own - other)[:4].max() > box[2:].min() / 5 for other in asked):
            asked.append(own)
    drawn: list[Region] = []
    for place, asked in prompts.items():
        if asked:
            embedding, pixels = encode(tiles[place]), np.array(asked) * STRIDE
            boxed = load_network().decode(embedding, boxes=pixels[:, :4])
            pointed = load_network().decode(embedding, points=pixels[:, 4:])
            logits = np.concatenate([boxed.logits[:, 0], *pointed.logits[:, 1:]])
            scores = np.concatenate([boxed.scores[:, 0], *pointed.scores[:, 1:]])
            alike = overlaps(shared_areas(logits > 0)) > SAME
            kept: list[int] = []
            for answer in np.argsort(-scores).tolist():
                if scores[answer] >= LEAST_SCORE and not alike[answer, kept].any():
                    kept.append(answer)
                    drawn += _from_sam(
                        logits[answer], float(scores[answer]), *corners[place].tolist()
                    )
    return drawn


def _from_sam(logits: Singles, score: float, left: int, top: int) -> list[Region]:
    logits = cv2.resize(logits, (SIDE // STRIDE,) * 2)
    count, parts, facts, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if count < 2 or facts[1:, cv2.CC_STAT_AREA].max() < LEAST_CELLS:
        return []
    largest = 1 + facts[1:, cv2.CC_STAT_AREA].argmax()
    crop = Crop(parts == largest, 0, 0).tight().padded(MARGIN, parts.shape)
    reach = cv2.dilate(crop.mask.view(np.uint8), None)
    coverage = np.rint(255 * expit(logits[crop.window])).astype(np.uint8) * reach
    return [Region(Crop(crop.mask, crop.left + left, crop.top + top), coverage, 0, score)]
