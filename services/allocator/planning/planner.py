"""Decides what to buy next. A plan depends only on its arguments, so it can be made again."""

from collections.abc import Iterable

import numpy as np

from ...common.arrays import Indices
from ..model.options import NO_CONTROL, BatchOptions
from ..model.plan import CurvePoint, Plan, Report, Situation
from ..model.summaries import BOX, DRAW, NO_TASK, PICK, Table
from ..quality_control.calibration import CONFIDENT
from . import notices
from .assessment import Assessment
from .control import QualityControl
from .knapsack import Steps
from .strategies import Beliefs, curve, spending_order, task_prices
from .waves import Wave

_SPOT_CHECKS = 12
_SPOT_CHECK_SHARE = 0.1  # of the budget, at most
_SMALLEST_WAVE = 16
_TASKS_PER_WORKER = 2


def plan(options: BatchOptions, situation: Situation, summaries: Iterable[str]) -> Plan:
    """The next wave for a batch, from every item's summary in any order."""
    table = Table.of(summaries)
    if not table.rows["has_mask"].any():
        return Plan([], Report(), situation.started and not table.rows["busy"].any(), 0, False)
    return _Planner(options, situation, table).plan()


class _Planner:
    def __init__(self, options: BatchOptions, situation: Situation, table: Table) -> None:
        self.options, self.situation, self.rows = options, situation, table.rows
        self.quality_control = QualityControl(options, situation, table)
        self.assessment = Assessment(options, table, self.quality_control)
        self.audit = self.assessment.audit
        self.wave = Wave(options, self.rows, situation.budget_ms - situation.committed_ms)
        self.prices = task_prices(options, self.quality_control.copies)

    def plan(self) -> Plan:
        """The money goes to the operator's requests, to opinions, to work, and last to an audit."""
        wave, busy = self.wave, int(self.rows["busy"].sum())
        self.quality_control.clear_up(wave)
        unfunded = self._buy_requests()
        if not self.assessment.masks_are_fixed:
            self.quality_control.buy_opinions(wave)

        beliefs, money = self._beliefs(), self._work_money()
        wanted_gain = self.assessment.wanted_gain(self.situation.budget_ms)
        steps = spending_order(self.options, beliefs, self.prices, money).within(money, wanted_gain)
        chosen, kinds = steps.choices()
        held_back = self._buy_work(chosen, kinds)
        self._refine_all_but(chosen)
        if not wave.directives and (len(self.audit.members) or not busy):
            self._buy_audit()

        done = self.situation.started and not wave.directives and not busy
        report = self._report(beliefs, steps, unfunded, done)
        if not self.situation.started:
            return Plan([], report, done=False, replan_at=0, held_back=False)
        busy += sum(each.action in ("buy", "repeat", "refine") for each in wave.directives)
        return Plan(wave.directives, report, done, replan_at=busy // 2, held_back=held_back)

    def _beliefs(self) -> Beliefs:
        workable = self.wave.free & self.quality_control.workable()
        prospects = np.where(workable[:, None], self.assessment.prospects, np.nan)
        rank = self.rows["first_quality" if self.options.strategy == "coarse" else "quality"]
        return Beliefs(self.assessment.quality, prospects, rank)

    def _work_money(self) -> int:
        if self.assessment.masks_are_fixed:
            return 0
        reserved = self.quality_control.owed_ms() + self.audit.reserve_ms(self.situation.budget_ms)
        return max(self.wave.left_ms - reserved, 0)

    def _buy_requests(self) -> int:
        """Returns how many of the operator's requests the budget does not cover."""
        requested = np.flatnonzero((self.rows["requested"] != NO_TASK) & self.wave.free).tolist()
        return sum(not self.wave.buy(row, self.rows["requested"][row]) for row in requested)

    def _buy_work(self, chosen: Indices, kinds: Indices) -> bool:
        """Release the best of what the budget would buy. Returns whether any was held back."""
        if len(chosen):
            self.quality_control.buy_gold(self.wave, self._work_money())
        money, size = self._work_money(), self._wave_size(len(chosen))
        tasks = dict(zip(chosen[:size].tolist(), kinds[:size].tolist(), strict=True))
        cheapest = PICK if self.prices[PICK] <= self.prices[BOX] else BOX
        spot_checks = dict.fromkeys(self._spot_checks(cheapest), cheapest)
        for row, kind in (spot_checks | tasks).items():
            avoid = self.quality_control.suspects_for(row) if kind > BOX else []
            if self.prices[kind] <= money and self.wave.buy(row, kind, avoid=avoid):
                money -= int(self.prices[kind])
        return size < len(chosen)

    def _wave_size(self, planned: int) -> int:
        """Small while there is most to learn, then doubling up to a quarter of what is left."""
        if self.options.strategy != "adaptive" and self.options.chosen_control == NO_CONTROL:
            return planned
        asked = int(self.rows["first_tasks"].sum())
        to_keep_busy = _TASKS_PER_WORKER * len(self.quality_control.workforce)
        return max(_SMALLEST_WAVE, to_keep_busy, min(max(asked, planned // 20), planned // 4))

    def _spot_checks(self, kind: int) -> list[int]:
        """Random confident masks, in case the computer is sure of the wrong object."""
        rows = self.rows
        if self.options.strategy != "adaptive":
            return []
        quality = np.where(rows["has_mask"], rows["first_quality"], np.nan)
        confident = np.flatnonzero(quality >= min(CONFIDENT, np.nanmedian(quality)))
        affordable = int(_SPOT_CHECK_SHARE * self.situation.budget_ms // self.prices[kind])
        sample = np.random.default_rng(self.options.seed).permutation(confident)
        is_new = (rows["first_tasks"] == 0) & ~rows["accepted"] & (rows["audit"] < 0)
        return [row for row in sample[: min(_SPOT_CHECKS, affordable)].tolist() if is_new[row]]

    def _refine_all_but(self, chosen: Indices) -> None:
        """The coarse system's last step, for the images that no person will outline."""
        rough = np.flatnonzero(self.rows["rough"] & ~self.rows["accepted"] & self.wave.free)
        for row in np.setdiff1d(rough, chosen).tolist():
            self.wave.direct(row, "refine")

    def _buy_audit(self) -> None:
        if self.audit.is_complete:
            return
        for row in self.audit.still_to_draw(self.wave.left_ms).tolist():
            avoid = self.quality_control.involved_in(row)
            self.wave.buy(row, DRAW, "audit", avoid=avoid, audit=self.audit.number)

    def _report(self, beliefs: Beliefs, bought: Steps, unfunded: int, done: bool) -> Report:
        assessment, trust = self.assessment, self.quality_control.trust
        every_step = spending_order(self.options, beliefs, self.prices)
        awaited = min(assessment.report.mean + assessment.gain_under_way, 1)
        start = CurvePoint(seconds=self.situation.committed_ms / 1000, quality=awaited)
        messages = [
            *notices.about_people(assessment, trust.barred),
            *notices.about_requests(unfunded),
        ]
        if done:
            messages += notices.about_target(assessment, can_improve=bool(len(every_step.row)))
        return Report(
            quality=assessment.report,
            expected_quality=min(awaited + float(bought.gain.sum()) / assessment.images, 1),
            curve=curve(every_step, start, assessment.images),
            notices=messages,
            workers=trust.scores,
        )
