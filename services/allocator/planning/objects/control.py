"""Quality control for finds: second looks, tests with hidden objects, and barred workers."""

from collections import defaultdict

import numpy as np

from ...model.summaries import CLICKED, DRAWN
from ...model.survey_summaries import FindSummary
from ..control import QualityControl
from .views import Views
from .waves import SurveyWave

_HIDDEN = 2
_TEST_CLICKS = 15  # allowed for
_IDLE_ERRORS = 1.5  # expected in views that a worker has passed unchanged, before they are tested
_MOST_LOOKS = 3


class FindControl:
    def __init__(self, control: QualityControl, views: Views) -> None:
        self._control, self._views, self._trust = control, views, control.trust
        self._suspects = self._trust.suspects if control.control.score_workers else set()
        self.waiting_tests = {
            place: find
            for place, survey in enumerate(views.surveys)
            if (find := survey.open_find) and find.purpose == "gold"
        }

    def clear_up(self, wave: SurveyWave) -> None:
        """Give up on tasks that nobody may take, and bring surveys into line with who is barred."""
        situation = self._control.situation
        for place, survey in enumerate(self._views.surveys):
            if not survey.finds:
                continue
            barred = sorted(self._trust.barred & survey.workers)
            if situation.stalled and survey.open_find and survey.open_find.is_exclusive:
                wave.direct(place, "give_up", arrivals=situation.arrivals)
            elif barred != survey.barred and wave.free[place]:
                wave.direct(place, "reconsider", barred)

    def kept_from(self, view: int) -> list[str] | None:
        """Who may not look over a view. None if that would leave nobody."""
        survey, workforce = self._views.survey_of(view), self._control.workforce
        is_unstaffed = survey.unstaffed_at == self._control.situation.arrivals
        lookers = {each.worker for each in self._views.finds_of(view)}
        if lookers and (is_unstaffed or not workforce - lookers or "" in lookers):
            return None
        is_staffed = bool(workforce - lookers - self._suspects) and not is_unstaffed
        return sorted(lookers | (self._suspects if is_staffed else set()))

    def involved_in(self, place: int) -> list[str]:
        """Those who have seen an image, provided that someone here has not."""
        survey = self._views.surveys[place]
        is_staffed = survey.unstaffed_at != self._control.situation.arrivals
        return (
            sorted(survey.workers)
            if is_staffed and self._control.workforce - survey.workers
            else []
        )

    def second_looks(self) -> list[int]:
        """The views that another person must look over, whatever it is expected to gain."""
        control, wanted = self._control.control, []
        for view in np.flatnonzero(self._views.seen).tolist():
            finds = self._views.finds_of(view)
            if not finds or any(map(self._is_final, finds)) or self.kept_from(view) is None:
                continue
            trusted = [each for each in finds if each.worker not in self._suspects]
            is_doubted = len(finds) < _MOST_LOOKS and (
                not trusted or (len(trusted) == 1 and trusted[0].is_surprising)
            )
            if len(finds) < control.redundancy or (control.second_opinions and is_doubted):
                wanted.append(view)
        return wanted

    def buy_tests(self, wave: SurveyWave, due: list[str], money_ms: float) -> bool:
        """For those who are due and seem to change nothing. Returns whether it bought any."""
        control, views, rows = self._control, self._views, self._control.rows
        finds = [each for survey in views.surveys for each in survey.finds.values()]
        spent_ms = rows["gold_ms"].sum() + sum(f.price_ms for f in finds if f.purpose == "gold")
        money_ms = min(money_ms, control.most_gold_ms - spent_ms)
        idleness: dict[str, float] = defaultdict(float)
        for each in finds:
            if each.purpose != "audit":
                expected = sum(each.expected) if each.finder else _IDLE_ERRORS
                idleness[each.worker] += -each.actions or expected
        idle = [worker for worker in due if idleness[worker] >= _IDLE_ERRORS]
        is_known = np.isin(rows["evidence"], (CLICKED, DRAWN)) | rows["accepted"] | ~rows["is_sure"]
        known = np.flatnonzero(is_known & (rows["chance"] == 1) & (views.for_rows(views.seen) > 0))
        is_bought = False
        for worker in idle[len(self.waiting_tests) :]:
            if hidden := self._to_hide(known.tolist(), worker, wave):
                place, allowance_ms = hidden[0], _TEST_CLICKS * control.options.prices.click_ms
                shown = views.shown[views.survey == place].sum()
                terms = {"only": (worker,), "hidden": hidden[1]}
                paid = wave.buy(place, (0, 0, 0, 0), shown, allowance_ms, money_ms, "gold", **terms)
                money_ms, is_bought = money_ms - paid, is_bought or paid > 0
        return is_bought

    def _to_hide(
        self, known: list[int], worker: str, wave: SurveyWave
    ) -> tuple[int, tuple[int, ...]] | None:
        """Neighbours, in an image that the worker has not seen and that needs nothing more."""
        views, rows = self._views, self._control.rows
        by_survey = defaultdict(list)
        for row in known:
            by_survey[int(views.survey[views.of_row[row]])].append(row)
        for place, own in by_survey.items():
            survey = views.surveys[place]
            is_new = worker not in survey.workers and not survey.workers & self._suspects
            if len(own) >= _HIDDEN and wave.free[place] and is_new and not survey.is_unseen:
                apart = np.linalg.norm(rows["centre"][own] - rows["centre"][own[0]], axis=1)
                nearest = np.array(own)[np.argsort(apart)[:_HIDDEN]]
                return place, tuple(rows["index"][nearest].tolist())
        return None

    def _is_final(self, find: FindSummary) -> bool:
        return find.by_operator or find.worker in self._trust.vouched_for
