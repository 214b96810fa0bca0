"""Fits an adaptation. Cross-validation on the examples says which parts are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from ...common.arrays import Floats, Singles
from ...common.masks.geometry import Mask
from ...common.masks.overlap import jaccard, mask_overlap
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import wariness
from ..learned.canvas import RIGHT_OBJECT, Canvas, Drawing, lay_out
from ..learned.features import shares_of_cells
from ..learned.model import LearnedModel
from .adaptation import Adaptation
from .choice import Choice
from .edge import PIXELS, Band, Edge
from .profile import Profile
from .reading import Reading

Part = TypeVar("Part")

LEAST_EXAMPLES, ENOUGH_EXAMPLES, FOLDS = 3, 10, 5
LEAST_GAIN = 0.001  # in mean Jaccard index
USUAL_GAIN, GAIN_SPREAD = 0.08, 0.6  # as a share of what is left to gain; and of that gain
DOUBTERS = 6  # imagined examples on which the model's stated quality was right


class Shown(NamedTuple):
    """An example: a search, and the mask that it should have given."""

    reading: Reading
    mask: MaskPatch
    is_drawn: bool = True  # False for a mask of the computer's that a person chose or approved

    def on_grid(self) -> Mask:
        return self.mask.render(self.reading.description.grid)

    def jaccards(self) -> Singles:
        """Of each entry."""
        wanted = self.on_grid()
        return np.array([jaccard(mask, wanted) for mask in self.reading.masks], np.float32)


@dataclass(frozen=True, eq=False)
class _Traced:
    """An example's canvas, round the mask that was chosen without seeing it."""

    mask: MaskPatch
    canvas: Canvas
    band: Band

    def jaccard(self, odds: Singles) -> float:
        drawn = self.canvas.draw(odds)
        return mask_overlap(drawn, self.mask) if drawn else 0


def fit_adaptation(
    shown: Sequence[Shown], model: LearnedModel, *, calibrate: bool = True
) -> Adaptation:
    """An example that shows no object teaches nothing."""
    shown = [each for each in shown if each.on_grid().any()]
    if len(shown) < LEAST_EXAMPLES:
        return Adaptation(examples=len(shown))
    readings = [each.reading for each in shown]
    covers = np.array([shares_of_cells(e.on_grid(), len(e.reading.maps[0])) for e in shown])
    profile, profiles = _cross_fit(lambda n: Profile.fit(_some(readings, n), covers[n]), len(shown))
    choice, qualities, (before, after) = _fit_choice(shown, profiles)

    traced = {}
    for n, (reading, mask, is_drawn) in enumerate(shown):
        if model.tracer and is_drawn and after[n] > RIGHT_OBJECT:
            best = reading.masks[qualities[n].argmax()]
            if canvas := lay_out(reading.description, best, qualities[n]):
                band = Band.of(canvas, model.tracer, profiles[n].map(reading))
                traced[n] = _Traced(mask, canvas, band)
    edge, (plain, redrawn) = _fit_edge(list(traced.values()))
    before[list(traced)] += plain - after[list(traced)]  # the tracer would have served it too
    after[list(traced)] = redrawn

    powers = [wariness(model.unfamiliarity(reading.candidates)) for reading in readings]
    stated = np.power([each.max() for each in qualities], powers).mean()
    is_measured = calibrate and all(each.is_drawn for each in shown)
    return Adaptation(
        examples=len(shown),
        before=before.clip(0, 1).mean(),
        after=after.mean(),
        profile=profile if choice or edge else None,
        choice=choice,
        edge=edge,
        power=_power(stated, after.mean(), len(shown)) if is_measured else 1,
    )


def _fit_choice(
    shown: Sequence[Shown], profiles: Sequence[Profile]
) -> tuple[Choice | None, list[Singles], Floats]:
    """With each example's held-out qualities, and its Jaccard index without it and with it."""
    readings = [each.reading for each in shown]
    signs = list(map(Profile.signs, profiles, readings))
    truths = [each.jaccards() for each in shown]
    choice, choices = _cross_fit(
        lambda n: Choice.fit(_some(readings, n), _some(signs, n), _some(truths, n)), len(shown)
    )
    rated = [
        [reading.ratings.qualities for reading in readings],
        list(map(Choice.qualities, choices, readings, signs)),
    ]
    scores = np.array([[t[q.argmax()] for t, q in zip(truths, row, strict=True)] for row in rated])
    return (choice, rated[1], scores) if _helps(*scores) else (None, rated[0], scores[[0, 0]])


def _fit_edge(traced: Sequence[_Traced]) -> tuple[Edge | None, Floats]:
    """With each example's Jaccard index without it, and with it."""
    plain = [each.jaccard(each.band.odds) for each in traced]
    if len(traced) < LEAST_EXAMPLES:
        return None, np.array([plain, plain])
    rng = np.random.default_rng(0)
    samples = [each.canvas.sample(Drawing(each.mask), PIXELS, rng) for each in traced]
    bands = [
        Band(*(column[rows] for column in each.band))
        for each, (rows, _) in zip(traced, samples, strict=True)
    ]
    edge, edges = _cross_fit(
        lambda some: Edge.fit(_some(bands, some), [samples[n][1] for n in some]), len(traced)
    )
    redrawn = [each.jaccard(own.odds(each.band)) for each, own in zip(traced, edges, strict=True)]
    scores = np.array([plain, redrawn])
    return (edge, scores) if _helps(*scores) else (None, scores[[0, 0]])


def _cross_fit(fit: Callable[[list[int]], Part], count: int) -> tuple[Part, list[Part]]:
    """A fit to every example, and for each example a fit that did not see it."""
    folds = min(FOLDS, count)
    parts = [fit([n for n in range(count) if n % folds != fold]) for fold in range(folds)]
    return fit(list(range(count))), [parts[n % folds] for n in range(count)]


def _helps(before: Floats, after: Floats) -> bool:
    """Ten held-out scores are too few to go by, so they are weighed against the usual gain."""
    gains, usual = after - before, USUAL_GAIN * (1 - before.mean())
    expected = usual * min((len(gains) - LEAST_EXAMPLES) / (ENOUGH_EXAMPLES - LEAST_EXAMPLES), 1)
    noise, doubt = (gains.var() + (usual / 2) ** 2) / len(gains), (GAIN_SPREAD * usual) ** 2 + 1e-9
    return bool((expected * noise + gains.mean() * doubt) / (noise + doubt) > LEAST_GAIN)


def _some(values: Sequence[Part], places: Sequence[int]) -> list[Part]:
    return [values[place] for place in places]


def _power(stated: float, true: float, count: int) -> float:
    wanted = (count * true + DOUBTERS * stated) / (count + DOUBTERS)
    return float(np.clip(np.divide(*np.log(np.clip([wanted, stated], 0.02, 0.98))), 0.5, 4))
