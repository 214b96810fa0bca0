"""A small network that makes one mask from SAM's answers to a box.

SAM takes a box as a loose hint, and often gives a part of what is in it. This network has learned
how people fill a box. It works on a coarse grid over the box, and gives each cell a weight for each
of SAM's masks, so the edges that it draws are still SAM's own, at SAM's resolution.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...common.arrays import Singles
from ...common.masks.geometry import Box, Mask
from ..prompted.views import SURE, EncodedView, GridCandidate

SHIPPED_MODEL = Path(__file__).parent / "models" / "box_filler.npz"
GRID = 32
MARGIN = 0.125  # of the box's width and height, on each side
MAPS = 6  # the first inputs: the logits of the box's four masks, and of the looser and tighter box
DILATIONS = (1, 2, 4, 8, 1)
LOGIT_UNIT = 4


def fill_box(encoded: EncodedView, box: Box, answers: Sequence[GridCandidate]) -> GridCandidate:
    """Its logits are the log odds that a person includes a pixel. See `hinted.answer_box`."""
    weights = forward(load_filler(), inputs_for(encoded, box, answers))
    frame = encoded.locate(frame_of(box))
    view = np.concatenate([-frame[:2], [1, 1]]) / np.tile(frame[2:], 2)  # as a part of the frame
    weights = resample(weights, view, encoded.grid)
    logits = LOGIT_UNIT * (weights[MAPS] + (weights[:MAPS] * _maps(answers)).sum(axis=0))
    # The weights mean nothing beyond the frame, so the logits fall steeply there.
    centres = (np.arange(encoded.grid[0], dtype=np.float32) + 0.5) / encoded.grid[0]
    across, down = np.minimum(centres - frame[:2, None], (frame[:2] + frame[2:])[:, None] - centres)
    fence = np.minimum(across, down[:, None]) * (encoded.grid[0] * SURE)
    best = max(answers, key=lambda answer: answer.score)
    return best.variant(np.maximum(np.minimum(logits, fence), -2 * SURE), "sam-blend")


def frame_of(box: Box) -> Box:
    x, y, width, height = box
    across, down = max(MARGIN * width, 0.5), max(MARGIN * height, 0.5)
    return x - across, y - down, width + 2 * across, height + 2 * down


def inputs_for(encoded: EncodedView, box: Box, answers: Sequence[GridCandidate]) -> Singles:
    """(channels, GRID, GRID) over the box's frame."""
    part, shape, maps = encoded.locate(frame_of(box)), (GRID, GRID), _maps(answers)
    fine = encoded.embedding.fine
    outwards = np.abs(np.indices(shape) + 0.5 - GRID / 2) * (2 + 4 * MARGIN) / GRID  # 1 at the box
    scores = [answer.score for answer in answers]
    constants = np.r_[scores[:4], np.mean(scores[4:]), np.log1p(part[2:] * encoded.grid[0])]
    return np.concatenate(
        [
            resample(maps, part, shape),
            resample(np.tanh(2 * maps), part, shape),
            resample(_likeness(encoded, maps[:4].mean(axis=0) > 0), part, shape),
            resample(fine.transpose(2, 0, 1), part, shape),
            [*outwards, outwards.max(axis=0) < 1, np.hypot(*outwards)],
            np.broadcast_to(constants[:, None, None], (len(constants), *shape)),
        ],
        dtype=np.float32,
    )


def forward(model: Mapping[str, Singles], inputs: Singles) -> Singles:
    """A weight for each of the MAPS, and then an offset, in each cell."""

    def convolve(name: str, x: Singles, dilation: int = 1) -> Singles:
        weight = model[f"{name}.weight"]
        reach = dilation * (weight.shape[-1] // 2)
        padded = np.pad(x, ((0, 0), (reach, reach), (reach, reach)))
        taps = sliding_window_view(padded, (GRID, GRID), axis=(1, 2))[:, ::dilation, ::dilation]
        return np.asarray(np.tensordot(weight, taps, 3) + model[f"{name}.bias"][:, None, None])

    x = convolve("first", inputs)
    for layer, dilation in enumerate(DILATIONS):
        x = x + convolve(f"layers.{layer}", np.maximum(x, 0), dilation)
    return convolve("last", np.maximum(x, 0))


@cache
def load_filler() -> dict[str, Singles]:
    with np.load(SHIPPED_MODEL) as stored:
        return dict(stored)


def resample(planes: Singles, part: Singles, shape: tuple[int, int]) -> Singles:
    """Draw `part` of (channels, rows, columns), a box in shares of their extent, at `shape`."""
    down = _tents(planes.shape[1], part[1], part[3], shape[0])
    return down @ planes @ _tents(planes.shape[2], part[0], part[2], shape[1]).T


def _tents(count: int, start: float, length: float, wanted: int) -> Singles:
    """The (wanted, count) weights that interpolate linearly, or average where they shrink."""
    step = length * count / wanted
    centres = np.clip(start * count + (np.arange(wanted) + 0.5) * step - 0.5, 0, count - 1)
    weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(count)) / max(step, 1), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _maps(answers: Sequence[GridCandidate]) -> Singles:
    logits = np.clip([answer.logits for answer in answers], -2 * SURE, 2 * SURE) / LOGIT_UNIT
    return np.array([*logits[:4], logits[4:8].mean(axis=0), logits[8:].mean(axis=0)], np.float32)


def _likeness(encoded: EncodedView, mask: Mask) -> Singles:
    """How like the mask's cells, and how like the other cells, each of the view's cells is."""
    cells = encoded.embedding.cells - encoded.embedding.cells.mean(axis=(0, 1))
    cells /= np.linalg.norm(cells, axis=2, keepdims=True) + 1e-6
    inside = cv2.resize(np.float32(mask), cells.shape[:2], interpolation=cv2.INTER_AREA)
    means = np.tensordot([inside, 1 - inside], cells, 2)
    means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-6
    return np.asarray((cells @ means.T).transpose(2, 0, 1))
