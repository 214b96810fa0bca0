"""Decides what to learn from, search and buy next, by expected panoptic quality for each second."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....common.arrays import Flags, Indices
from ....common.messages.objects import UNLIKE
from ...model.options import BatchOptions
from ...model.plan import CurvePoint, Notice, Plan, Refit, Report, Situation, TargetTerms
from ...model.summaries import CHECK, CLICK, GOLD, PICK, WORK, Table
from ...model.survey_summaries import SurveySummary
from .. import notices
from ..control import QualityControl
from ..knapsack import Steps
from ..planting import Planting
from ..sent_back import buy_requests, make_room
from ..spot_checks import SpotChecks
from ..strategies import LEAST_GAIN, curve, task_prices
from ..waves import Wave
from .assessment import ObjectAssessment
from .control import FindControl
from .learning import Learning
from .purchases import SurveyWave
from .views import Views

_UNAIDED_CLICKS = 60  # allowed for, in a view that no finder has searched
_SPARE_CLICKS = 12  # beyond twice those that are expected
_MOST_CLICKS = 100
_MOST_FINDS = 4  # in a view, before it is left as it is
_LEAST_WAVE_CLICKS = 40
_WAVE_SHARE = 0.2  # of what has been spent
_TARGET_MARGIN = 0.015
_FRESH_ENOUGH = 200  # images that the latest finder has searched, to choose among
_UNLIKE_SHOWN = 24


class ObjectPlanner:
    def __init__(
        self,
        options: BatchOptions,
        situation: Situation,
        table: Table,
        surveys: Sequence[SurveySummary],
    ) -> None:
        self.options, self.situation, self.rows = options, situation, table.rows
        self.views = Views.of(surveys, self.rows)
        table = replace(table, finds=self.views.histories(self.rows))
        self.control = QualityControl(options, situation, table)
        self.find_control = FindControl(self.control, self.views)
        self.wave = Wave(options, self.rows, situation.budget_ms - situation.committed_ms)
        self.survey_wave = SurveyWave(options, self.views, self.wave)
        self.assessment = ObjectAssessment(
            options, table, self.views, self.control, self.wave.left_ms
        )
        self.audit = self.assessment.audit
        self.learning = Learning(options, situation, self.views, self.rows)
        self.planting = Planting(self.control)
        self._reserve_ms = self.audit.reserve_ms(self.wave.left_ms)
        self._under_way = self.assessment.gain_under_way()

    def plan(self) -> Plan:
        """The machine goes first, since what it finds need not be bought."""
        wave, started = self.wave, self.situation.started
        self.control.clear_up(wave)
        self.find_control.clear_up(self.survey_wave)
        unfunded = buy_requests(wave, self.rows) if started else []
        make_room(wave, self.rows, unfunded)
        is_open = started and not self._masks_are_fixed() and not self.survey_wave.directives
        second_looks = self._buy_second_looks() if is_open else False
        refit = None if second_looks or self.survey_wave.directives else self._refit()
        is_learning = self._search(refit)
        self._keep_off_busy_images()

        steps, held_back, is_testing = self._steps(), False, False
        if is_open and not (is_learning or second_looks):
            held_back = self._buy_work(steps)
        if started and not (
            refit or self._has_directives() or (self._awaited() and not self.audit.members)
        ):
            self._buy_audit()
        if is_open and self._awaited():
            is_testing = self._buy_tests(steps)
        if not (self._awaited() or refit or self._has_directives()):
            wave.withdraw(self.rows["open_purpose"] == GOLD)
            for place in self.find_control.waiting_tests:
                self.survey_wave.direct(place, "withdraw")

        awaited = self._awaited() + bool(refit)
        done = started and not (awaited or self._has_directives())
        is_patient = is_learning or self.learning.lacks_examples or bool(self.audit.members)
        answers = (
            awaited if is_patient else min(awaited - awaited // 2, 4 if is_testing else awaited)
        )
        return Plan(
            directives=[each for each in wave.directives if started or each.action == "reconsider"],
            report=self._report(steps, len(unfunded), done),
            done=done,
            replan_at=self._busy() + bool(refit) - answers,
            held_back=held_back,
            cleared=self.planting.cleared,
            wants_newcomer=self.control.wants_newcomer(wave),
            survey_directives=self.survey_wave.directives,
            refit=refit,
        )

    def _has_directives(self) -> bool:
        return bool(self.wave.directives or self.survey_wave.directives)

    def _busy(self) -> int:
        surveys = sum(each.busy for each in self.views.surveys) + self.survey_wave.opened
        return (
            int(self.rows["busy"].sum()) + self.wave.opened + surveys + self.situation.is_refitting
        )

    def _awaited(self) -> int:
        """A test waits for a worker who may never come, so nothing waits for it."""
        opened = [d.purpose for d in self.wave.directives]
        opened += [d.purpose for d in self.survey_wave.directives]
        tests = len(self.planting.waiting) + len(self.find_control.waiting_tests)
        return self._busy() - tests - opened.count("gold")

    def _masks_are_fixed(self) -> bool:
        """While an audit is under way, and once it has found the target met."""
        if self.assessment.is_audited:
            return self.assessment.score.quality >= (self.options.target_quality or 0)
        is_open = any(each.is_open for each in self.audit.members)
        return bool(self.audit.members) and (is_open or self.audit.lacking(self.wave.left_ms) > 0)

    def _refit(self) -> Refit | None:
        if self.audit.members:
            return None
        return self.learning.refit(self.find_control.distrusted)

    def _search(self, refit: Refit | None) -> bool:
        """Returns whether people's tasks had better wait for the machine."""
        surveys, wave = self.views.surveys, self.survey_wave
        stale = self.learning.stale()
        if not (refit or self.situation.is_refitting):
            for place in [p for p in stale if wave.free[p]][: self.learning.room_to_search()]:
                wave.direct(place, "search")
        wave.free[stale] = False
        is_searching = any(d.action == "search" for d in wave.directives) or any(
            each.busy and not each.open_find for each in surveys
        )
        is_short = is_searching and wave.free.sum() < _FRESH_ENOUGH
        return bool(refit or self.situation.is_refitting or is_short)

    def _keep_off_busy_images(self) -> None:
        """A search may replace an item, and a find may have it on screen."""
        is_free = self.survey_wave.free.copy()
        is_free[list(self.find_control.waiting_tests)] = True
        self.wave.free &= self.views.for_rows(is_free[self.views.survey], 1) > 0

    def _money(self) -> int:
        return max(self.wave.left_ms - self._reserve_ms - self.control.owed_ms(), 0)

    def _steps(self) -> Steps:
        """Rows are the items and then the views. Each view has a single option."""
        assessment, views, errors = self.assessment, self.views, self.assessment.errors
        own = assessment.find_gains(errors.false, errors.missed)
        view_prices = assessment.find_prices()
        view_gains = np.where(self._may_be_looked_over(), own, np.nan)

        # A false item is left to its view's find, unless it alone is the better buy.
        prices, gains = assessment.item_options(assessment.doubt)
        rates = np.nan_to_num(gains / prices).max(axis=1, initial=0)
        is_left = rates <= views.for_rows(np.nan_to_num(view_gains / view_prices) * ~views.seen)
        prices, gains = assessment.item_options(assessment.doubt * ~is_left)
        gains[~(self.control.workable() & self.rows["has_mask"] & ~self.rows["busy"])] = np.nan
        # Of two ways to the same mask, only the cheaper is on offer.
        is_direct = gains[:, CLICK] / prices[:, CLICK] >= gains[:, CHECK] / prices[:, CHECK]
        gains[is_direct, CHECK] = np.nan
        gains[~np.isnan(gains[:, CHECK]), CLICK] = np.nan

        others = np.full((len(view_gains), gains.shape[1] - 1), np.nan)
        self._own_gains = own
        return Steps.best_first(
            np.r_[prices * self.control.copies, np.c_[view_prices, others]],
            np.r_[gains, np.c_[view_gains, others]],
            LEAST_GAIN,
        )

    def _may_be_looked_over(self) -> Flags:
        views = self.views
        allowed = np.zeros(len(views.each), bool)
        for view in range(len(allowed)) if "find" in self.options.kinds else ():
            survey = views.survey_of(view)
            if survey.finds:
                box = views.each[view].box
                tries = [each for each in survey.finds.values() if each.view == box]
                is_taken = any(each.is_open for each in tries) or len(tries) >= _MOST_FINDS
                if is_taken or self.find_control.kept_from(view) is None:
                    continue
            allowed[view] = not survey.is_example and (survey.finder > 0 or not survey.failed)
        return allowed

    def _buy_find(self, view: int) -> int:
        views, prices, errors = self.views, self.options.prices, self.assessment.errors
        avoid = self.find_control.kept_from(view)
        if avoid is None or views.has_busy_item[view]:
            return 0
        clicks = 2 * (errors.false[view] + errors.clicks * errors.missed[view]) + _SPARE_CLICKS
        if not views.survey_of(view).finder or self.learning.lacks_examples:
            clicks = max(clicks, _UNAIDED_CLICKS)
        reserved_ms = self.survey_wave.buy(
            int(views.survey[view]),
            views.each[view].box,
            views.shown[view],
            min(clicks, _MOST_CLICKS) * prices.click_ms,
            self._money(),
            "redundancy" if views.seen[view] else "work",
            workers=avoid,
        )
        if reserved_ms:
            self.wave.free[views.for_rows(views.survey, -1) == views.survey[view]] = False
        return reserved_ms

    def _buy_second_looks(self) -> bool:
        """Returns whether the first finder should wait for them."""
        views = self.find_control.second_looks()
        is_bought = [
            self._buy_find(view) > 0 or self.views.survey_of(view).open_find is not None
            for view in views
        ]
        return any(is_bought) and not self.situation.finder

    def _buy_work(self, steps: Steps) -> bool:
        """Release the best of what the budget would buy. Returns whether any is held back."""
        wanted = np.inf
        if target := self.options.target_quality:
            short = target + _TARGET_MARGIN - self.assessment.score.quality - self._under_way
            wanted = short * self.assessment.objects
        if self.learning.lacks_examples:
            for view in self.learning.next_examples(len(self.control.workforce)):
                self._buy_find(view)
            if self._awaited() or not self.situation.finder:
                return False
        self.control.buy_opinions(
            self.wave, self.wave.free.copy(), self._least_gain(steps), np.zeros(len(self.rows))
        )
        self._buy_spot_checks()

        least_ms = _LEAST_WAVE_CLICKS * self.options.prices.click_ms
        # Later finders will change the picture, so nothing dear is bought on today's far prospects.
        horizon_ms = min(self._money(), max(self.situation.committed_ms, least_ms))
        near = steps.within(horizon_ms, wanted)
        if wanted > 0 and not len(near.row):
            near = steps.first_of_each(self._money())
        rows, options = near.choices()
        order = self._order(rows, near)
        finds = [f for each in self.views.surveys if (f := each.open_find) and f.purpose != "gold"]
        tasks = len(finds) + int((self.rows["open_purpose"] == WORK).sum())
        room_ms = max(_WAVE_SHARE * self.situation.committed_ms, least_ms) - (
            sum(each.price_ms for each in finds) / 2
            + self.rows["open_ms"][self.rows["open_purpose"] == WORK].sum()
        )
        prices = np.bincount(near.row, near.cost)
        planned_views = np.zeros(len(self.views.each))
        planned_views[rows[rows >= len(self.rows)] - len(self.rows)] = 1
        is_awaiting_find = (self.views.for_rows(planned_views * ~self.views.seen) > 0).tolist()
        for row, kind in zip(rows[order].tolist(), options[order].tolist(), strict=True):
            if room_ms <= 0 and tasks >= 2 * len(self.control.workforce):
                return True
            if row >= len(self.rows):
                is_bought = self._buy_find(row - len(self.rows)) > 0
            else:
                is_bought = not is_awaiting_find[row] and self._buy_task(row, kind)
            tasks, room_ms = tasks + is_bought, room_ms - is_bought * prices[row]
        if not self._awaited() and wanted > 0:  # what is left is too little for any of those
            self._buy_small_change(steps)
        return len(near.row) < len(steps.row) and wanted > near.gain.sum()

    def _buy_small_change(self, steps: Steps) -> None:
        rest = steps.first_of_each(self._money())
        for row, kind in zip(rest.row.tolist(), rest.option.tolist(), strict=True):
            if row < len(self.rows):
                self._buy_task(row, kind)
            else:
                self._buy_find(row - len(self.rows))

    def _buy_task(self, row: int, kind: int, **terms: Any) -> bool:
        avoid = self.control.kept_from_work(row)
        is_bought = self.wave.prices[kind] <= self._money() and self.wave.buy(
            row, kind, avoid=avoid, **terms
        )
        if is_bought and (view := self.views.of_row[row]) >= 0:
            self.views.has_busy_item[view] = True
        return is_bought

    def _order(self, rows: Indices, near: Steps) -> Indices:
        """Best first, counting what a view would teach the finder too."""
        worth = np.r_[np.zeros(len(self.rows)), self.learning.worth(self._own_gains)]
        rates = near.rates(rows) + worth[rows] / np.bincount(near.row, near.cost)[rows]
        return np.argsort(-rates, kind="stable")

    def _least_gain(self, steps: Steps) -> float:
        """For the price of a pick, from the last work that the budget covers."""
        bought = steps.within(self._money())
        return (
            float(bought.gain[-1] / bought.cost[-1] * self.wave.prices[PICK])
            if len(bought.row)
            else 0
        )

    def _buy_spot_checks(self) -> None:
        """Finds show which masks match, and these how well. A refit cannot change such masks."""
        spot_checks = SpotChecks(self.options, self.rows, task_prices(self.options))
        allowed = self.wave.free & self.control.workable() & self.rows["is_sure"]
        for row in spot_checks.due(self.situation.committed_ms // 3, allowed):
            self._buy_task(row, spot_checks.kind, reason="spot_check")

    def _buy_tests(self, steps: Steps) -> bool:
        if len(self.control.workforce) < 2 and not self.rows["gold"].any():
            return False
        is_testing = self.find_control.buy_tests(self.survey_wave, self.planting.due, self._money())
        return self.planting.buy(self.wave, self._money(), self._least_gain(steps)) or is_testing

    def _buy_audit(self) -> None:
        audit, wave = self.audit, self.survey_wave
        if not self.assessment.report:
            return
        for place, box, weight in audit.draw(audit.lacking(self.wave.left_ms)):
            lookers = self.views.surveys[place].workers
            avoid = sorted(lookers) if self.control.workforce - lookers else []
            terms = {"workers": avoid, "audit": audit.number, "weight": weight}
            is_whole = (
                self.wave.left_ms >= audit.allowance_ms + audit.price_ms or not wave.directives
            )
            if not (
                is_whole and wave.buy(place, box, 0, audit.allowance_ms, np.inf, "audit", **terms)
            ):
                break  # the order of the draws must hold

    def _report(self, steps: Steps, unfunded: int, done: bool) -> Report:
        assessment, surveys = self.assessment, self.views.surveys
        quality = assessment.report
        unlike = [s.number for s in surveys if s.is_unseen and s.unfamiliarity >= UNLIKE]
        is_auditing = bool(self.audit.members) and not assessment.is_audited
        messages = [
            *(notices.about_quality(quality) if quality else ()),
            *_about_examples(
                len(unlike), done and self.options.learns and not self.situation.finder
            ),
            *notices.about_people(self.control, is_auditing, done=done),
            *notices.about_requests(unfunded),
        ]
        report = Report(
            correction=assessment.correction,
            notices=messages,
            workers=self.control.trust.scores,
            progress=self.learning.progress(),
            unlike_examples=unlike[:_UNLIKE_SHOWN],
        )
        if quality is None:
            return report
        if done:
            messages += notices.about_target(
                self.options, quality, is_fixed=False, can_improve=bool(len(steps.row))
            )
        start = CurvePoint(
            seconds=self.situation.committed_ms / 1000,
            quality=min(quality.mean + self._under_way, 1),
        )
        left_ms = self.situation.budget_ms - self.situation.committed_ms - self._reserve_ms
        expected = start.quality + steps.within(left_ms).gain.sum() / assessment.objects
        if target := self.options.target_quality:
            expected = min(expected, max(target + _TARGET_MARGIN, start.quality))
        return report.model_copy(
            update={
                "quality": quality,
                "notices": messages,
                "expected_quality": min(float(expected), 1),
                "curve": curve(steps, start, assessment.objects),
                "target_terms": TargetTerms(
                    margin=_TARGET_MARGIN, check_seconds=self.audit.full_price_ms() / 1000
                ),
            }
        )


def _about_examples(unlike: int, has_none: bool) -> Iterator[Notice]:
    if has_none:
        yield Notice(
            code="no_examples",
            message="Nobody has yet marked every object in an image, so there is nothing to learn "
            "from. Top up the budget, mark an image yourself, or add examples.",
        )
    if unlike:
        yield Notice(
            code="unlike_examples",
            message=f"Images that look unlike every example: {unlike}. The computer's objects in "
            "them are less to be trusted. Marking one or two of them will teach it the rest.",
        )
