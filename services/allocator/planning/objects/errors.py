"""Corrects the computer's counts of false and missed objects with what people have met."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ....common.arrays import Floats
from ...model.budgets import USUAL_CLICKS
from ...model.expectations import AFTER_CLICKS
from ...model.options import CAREFUL_DRAWING, BatchOptions
from ...model.summaries import CLICKED, Rows
from ...model.tally import CountCorrection
from ...quality_control.trust import Trust
from .views import Views

_PRIOR_ERRORS = 6  # what the computer's own word is worth
_PRIOR_SHOWN = 300  # that errors don't simply grow with the number of objects
_USUAL = np.array([1, 0.03])  # errors met, for each one expected and for each object shown
_OLDER_FINDER = 0.5  # the weight that an answer keeps with each refit
_PRIOR_ADDITIONS = 10
# Errors that people leave for each that they mend: experts, an unknown workforce, and a crowd.
_OVERLOOKED = (0.02, 0.08, 0.17)


@dataclass(frozen=True)
class ExpectedErrors:
    false: Floats  # in each view, that the next person would meet
    missed: Floats
    correction: CountCorrection
    clicks: float  # to add an object
    clicked: float  # the quality that this gives

    @classmethod
    def of(cls, views: Views, rows: Rows, trust: Trust, options: BatchOptions) -> Self:
        overlooked = _overlooked(trust, options)
        finds = [f for survey in views.surveys for f in survey.finds.values() if f.is_work]
        latest = max((survey.finder for survey in views.surveys), default=0)
        firsts = [
            (
                place,
                trust.weight_of(each.worker) * _OLDER_FINDER ** (latest - each.finder),
                each.shown + 1,
                *each.expected,
                *each.met,
            )
            for place, survey in enumerate(views.surveys)
            for each in survey.finds.values()
            if each.is_work
            and each.purpose == "work"
            and each.finder
            and not (each.unfinished or (each.is_surprising and not each.actions))
        ]
        places, weight, shown, *columns = np.reshape(firsts, (-1, 7)).T
        unseen = (views.shown - views.confirmed + 1) * ~views.seen

        def corrected(own: Floats, expected: Floats, met: Floats) -> Floats:
            inputs, met = np.c_[expected, shown], met * (1 + overlooked)
            slopes = _fit(weight, inputs, met)
            # An image that was worse than the others in some views will be so in the rest.
            actual, usual = (
                np.bincount(places.astype(int), weight * each, len(views.surveys)) + _PRIOR_ERRORS
                for each in (met, inputs @ slopes)
            )
            return np.asarray(slopes @ (own, unseen) * (actual / usual)[views.survey])

        false, missed = map(corrected, (views.false, views.missed), columns[:2], columns[2:])
        false = np.minimum(false, views.shown - views.confirmed)
        correction = CountCorrection(
            false=_ratio(false, views.false),
            missed=_ratio(missed, views.missed),
            overlooked=overlooked,
        )
        for view in np.flatnonzero(views.seen).tolist():
            false[view], missed[view] = _left_over(views, view, trust, overlooked)

        clicks = sum(each.clicks for each in finds) + _PRIOR_ADDITIONS * USUAL_CLICKS
        additions = sum(len(each.added) for each in finds) + _PRIOR_ADDITIONS
        qualities = rows["quality"][rows["has_mask"] & (rows["evidence"] == CLICKED)]
        clicked = (qualities.sum() + _PRIOR_ADDITIONS * AFTER_CLICKS) / (
            len(qualities) + _PRIOR_ADDITIONS
        )
        return cls(false, missed, correction, max(clicks / additions, 1), float(clicked))


def _overlooked(trust: Trust, options: BatchOptions) -> float:
    expert, unknown, crowd = _OVERLOOKED
    if options.workforce_quality:
        return expert if options.workforce_quality >= CAREFUL_DRAWING else crowd
    return expert if len(trust.scores) < 2 else unknown


def _fit(weight: Floats, inputs: Floats, met: Floats) -> Floats:
    """Errors met, from those expected and the objects shown. With no answers, it is `_USUAL`.

    People are sent where most errors are expected. Without the second term, the views that are left
    would be thought nearly perfect.
    """
    weighed = (
        inputs.T * weight / (1 + inputs[:, 0] + 0.1 * inputs[:, 1])
    )  # counts vary as they grow
    prior = np.diag([_PRIOR_ERRORS, _PRIOR_SHOWN])
    spread, pull = weighed @ inputs + prior, weighed @ met + prior @ _USUAL
    both = np.linalg.solve(spread, pull)
    if both.min() < 0:
        alone = pull / spread.diagonal()
        return np.asarray(alone * (both > 0))
    return np.asarray(both)


def _ratio(corrected: Floats, own: Floats) -> float:
    return float((corrected.sum() + 1e-3) / (own.sum() + 1e-3))


def _left_over(views: Views, view: int, trust: Trust, overlooked: float) -> Floats:
    """Careful people overlook a few errors, and idle ones all."""
    finds = views.finds_of(view)
    if not finds or finds[-1].by_operator:
        return np.zeros(2)
    if any(each.actions for each in finds):
        return np.multiply(overlooked, finds[-1].met, dtype=float)
    can_doubt = len(trust.scores) > 1  # a lone annotator is believed
    idle = np.prod([1 - trust.of_worker(each.worker) for each in finds]) * can_doubt
    expected = np.array(finds[0].expected)
    none = 1 / (1 + expected.sum() / 2) ** 2  # the chance of a view with no error
    return np.asarray(expected * idle / (idle + (1 - idle) * none))
