"""What the pixels and the networks say about each candidate. The predictor sees neither."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...common.arrays import Singles
from ..networks.dino import GRID, DinoFeatures
from .views import EncodedView, GridCandidate

COLOUR_GRID = 32
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def gather(
    encoded: EncodedView, pool: Sequence[GridCandidate], dino: DinoFeatures | None
) -> dict[str, NDArray[Any]]:
    """The view's `view`, and a row of `measures` for each candidate."""
    masks = np.array([candidate.mask for candidate in pool]).view(np.uint8)
    small = cv2.resize(encoded.pixels, encoded.grid, interpolation=cv2.INTER_AREA)
    colours = cv2.cvtColor(small, cv2.COLOR_RGB2Lab).astype(np.float32)
    fine = encoded.embedding.fine
    cells = encoded.embedding.cells
    measures: list[ArrayLike] = [
        [_own_measures(candidate) for candidate in pool],
        _edges(masks, [colours, fine]),
        _contrasts(masks, _directions(cells - cells.mean(axis=(0, 1)))),
        _contrasts(masks, _standardised(cv2.resize(colours, (COLOUR_GRID, COLOUR_GRID)))),
    ]
    if dino:
        measures.append(_contrasts(masks, _directions(dino.patches.reshape(GRID, GRID, -1))))
    return {
        "view": np.array(encoded.view, np.float64),
        "measures": np.hstack(measures, dtype=np.float32),
    }


def _own_measures(candidate: GridCandidate) -> list[float]:
    area = max(int(np.count_nonzero(candidate.mask)), 1)
    depth = np.abs(candidate.logits)
    return [
        candidate.score,
        candidate.stability,
        candidate.output,
        candidate.votes,
        np.count_nonzero(depth < 1.5) / area,
        cv2.mean(depth, candidate.mask.view(np.uint8))[0],
    ]


def _edges(masks: NDArray[np.uint8], images: Sequence[Singles]) -> Singles:
    """How strong each image's edges are along each mask's rim, beside it and inside it."""
    strengths = np.array([_edge_strength(image).ravel() for image in images])
    strengths = np.vstack([strengths, strengths > 1.5])
    rims = [cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, _NEIGHBOURS) for mask in masks]
    bands = [cv2.dilate(rim, _NEIGHBOURS, iterations=2) for rim in rims]
    rim, band, inside = (_means(np.array(zone), strengths.T) for zone in (rims, bands, masks))
    return np.hstack([rim, rim / (band + 0.01), inside[:, : len(images)]])


def _edge_strength(image: Singles) -> Singles:
    """Gradient magnitude over all channels, in units of its mean."""
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge")
    steps = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
    strength = np.sqrt(sum(np.einsum("ijk,ijk->ij", step, step) for step in steps))
    return np.asarray(strength / (strength.mean() + 1e-6))


def _contrasts(masks: NDArray[np.uint8], grid: Singles) -> Singles:
    """How uniform each mask is in a grid of features, and how unlike its surroundings."""
    size = len(grid)
    features = grid.reshape(size * size, -1)
    shares = np.array(
        [cv2.resize(mask * 255, (size, size), interpolation=cv2.INTER_AREA) for mask in masks]
    )
    reach = np.array([cv2.dilate(share, _NEIGHBOURS, iterations=size // 14) for share in shares])
    frame = np.pad(np.zeros((size - 2, size - 2), np.uint8), 1, constant_values=1)
    zones = shares, reach - shares, 255 - shares, (255 - shares) * frame
    inside, *others = (_means(zone, features) for zone in zones)
    energy = np.square(features).sum(axis=1, keepdims=True)
    columns = [_means(shares, energy)[:, 0] - np.square(inside).sum(axis=1)]
    shares = shares.reshape(len(masks), -1) / np.float32(255)
    for other in others:
        # Sort every cell by the nearer of the two means. A whole object sorts itself out again.
        gap = inside - other
        is_nearer = gap @ features.T > np.sum(gap * (inside + other), axis=1, keepdims=True) / 2
        shared = (is_nearer * shares).sum(axis=1)
        recall, precision = shared / (shares.sum(1) + 1e-3), shared / (is_nearer.sum(1) + 1e-3)
        columns += [np.linalg.norm(gap, axis=1), recall, precision]
    return np.column_stack(columns)


def _means(zones: NDArray[np.uint8], features: Singles) -> Singles:
    weights = zones.reshape(len(zones), -1).astype(np.float32)
    return np.asarray(weights @ features / (weights.sum(axis=1, keepdims=True) + 1e-6))


def _directions(grid: Singles) -> Singles:
    return np.asarray(grid / (np.linalg.norm(grid, axis=2, keepdims=True) + 1e-6))


def _standardised(grid: Singles) -> Singles:
    centred = grid - grid.mean(axis=(0, 1))
    return np.asarray(centred / (np.sqrt(np.square(centred).sum(axis=2).mean()) + 1e-6))
