"""Measures of one mask, against the box filler's opinion and against its own box."""

import numpy as np

from ...common.arrays import Singles
from ...common.masks.geometry import Mask, bounding_box
from ...common.masks.patch import MaskPatch, extent
from ..prompted.views import EncodedView, GridCandidate


def signs_of(
    encoded: EncodedView, mask: MaskPatch, filled: GridCandidate, rivals: list[GridCandidate]
) -> Singles:
    """`filled` is the filler's mask, and `rivals` are SAM's, for the box."""
    inside = mask.render(encoded.grid, encoded.view)
    return np.array(
        [
            *_against_filler(inside, filled),
            *_size(encoded, mask),
            *_straight_sides(mask),
            *_against_rivals(inside, rivals),
        ],
        np.float32,
    )


def _against_filler(inside: Mask, candidate: GridCandidate) -> list[float]:
    chances, filled = (1 + np.tanh(candidate.logits / 2)) / 2, candidate.mask

    def overlap(first: np.ndarray, second: np.ndarray) -> float:
        shared = (first * second).sum()
        return float(shared / (first.sum() + second.sum() - shared + 1e-3))

    area, shared = inside.sum() + 1e-3, chances[inside].sum()
    return [
        overlap(inside, chances),
        overlap(inside, filled),
        overlap(filled, chances),
        shared / area,
        shared / (chances.sum() + 1e-3),
        (chances[inside] < 0.1).sum() / area,
        (chances[~inside] > 0.9).sum() / area,
        np.log((4 * chances * (1 - chances)).sum() / area + 1e-3),
    ]


def _size(encoded: EncodedView, mask: MaskPatch) -> list[float]:
    """In the picture's pixels, which limit a person, and in the grid's, which limit SAM."""
    box = extent(mask)
    on_grid = encoded.locate(box)[2:] * encoded.grid[0]
    return [*np.log1p(sorted(box[2:])), *np.log1p(sorted(on_grid)), np.log(encoded.grid[0])]


def _straight_sides(mask: MaskPatch) -> list[float]:
    """How much of each side of its box the mask runs along, unless the picture ends there."""
    inside = mask.coverage >= 128
    left, top, across, down = bounding_box(inside)
    part = inside[top : top + max(down, 1), left : left + max(across, 1)]
    (x, y, width, height), (rows, columns) = extent(mask), mask.image_shape
    gaps = y, rows - y - height, x, columns - x - width
    sides = part[0], part[-1], part[:, 0], part[:, -1]
    runs = [side.mean() * (gap > 2) for side, gap in zip(sides, gaps, strict=True)]
    return [*sorted(runs), part.mean(), sum(gap <= 2 for gap in gaps)]


def _against_rivals(inside: Mask, rivals: list[GridCandidate]) -> list[float]:
    """How far SAM's own masks agree with it, and how far they go on beyond it."""
    masks = np.array([rival.mask for rival in rivals])
    area, areas = inside.sum() + 1, masks.sum(axis=(1, 2)) + 1
    shared = (masks & inside).sum(axis=(1, 2))
    overlaps, growth = shared / (area + areas - shared), np.log(areas / area)
    return [
        *np.quantile(overlaps, [0, 0.5, 1]),
        *np.quantile(growth, [0, 0.5, 1]),
        np.mean(shared / area),
        float(np.mean([rival.score for rival in rivals])),
    ]
