"""Candidates for a picture's primary object, when nobody has said where it is."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...common.arrays import Singles
from ..prompted.cleaning import box_of, distinct, main_part, tidy
from ..prompted.views import EncodedView, GridCandidate, classic
from . import prominence
from .necks import central_lobe

CENTRAL_POINTS = [(0.5, 0.5), (0.37, 0.37), (0.63, 0.37), (0.37, 0.63), (0.63, 0.63)]
CENTRAL_BOXES = [(0.5 - side / 2, 0.5 - side / 2, side, side) for side in (0.4, 0.6, 0.85)]
PEAKS, PEAK_BOXES, PEAK_BOX_SIDE = 5, 2, 0.4
LEVELS = (0.3, 0.45, 0.6, 0.75)
SECOND_TRIES = 3
SAME, MOST, MOST_CENTRAL, MOST_CLASSIC = 0.94, 32, 5, 4
CENTRAL_RADIUS = 0.22


def search(encoded: EncodedView, guess: Singles) -> list[GridCandidate]:
    """Prompt where `guess`, a map of prominence, and the picture's centre suggest."""
    weights = _weights(encoded, guess)
    points = prominence.peaks(guess, PEAKS)
    corners = points[:PEAK_BOXES] - PEAK_BOX_SIDE / 2
    fixed = [*CENTRAL_BOXES, *np.hstack([corners, np.full_like(corners, PEAK_BOX_SIDE)])]
    pool = [
        *encoded.prompt("sam-point", points=[*points, *CENTRAL_POINTS]),
        *encoded.prompt("sam-box", boxes=fixed),
        *prominent_regions(encoded, guess),
    ]
    leaders = distinct(_best_first(pool, weights), 0.8, 12)
    if leaders:
        pool += [_union(leaders, weights), *(main_part(leader, weights) for leader in leaders[:4])]
        again = distinct(_best_first(pool, weights), 0.8, SECOND_TRIES)
        pool += encoded.prompt("sam-again", boxes=[box_of(candidate.mask) for candidate in again])
    kept = distinct(_best_first(pool, weights), SAME, MOST)
    neural = map(tidy, [*kept, *_one_of_several(encoded, kept)])
    return [*neural, *distinct(_best_first(classic(encoded), weights), SAME, MOST_CLASSIC)]


def prominent_regions(encoded: EncodedView, guess: Singles) -> list[GridCandidate]:
    return encoded.prompt("sam-region", boxes=prominence.boxes(guess, LEVELS))


def _one_of_several(encoded: EncodedView, pool: Sequence[GridCandidate]) -> list[GridCandidate]:
    """Where objects touch or look alike, all are prominent. The one in the middle may be meant."""
    radii = np.hypot(*((np.indices(encoded.grid, np.float32) + 0.5) / encoded.grid[0] - 0.5))
    middle = np.exp(-((radii / CENTRAL_RADIUS) ** 4))
    lobes = distinct([*filter(None, map(central_lobe, distinct(pool, 0.7, 6)))], 0.8, 2)
    central = distinct(_best_first([*pool, *lobes], middle), 0.8, 2)
    if not central:
        return []
    boxes = [box_of(main_part(candidate, middle).mask) for candidate in central]
    again = _best_first(encoded.prompt("sam-again", boxes=boxes), middle)
    return distinct([*lobes, *again], SAME, MOST_CENTRAL)


def _weights(encoded: EncodedView, guess: Singles) -> Singles:
    return np.asarray(np.clip(2 * cv2.resize(guess, encoded.grid) - 0.5, 0, 1))


def _match(candidate: GridCandidate, weights: Singles) -> float:
    """The soft Jaccard index of a mask and a map."""
    area = np.count_nonzero(candidate.mask)
    shared = cv2.mean(weights, candidate.mask.view(np.uint8))[0] * area
    return float(shared / (area + cv2.sumElems(weights)[0] - shared + 1e-6))


def _best_first(pool: Sequence[GridCandidate], weights: Singles) -> list[GridCandidate]:
    """A rough order, which only decides what is kept. The predictor does the ranking."""
    return sorted(pool, key=lambda c: -(_match(c, weights) + 0.1) * (c.score * c.stability + 0.1))


def _union(parts: Sequence[GridCandidate], weights: Singles) -> GridCandidate:
    """Add to the first mask every other that brings it closer to the map."""
    whole = parts[0]
    for part in parts[1:]:
        joined = whole.variant(np.maximum(whole.logits, part.logits), "sam-union")
        if _match(joined, weights) > _match(whole, weights) + 0.02:
            whole = joined
    return whole
