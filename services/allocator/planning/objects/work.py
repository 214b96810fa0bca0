"""Buys the tasks that improve a batch of many objects, a wave at a time."""

from typing import Any

import numpy as np

from ....common.arrays import Floats, Indices
from ...model.summaries import AUTO, CHECK, PICK, WORK
from ..control import QualityControl
from ..knapsack import Steps
from ..waves import TASKS_PER_WORKER, Wave
from .assessment import ObjectAssessment
from .control import FindControl
from .learning import Learning
from .outlines import LIKELY
from .waves import SurveyWave

_UNAIDED_CLICKS = 60  # allowed for, in a view that no finder has searched
_SPARE_CLICKS = 20  # beyond three times those that are expected
_MOST_CLICKS = 100
_LEAST_WAVE_CLICKS = 40
_WAVE_SHARE = 0.2  # of what has been spent
_SPOT_CHECKS, _LEAST_SPOT_CHECKS = 40, 6
_SPOT_SHARE = 0.08
_FIRST_RANDOM_FINDS, _FINDS_A_RANDOM_ONE, _MOST_RANDOM_FINDS = 2, 5, 16
_SMALL_CHANGE = 4  # tasks


class Work:
    def __init__(
        self,
        assessment: ObjectAssessment,
        learning: Learning,
        control: QualityControl,
        finds: FindControl,
        survey_wave: SurveyWave,
    ) -> None:
        self.assessment, self.learning, self.control = assessment, learning, control
        self.options, self.rows, self.views = assessment.options, assessment.rows, assessment.views
        self.wave: Wave = survey_wave.items
        self._finds, self._survey_wave = finds, survey_wave
        self._has_busy_item = self.views.has_busy_item.copy()
        self.reserve_ms = assessment.audit.reserve_ms(self.wave.left_ms)
        self._owed_ms = control.owed_ms()
        self._chances = np.random.default_rng([self.options.seed, control.situation.committed_ms])

    @property
    def money_ms(self) -> int:
        return max(self.wave.left_ms - self.reserve_ms - self._owed_ms, 0)

    def buy_second_looks(self) -> bool:
        """Returns whether any is under way."""
        is_under_way = False
        for view in self._finds.second_looks():
            is_under_way |= self._buy_find(view) or self.views.survey_of(view).open_find is not None
        return is_under_way

    def buy_examples(self) -> None:
        for view in self.learning.next_examples(len(self.control.workforce)):
            self._buy_find(view)

    def buy(self, steps: Steps) -> bool:
        """Release the best of what the budget would buy. Returns whether any is held back."""
        no_risk = np.zeros(len(self.rows))
        self.control.buy_opinions(self.wave, self.wave.free.copy(), self.least_gain(steps), no_risk)
        self._buy_spot_checks()
        wanted, committed_ms = self.assessment.wanted_gain, self.control.situation.committed_ms
        least_ms = _LEAST_WAVE_CLICKS * self.options.prices.click_ms
        # Later finders will change the picture, so nothing dear is bought on today's far prospects.
        near = steps.within(min(self.money_ms, max(committed_ms, least_ms)), wanted)
        tasks, open_ms = self._under_way()
        money_ms = self.money_ms
        tasks += self._buy_random_finds(steps)
        open_ms += (money_ms - self.money_ms) / 2
        room_ms = max(_WAVE_SHARE * committed_ms, least_ms) - open_ms
        rows, kinds = near.choices()
        prices, order = np.bincount(near.row, near.cost), self.order(rows, near)
        is_planned = np.isin(np.arange(len(self.views.each)), rows - len(self.rows))
        awaits_find = np.r_[self.views.for_rows(is_planned & ~self.views.seen), ~is_planned] > 0
        for row, kind in zip(rows[order].tolist(), kinds[order].tolist(), strict=True):
            if room_ms <= 0 and tasks >= TASKS_PER_WORKER * len(self.control.workforce):
                return True
            if not awaits_find[row] and self._buy(row, kind):
                tasks, room_ms = tasks + 1, room_ms - prices[row]
        if not tasks and wanted > 0:  # the best are too dear for what is left
            rest = steps.first_of_each(self.money_ms).within(np.inf, wanted)
            for row, kind in zip(rest.row.tolist(), rest.option.tolist(), strict=True):
                if self._buy(row, kind) and (tasks := tasks + 1) >= _SMALL_CHANGE:
                    break
        return len(near.row) < len(steps.row) and wanted > near.gain.sum()

    def order(self, rows: Indices, near: Steps) -> Indices:
        """Best first, counting what a view would teach the finder too."""
        teaching = self.learning.worth(self.assessment.view_gains)
        worth: Floats = np.r_[np.zeros(len(self.rows)), teaching][rows]
        rates = near.rates(rows) + worth / np.bincount(near.row, near.cost)[rows]
        return np.argsort(-rates, kind="stable")

    def least_gain(self, steps: Steps) -> float:
        """For the price of a pick, from the last work that the budget covers."""
        return steps.within(self.money_ms).last_rate * self.wave.prices[PICK]

    def _under_way(self) -> tuple[int, float]:
        """How many tasks, and about what they will cost."""
        finds = [f for each in self.views.surveys if (f := each.open_find) and f.purpose != "gold"]
        is_open = self.rows["open_purpose"] == WORK
        finds_ms = sum(each.price_ms for each in finds) / 2  # the rest is spare allowance
        return len(finds) + int(is_open.sum()), finds_ms + self.rows["open_ms"][is_open].sum()

    def _buy_spot_checks(self) -> None:
        """Finds show which masks match, and these how well. Those of the whole batch are drawn,
        since the views that people are sent to hold its worst.
        """
        rows, committed_ms = self.rows, self.control.situation.committed_ms
        wanted = min(_SPOT_CHECKS, int(_SPOT_SHARE * committed_ms / self.wave.prices[CHECK]))
        is_likely = (rows["evidence"] == AUTO) & (rows["chance"] >= LIKELY)
        likely = np.flatnonzero(is_likely & self.wave.free & self.control.workable())
        lacking = max(wanted - int(rows["spot_checks"].sum()), 0)
        if lacking >= _LEAST_SPOT_CHECKS:
            for row in self._chances.permutation(likely)[:lacking].tolist():
                self._buy_task(row, CHECK, reason="spot_check")

    def _buy_random_finds(self, steps: Steps) -> int:
        """The finder may be wrong where it is surest, and choosing by its word would never show it.

        Each object is about as likely as any other, and one in an unvisited image more so.
        """
        views = self.views
        finds = [f for each in views.surveys for f in each.finds.values() if f.purpose == "work"]
        aided = sum(each.finder > 0 for each in finds)
        wanted = min(_FIRST_RANDOM_FINDS + aided // _FINDS_A_RANDOM_ONE, _MOST_RANDOM_FINDS)
        lacking = wanted - sum(each.is_random for each in finds)
        is_offered = np.isin(np.arange(len(views.each)), steps.row - len(self.rows))
        visits = np.array([len(each.finds) for each in views.surveys])[views.survey]
        is_open = is_offered & ~views.seen & self._survey_wave.free[views.survey]
        sizes = (views.shown + views.missed + 1) / (1 + visits) * is_open
        if lacking <= 0 or not sizes.any():
            return 0
        count = min(lacking, int(np.count_nonzero(sizes)))
        drawn = self._chances.choice(len(sizes), count, replace=False, p=sizes / sizes.sum())
        return sum(self._buy_find(view, is_random=True) for view in drawn.tolist())

    def _buy(self, row: int, kind: int) -> bool:
        is_item = row < len(self.rows)
        return self._buy_task(row, kind) if is_item else self._buy_find(row - len(self.rows))

    def _buy_task(self, row: int, kind: int, **terms: Any) -> bool:
        view, avoid = self.views.of_row[row], self.control.kept_from_work(row)
        is_on_screen = view >= 0 and self._survey_wave.holds_items[self.views.survey[view]]
        if is_on_screen or self.wave.prices[kind] > self.money_ms:
            return False
        is_bought = self.wave.buy(row, kind, avoid=avoid, **terms)
        if is_bought and view >= 0:
            self._has_busy_item[view] = True
        return is_bought

    def _buy_find(self, view: int, **terms: Any) -> bool:
        views, errors = self.views, self.assessment.errors
        avoid = self._finds.kept_from(view)
        if avoid is None or self._has_busy_item[view]:
            return False
        clicks = 3 * (errors.false[view] + errors.clicks * errors.missed[view]) + _SPARE_CLICKS
        if not views.survey_of(view).finder or self.learning.lacks_examples:
            clicks = max(clicks, _UNAIDED_CLICKS)
        allowance_ms = min(clicks, _MOST_CLICKS) * self.options.prices.click_ms
        if allowance_ms > self.money_ms and self._survey_wave.has_finds:
            return False  # those will give back what they don't use, and a cut one ends unfinished
        reserved_ms = self._survey_wave.buy(
            int(views.survey[view]),
            views.each[view].box,
            views.shown[view],
            allowance_ms,
            self.money_ms,
            "redundancy" if views.seen[view] else "work",
            workers=avoid,
            **terms,
        )
        return reserved_ms > 0
