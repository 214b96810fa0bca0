"""Candidates for an object that somebody has marked with a point, a box or a mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.masks.geometry import Box, Mask, Point
from ...common.masks.overlap import box_overlaps, jaccard
from .cleaning import average, box_of, distinct, main_part, tidy
from .views import SURE, EncodedView, GridCandidate, classic

SAME, MOST = 0.98, 14
SLACK = 0.06  # how far each side of a person's box may be out, as a share of its extent
POINTED_SHARE = 2 / 3  # of a mask, below which its other parts are taken for other objects
POINT_BOX_SIDES = (0.1, 0.25, 0.45, 0.8)
PULLS = (15, 45, 130)  # logits for each of an outline's widths away from it, gentle to firm
SHARPENED = 0.6  # a zoomed mask that overlaps the first one less than this is another object


def from_point(encoded: EncodedView, point: Point) -> list[GridCandidate]:
    spot = encoded.locate((*point, 0, 0))[:2]
    corners = np.clip([(spot - side / 2, spot + side / 2) for side in POINT_BOX_SIDES], 0, 1)
    boxes = np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]])
    pool = encoded.prompt("sam-point", points=[spot])
    pool += encoded.prompt("sam-again", [box_of(first.mask) for first in pool], [spot] * len(pool))
    pool += _by_score(encoded.prompt("sam-box", boxes, [spot] * len(boxes)))
    pool = [without_lookalikes(candidate, spot) for candidate in pool]
    return [tidy(candidate) for candidate in distinct(pool, 0.95, 20)]


def without_lookalikes(candidate: GridCandidate, spot: Singles) -> GridCandidate:
    """SAM can answer a point with every object of its kind. The point means only its own."""
    side = len(candidate.mask)
    column, row = np.clip(spot * side, 0, side - 1).astype(int)
    if not candidate.mask[row, column]:
        return candidate
    at_spot = np.zeros_like(candidate.logits)
    at_spot[row, column] = 1
    part = main_part(candidate, at_spot)
    if part.mask.sum() >= POINTED_SHARE * candidate.mask.sum():
        return candidate
    return candidate.variant(part.logits, candidate.origin)


def from_box(encoded: EncodedView, box: Box) -> list[GridCandidate]:
    prompt = encoded.locate(box)
    fitting = [c for c in classic(encoded) if float(box_overlaps(box_of(c.mask), prompt)) > 0.7]
    return [*vary(encoded, box, answer_box(encoded, box), MOST), *distinct(fitting, SAME, 2)]


def answer_box(encoded: EncodedView, box: Box) -> list[GridCandidate]:
    """SAM's four masks for the box, then four for a looser and four for a tighter one."""
    prompt = encoded.locate(box)
    exact = encoded.prompt("sam-box", [prompt])
    return exact + encoded.prompt("sam-again", [_grown(prompt, SLACK), _grown(prompt, -SLACK)])


def vary(
    encoded: EncodedView, box: Box, answers: list[GridCandidate], most: int
) -> list[GridCandidate]:
    """Averages of a box's answers, held within the box, and then the answers themselves."""
    prompt, pool = encoded.locate(box), _by_score(answers)
    filling = sorted(
        pool, key=lambda c: -c.score * float(box_overlaps(box_of(c.mask), prompt)) ** 2
    )
    mean = average(filling[:5])
    cells = np.indices(encoded.grid, np.float32)[::-1].transpose(1, 2, 0)
    centres = (cells + 0.5) / encoded.grid[0]
    offsets = (2 * (centres - prompt[:2]) - prompt[2:]) / np.maximum(prompt[2:], 1e-6)
    within = (1 - np.abs(offsets)) * prompt[2:] * (encoded.grid[0] * SURE)
    fence, oval = within.min(axis=2), 1 - np.linalg.norm(offsets, axis=2)
    fenced = [
        mean.variant(np.minimum(logits, fence), origin)
        for logits, origin in (
            (mean.logits, "sam-fenced"),
            (mean.logits + 0.8, "sam-grown"),
            (mean.logits + 3 * oval, "sam-blend"),
            (filling[0].logits, "sam-fenced"),
        )
    ]
    pool = [*fenced, main_part(fenced[0], np.ones_like(oval)), mean, *filling]
    return [tidy(candidate) for candidate in distinct(pool, SAME, most)]


def from_mask(encoded: EncodedView, given: GridCandidate) -> list[GridCandidate]:
    """SAM's masks of the same object, and blends of the closest with the given one."""
    pool = _same_object(encoded, given.mask)
    mean = average(pool[:3])
    inside = given.mask.view(np.uint8)
    depth = _distance(inside) - _distance(1 - inside)
    depth = (depth - np.sign(depth) / 2) / np.float32(np.sqrt(inside.sum()))
    blends = [
        mean.variant(np.clip(mean.logits, -SURE, SURE) + pull * depth, "sam-blend")
        for pull in PULLS
    ]
    return [tidy(candidate) for candidate in distinct([mean, *blends, *pool], SAME, MOST - 4)]


def sharpen(encoded: EncodedView, given: GridCandidate) -> GridCandidate:
    closest = tidy(_same_object(encoded, given.mask)[0])
    return closest if jaccard(closest.mask, given.mask) >= SHARPENED else given


def _same_object(encoded: EncodedView, mask: Mask) -> list[GridCandidate]:
    """SAM's masks for the box and the heart of a mask, most like it first."""
    box = box_of(mask)
    depth = _distance(np.pad(mask.view(np.uint8), 1))[1:-1, 1:-1]
    heart = (np.array(cv2.minMaxLoc(depth)[3]) + 0.5) / len(mask)
    pool = [
        *encoded.prompt("sam-box", [box, _grown(box, SLACK)]),
        *encoded.prompt("sam-again", [box], [heart]),
        *encoded.prompt("sam-point", points=[heart]),
    ]
    return sorted(pool, key=lambda candidate: -jaccard(candidate.mask, mask))


def _distance(inside: NDArray[np.uint8]) -> Singles:
    return np.asarray(np.minimum(cv2.distanceTransform(inside, cv2.DIST_L2, 5), len(inside)))


def _grown(box: Singles, share: float) -> Singles:
    return np.concatenate([box[:2] - share * box[2:], box[2:] * (1 + 2 * share)])


def _by_score(pool: list[GridCandidate]) -> list[GridCandidate]:
    return sorted(pool, key=lambda candidate: -candidate.score)
