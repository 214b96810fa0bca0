"""A session's learned prior: where objects are likely, and which masks are whole objects.

Two small networks read SAM's and DINOv2's features. `training` fits them, and
models/objectness.md is their card.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Pixels
from ...common.messages.windows import SIZE_BANDS
from ..networks.dino import PATCH, load_dino
from ..networks.sam import Decoded, Embedding, load_network

MODEL = Path(__file__).parent / "models" / "objectness.npz"
WHOLE_SIDE, ZOOMED_SIDE = 512, 384
DILATIONS = (1, 2)  # of the density network's 3x3 convolutions
MEASURES = 15  # the plain numbers at the end of a row of `mask_inputs`

Weights = dict[str, Singles]


@dataclass(frozen=True, eq=False)
class WindowFeatures:
    """What the networks saw in the whole image or in a zoomed window of it."""

    embedding: Embedding
    cells: Singles  # (side / 16, side / 16, channels)
    zoomed: bool

    @classmethod
    def of(cls, pixels: Pixels, zoomed: bool, weights: Weights) -> "WindowFeatures":
        embedding, cells = raw_cells(pixels, zoomed)
        return cls(embedding, (cells - weights["cell_mean"]) @ weights["cell_axes"], zoomed)

    def density_inputs(self) -> Singles:
        size = len(self.cells)
        y, x = (np.indices((size, size)) + 0.5) * 2 / size - 1
        border = np.maximum(abs(x), abs(y)) > 1 - 2 / size
        place = np.dstack([y, y * y, x * x, border, np.full_like(x, self.zoomed)])
        return np.concatenate([self.cells, place], axis=2, dtype=np.float32)


@cache
def load_weights() -> Weights:
    with np.load(MODEL) as stored:
        return {name: array.astype(np.float32) for name, array in stored.items()}


def raw_cells(pixels: Pixels, zoomed: bool) -> tuple[Embedding, Singles]:
    """SAM's embedding, and for each of its cells two levels of its features and DINOv2's."""
    embedding = load_network().encode(pixels, ZOOMED_SIDE if zoomed else WHOLE_SIDE)
    size = len(embedding.cells)
    tokens, _ = load_dino().encode(pixels, PATCH * size)
    levels = (embedding.cells, embedding.features[1], tokens[0, 1:])
    return embedding, np.concatenate([level.reshape(size, size, -1) for level in levels], axis=2)


def object_density(features: WindowFeatures, weights: Weights) -> Singles:
    """(SIZE_BANDS, side / 8, side / 8): the expected number of object centres in each cell."""
    hidden = np.maximum(_affine(features.density_inputs(), weights, "density_in"), 0)
    size = len(hidden)
    for layer, gap in enumerate(DILATIONS):
        padded = np.pad(hidden, ((gap, gap), (gap, gap), (0, 0)))
        steps = (0, gap, 2 * gap)
        around = np.stack([padded[y : y + size, x : x + size] for y in steps for x in steps], -1)
        mixed = _affine(around.reshape(size, size, -1), weights, f"density_mix{layer}")
        hidden = hidden + np.maximum(mixed, 0)
    quarters = _affine(hidden, weights, "density_out").reshape(size, size, SIZE_BANDS, 2, 2)
    logs = quarters.transpose(2, 0, 3, 1, 4).reshape(SIZE_BANDS, 2 * size, 2 * size)
    return np.exp(np.minimum(logs, 0))


def soft_masks(decoded: Decoded) -> Singles:
    """(masks, side / 8, side / 8): how much of each small cell each mask covers."""
    planes = decoded.logits.reshape(-1, *decoded.logits.shape[2:])
    return _halve(np.clip(planes * 0.5 + 0.5, 0, 1))


def mask_inputs(features: WindowFeatures, decoded: Decoded, soft: Singles) -> Singles:
    """A row for each mask: SAM's token, the features within and around it, and its shape."""
    count, size = len(soft), len(features.cells)
    cells = features.cells.reshape(size * size, -1)
    within = _halve(soft)
    grown = np.stack([cv2.dilate(plane, np.ones((3, 3), np.uint8)) for plane in within])
    inside, around = (
        _unit_sum(part.reshape(count, -1)) @ cells for part in (within, grown - within)
    )

    logits = decoded.logits.reshape(count, -1)
    sure, possible = ((logits > level).sum(axis=1, dtype=np.int32) for level in (1, -1))
    columns, rows = soft.max(axis=1), soft.max(axis=2)
    width, height, area = (part + 1e-3 for part in (columns.sum(1), rows.sum(1), soft.sum((1, 2))))
    lengths = np.linalg.norm(inside, axis=1) * np.linalg.norm(around, axis=1)
    scalars = [
        decoded.scores.ravel(),
        sure / (possible + 1),
        np.log(area / soft[0].size),
        np.log(width / height),
        area / (width * height + 0.1),
        (inside * around).sum(axis=1) / (lengths + 1e-6),
        np.linalg.norm(inside, axis=1),
        columns[:, 0] + columns[:, -1],
        rows[:, 0],
        rows[:, -1],
        np.full(count, features.zoomed),
        *(np.arange(count) % 4 == np.arange(4)[:, None]),
    ]
    tokens = decoded.tokens.reshape(count, -1)
    return np.column_stack([tokens, inside, around, *scalars]).astype(np.float32)


def object_chances(inputs: Singles, weights: Weights) -> Singles:
    """How likely each mask is to match an object that a labeller would outline."""
    standard = (inputs - weights["mask_mean"]) / weights["mask_spread"]
    hidden = np.maximum(_affine(standard, weights, "mask_in"), 0)
    return np.asarray(0.5 + 0.5 * np.tanh(_affine(hidden, weights, "mask_out")[:, 0] / 2))


def _affine(inputs: Singles, weights: Weights, layer: str) -> Singles:
    weight = weights[f"{layer}.weight"]
    return inputs @ weight.reshape(len(weight), -1).T + weights[f"{layer}.bias"]


def _halve(planes: Singles) -> Singles:
    count, rows, columns = planes.shape
    tall = planes.reshape(count * rows, columns)
    halved = cv2.resize(tall, (columns // 2, count * rows // 2), interpolation=cv2.INTER_AREA)
    return np.asarray(halved).reshape(count, rows // 2, columns // 2)


def _unit_sum(rows: Singles) -> Singles:
    return np.asarray(rows / (rows.sum(axis=1, keepdims=True) + np.float32(1e-3)))
