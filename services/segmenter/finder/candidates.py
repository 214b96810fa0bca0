"""The masks that might be objects, each with the signs that the rater judges it by."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from ...common.arrays import Singles
from ...common.masks.matching import overlapping
from ...common.masks.rle import Crop
from ..networks.sam import SIDE, Embedding, load_network
from .canvas import Tile
from .maps import DEPTH, EDGE, FLOW, INSIDE, STRIDE
from .regions import LEAST_CELLS, MARGIN, Region, read_regions

SAM_FROM = 16  # cells, as the root of an area; the head draws smaller objects as well as SAM does
MOST_PROMPTS = 12  # a tile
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
    regions = read_regions(maps)
    regions += _redrawn(regions, tiles, encode)
    crops = [region.crop for region in regions]
    overlaps: list[dict[int, float]] = [{} for _ in regions]
    for place, other, index in overlapping(crops, crops):
        if place != other:
            overlaps[place][other] = index
    signs = np.zeros((len(regions), len(SIGNS)), np.float32)
    for place, (region, met) in enumerate(zip(regions, overlaps, strict=True)):
        by_sam = region.sam_score > 0
        votes = region.votes + sum(regions[o].votes for o, index in met.items() if index > SAME)
        rival = max((regions[o].votes for o, index in met.items() if index < 0.7), default=0)
        others = (index for o, index in met.items() if (regions[o].sam_score > 0) != by_sam)
        own = votes, by_sam, region.sam_score, rival, max(others, default=0)
        signs[place, :-2] = *_measure(region.crop, maps), *own
    if regions:
        weights = signs[:, 1] ** 2 * (signs[:, SIGNS.index("votes")] + 0.01) + 1e-6
        signs[:, -2:] = signs[:, :2] - np.average(signs[:, :2], axis=0, weights=weights)
    return Candidates(regions, signs, overlaps)


def _measure(crop: Crop, maps: Singles) -> tuple[float, ...]:
    """How the maps lie in and round a mask, and how they would if it were an object."""
    mask, near = crop.mask, maps[crop.window]
    levels = mask.view(np.uint8)
    distances = np.minimum(cv2.distanceTransform(levels, cv2.DIST_L2, 3)[mask], max(mask.shape))
    beyond = cv2.dilate(levels, None).view(bool) & ~mask
    own, past = near[mask], near[beyond] if beyond.any() else np.zeros_like(near[0, :1])
    is_rim = distances < distances.min() + 0.3
    rim, mean, outer = own[is_rim].mean(axis=0), own.mean(axis=0), past.mean(axis=0)
    places = cv2.findNonZero(levels).reshape(-1, 2)
    area, centre = len(places), places.mean(axis=0)
    way = centre - places
    way /= np.sqrt((way**2).sum(axis=1, keepdims=True) + area / 100)
    inward = np.sign(centre - np.argwhere(beyond)[:, ::-1]) if beyond.any() else 0
    depths = (distances - 0.25) / (distances.max() - 0.25)
    (left, top), (right, bottom) = places.min(axis=0), places.max(axis=0)
    gaps = len(maps) - 1 - crop.top - bottom, maps.shape[1] - 1 - crop.left - right
    hull = cv2.convexHull(places)
    return (
        np.log(area) / 2,
        mean[INSIDE],
        own[:, INSIDE].max(),
        rim[INSIDE],
        outer[INSIDE],
        rim[EDGE],
        (own[:, EDGE] * depths).sum() / depths.sum(),
        outer[EDGE],
        own[:, DEPTH].max(),
        np.abs(own[:, DEPTH] - depths).mean(),
        (own[:, FLOW] * way).sum() / area,
        np.sqrt(((own[:, FLOW] - way) ** 2).sum() / area),
        (past[:, FLOW] * inward * past[:, :1]).sum() / len(past),
        distances.max() / np.sqrt(area),
        area / (cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1),
        min(crop.left + left, crop.top + top, *gaps) == 0,
    )


def _redrawn(
    regions: Sequence[Region], tiles: Sequence[Tile], encode: Callable[[Tile], Embedding]
) -> list[Region]:
    """SAM's masks for the boxes of the larger regions."""
    large = [region for region in regions if np.count_nonzero(region.crop.mask) >= SAM_FROM**2]
    large.sort(key=lambda region: -region.votes * np.count_nonzero(region.crop.mask) ** 0.5)
    corners = np.array(tiles) // STRIDE
    boxes: dict[int, list[Singles]] = {}
    for region in large:
        mask, left, top = region.crop.tight()
        box = np.array([left, top, *mask.shape[::-1]], np.float32)
        room = np.minimum(box[:2] - corners, corners + SIDE // STRIDE - box[:2] - box[2:]).min(1)
        asked = boxes.setdefault(place := int(room.argmax()), [])
        box[:2] -= corners[place]
        is_new = all(np.abs(box - other).max() > box[2:].min() / 8 for other in asked)
        if room[place] >= 0 and is_new and len(asked) < MOST_PROMPTS:
            asked.append(box)
    drawn = []
    for place, asked in boxes.items():
        if asked:
            answers = load_network().decode(encode(tiles[place]), np.array(asked) * STRIDE)
            for logits, scores in zip(answers.logits, answers.scores, strict=True):
                best = scores.argmax()
                drawn += _from_sam(logits[best], float(scores[best]), *corners[place].tolist())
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
    return [
        Region(Crop(crop.mask, crop.left + left, crop.top + top), coverage, 0, max(score, 0.01))
    ]
