"""Trains the whole head further on the examples, where correcting its maps is not enough.

The adapter looks at one cell at a time. It cannot learn to part objects whose borders hardly show.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...common.arrays import Indices, Singles
from ..networks.sam import SIDE
from .gradients import Adam, Tape, Value
from .head import INPUTS, Head, Inputs, define, shipped_head, standardised
from .maps import CELL, loss_slopes

PATCH, PATCHES = 128, 4  # pixels; and how many make a step. Small ones teach more for their price
CORNER = 16  # pixels between the places where a patch may start, as the coarsest input's stride
HALF_STEPS, WHOLE_STEPS, RATE = 70, 160, 1.2e-3


class Lesson(NamedTuple):
    """A tile, what its cells' maps should be, and how much each counts."""

    inputs: Inputs
    true: Singles
    weights: Singles
    folds: Indices


def tune_halves(lessons: Sequence[Lesson], rng: Generator) -> list[Head]:
    """A head that never saw the even folds, and one that never saw the odd ones."""
    return [
        tune(
            [shipped_head()],
            [each._replace(weights=each.weights * (each.folds % 2 != half)) for each in lessons],
            rng,
            HALF_STEPS,
        )
        for half in range(2)
    ]


def tune(
    starts: Sequence[Head], lessons: Sequence[Lesson], rng: Generator, steps: int = WHOLE_STEPS
) -> Head:
    """It starts from the mean of some heads, which have all come from the shipped one."""
    weights = {
        name: _kernels_first(np.array([head.weights[name] for head in starts], "f4").mean(axis=0))
        for name in starts[0].weights
    }
    appeal = np.array([_appeal(each) for each in lessons])
    adam = Adam(list(weights.values()), RATE, steps)
    for _ in range(steps * bool(appeal.any())):
        drawn = rng.choice(appeal.size, PATCHES, p=appeal.ravel() / appeal.sum())
        places = zip(*np.unravel_index(drawn, appeal.shape), strict=True)
        patches = [_patch(lessons[n], CORNER * top, CORNER * left) for n, top, left in places]
        gradients = _gradients(weights, *map(np.stack, zip(*patches, strict=True)))
        adam.step([gradients[name] for name in weights])
    return Head({name: _outputs_first(array).astype(np.float16) for name, array in weights.items()})


def _appeal(lesson: Lesson) -> Singles:
    """How much is known in the patch at each place."""
    side, step = PATCH // CELL, CORNER // CELL
    windows = np.lib.stride_tricks.sliding_window_view(lesson.weights, (side, side))
    return np.asarray(windows[::step, ::step].sum(axis=(2, 3), dtype=np.float64))


def _patch(lesson: Lesson, top: int, left: int) -> list[NDArray[Any]]:
    arrays = lesson.true, lesson.weights, *lesson.inputs
    cut = []
    for array in arrays:
        stride = SIDE // len(array)
        cut.append(array[top // stride :, left // stride :][: PATCH // stride, : PATCH // stride])
    return cut


def _gradients(
    weights: Mapping[str, Singles], true: Singles, worth: Singles, *inputs: Singles
) -> dict[str, Singles]:
    tape = Tape(weights)
    given = (standardised(np.asarray, name, x) for name, x in zip(INPUTS, inputs, strict=True))
    maps = define(tape, *(Value(tape, x) for x in given))[0]
    return tape.gradients(maps, loss_slopes(maps.array, true) * (worth / worth.sum())[..., None])


def _kernels_first(array: Singles) -> Singles:
    return np.ascontiguousarray(array.transpose(2, 3, 1, 0)) if array.ndim > 1 else array


def _outputs_first(array: Singles) -> Singles:
    return np.ascontiguousarray(array.transpose(3, 2, 0, 1)) if array.ndim > 1 else array
