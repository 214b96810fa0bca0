"""Every view of a batch, with what the computer expects a person to find wrong in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ....common.arrays import Flags, Floats, Indices
from ...model.summaries import GOLD, History, Rows
from ...model.survey_summaries import FindSummary, SurveySummary, ViewSummary


@dataclass(frozen=True)
class Views:
    surveys: Sequence[SurveySummary]
    each: list[ViewSummary]
    survey: Indices  # each view's, as a place in `surveys`
    of_row: Indices  # each item's view, or -1
    seen: Flags
    shown: Floats  # items
    confirmed: Floats
    false: Floats
    missed: Floats
    has_busy_item: Flags

    @classmethod
    def of(cls, surveys: Sequence[SurveySummary], rows: Rows) -> Self:
        each = [view for survey in surveys for view in survey.views]
        counts = np.array([len(survey.views) for survey in surveys], int)
        survey = np.repeat(np.arange(len(surveys)), counts)
        of_row = _place_items(surveys, counts, rows)

        def total(values: Floats | Flags) -> Floats:
            return np.bincount(of_row + 1, values, len(each) + 1)[1:].astype(float)

        is_present = rows["chance"] > 0
        seen = np.array([bool(view.finds) for view in each], bool)
        seen |= np.array([each.is_example for each in surveys], bool)[survey]
        return cls(
            surveys=surveys,
            each=each,
            survey=survey,
            of_row=of_row,
            seen=seen,
            shown=total(is_present),
            confirmed=total(is_present & rows["is_sure"]),
            false=total(is_present - rows["chance"].astype(float)),
            missed=np.array([view.missed for view in each], float) * ~seen,
            has_busy_item=total(rows["busy"] & (rows["open_purpose"] != GOLD)) > 0,
        )

    def survey_of(self, view: int) -> SurveySummary:
        return self.surveys[int(self.survey[view])]

    def finds_of(self, view: int) -> list[FindSummary]:
        return [self.survey_of(view).finds[number] for number in self.each[view].finds]

    def for_rows(self, values: ArrayLike, otherwise: float = 0) -> Floats:
        """Each item's view's value."""
        return np.append(values, otherwise)[self.of_row]

    def histories(self, rows: Rows) -> list[tuple[int, History]]:
        """What each survey's answers say of its workers."""
        places, first_rows = np.unique(rows["survey"], return_index=True)
        row_of = dict(zip(places.tolist(), first_rows.tolist(), strict=True))
        histories = []
        for survey in self.surveys:
            if finds := [each for each in survey.finds.values() if each.worker]:
                answers = [(each.worker, "find", not each.actions) for each in finds]
                checks = [check for each in finds for check in each.checks]
                history = History._make((answers, [], survey.barred, checks, []))
                histories.append((row_of.get(survey.number, 0), history))
        return histories


def _place_items(surveys: Sequence[SurveySummary], counts: Indices, rows: Rows) -> Indices:
    numbers = np.array([survey.number for survey in surveys], int)
    places = np.searchsorted(numbers, rows["survey"])
    is_placed = np.append(numbers, -2)[places] == rows["survey"]
    is_placed &= np.append(counts, 0)[places] > 0
    of_row = np.where(is_placed, np.r_[0, counts.cumsum()][places], -1)
    order = np.argsort(rows["survey"], kind="stable")
    ends = np.searchsorted(rows["survey"][order], [numbers, numbers + 1])
    for place in np.flatnonzero(counts > 1).tolist():
        own = order[ends[0, place] : ends[1, place]]
        boxes = np.array([view.box for view in surveys[place].views])
        offsets = rows["centre"][own, None] - boxes[:, :2]
        of_row[own] += ((offsets >= 0) & (offsets < boxes[:, 2:])).all(axis=2).argmax(axis=1)
    return of_row
