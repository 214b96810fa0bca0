"""Decides what to buy next. A plan depends only on its arguments, so it can be made again."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np

from ...common.arrays import Indices
from ...common.choices import ITEM_KINDS, QUICK_BY_SWITCH
from ..model.options import NO_CONTROL, BatchOptions
from ..model.plan import CurvePoint, Plan, Report, Situation, TargetTerms
from ..model.summaries import AUDIT, BOX, DRAW, GOLD, PICK, WORK, Table
from ..model.survey_summaries import read_surveys
from . import notices
from .assessment import Assessment
from .control import QualityControl
from .knapsack import Steps
from .learning import Learning
from .objects.planner import ObjectPlanner
from .planting import Planting
from .sent_back import buy_requests, make_room
from .spot_checks import SpotChecks
from .strategies import Beliefs, curve, spending_order, task_prices
from .waves import TASKS_PER_WORKER, Wave

_OPINIONS_A_TASK = 0.15  # what each task leaves in the budget for a second opinion
_SMALLEST_WAVE = 16


def plan(
    options: BatchOptions,
    situation: Situation,
    summaries: Iterable[str],
    surveys: Iterable[str] = (),
) -> Plan:
    """The next wave for a batch, from every item's and survey's summary in any order."""
    table = Table.of(summaries)
    is_by_switch = situation.by_switch and set(situation.by_switch) >= set(situation.workers)
    if is_by_switch and options.strategy == "adaptive" and "draw" in options.kinds:
        table.rows["prospects"][:, [kind not in QUICK_BY_SWITCH for kind in ITEM_KINDS]] = np.nan
    if options.has_surveys:
        return ObjectPlanner(options, situation, table, read_surveys(surveys)).plan()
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
        self.learning = Learning(self.quality_control)
        self.planting = Planting(self.quality_control)
        self.prices = task_prices(options, self.quality_control.copies)
        self.spot_checks = SpotChecks(options, self.rows, self.prices)

    def plan(self) -> Plan:
        """The money goes to the operator's requests, to opinions, to work, and last to an audit."""
        wave, rows, control = self.wave, self.rows, self.quality_control
        control.clear_up(wave)
        unfunded = buy_requests(wave, rows)
        is_making_room = make_room(wave, rows, unfunded)
        is_fixed, least_gain = self.assessment.masks_are_fixed, self._least_gain()
        allowed = rows["beside_plan"] | (not is_fixed)
        control.buy_opinions(wave, allowed, least_gain, self.assessment.idle_approval)
        if not is_fixed:
            control.measure_drawings(wave)

        beliefs, money = self._beliefs(), self._work_money()
        is_waiting = self.learning.search(wave)  # what the computer mends need not be bought
        wanted_gain = self.assessment.wanted_gain(self.situation.budget_ms)
        steps = spending_order(self.options, beliefs, self.prices, money).within(money, wanted_gain)
        chosen, kinds = self._in_order_of_release(steps)
        held_back, money = (False, 0) if is_waiting else self._buy_work(chosen, kinds)
        self._refine_all_but(chosen)
        if not wave.directives and (len(self.audit.members) or not self._awaited()):
            self._buy_audit()
        if self.options.target_quality is None:
            wave.withdraw(rows["open_purpose"] == AUDIT)

        awaited = self._awaited()
        is_testing = awaited and not is_fixed and self.planting.buy(wave, money, least_gain)
        if not awaited and not wave.directives:
            wave.withdraw(rows["open_purpose"] == GOLD)

        refit, is_refitting = self.learning.refit, self.learning.is_refitting
        done = self.situation.started and not wave.directives and not awaited
        report = self._report(beliefs, steps, len(unfunded), done)
        if not self.situation.started:  # nothing is bought, but a cancelled batch's masks stay true
            kept = [each for each in wave.directives if each.action in ("reconsider", "search")]
            return Plan(kept, report, done=False, replan_at=0, held_back=False, refit=refit)
        answers = 0 if is_making_room else awaited - awaited // 2  # until the next plan
        if is_waiting:
            answers = max(int(rows["searching"].sum()) + wave.searches, 1)
        if is_testing:
            answers = min(answers, max(len(self.planting.due) // 2, _SMALLEST_WAVE // 4))
        replan_at = int(rows["busy"].sum()) + wave.opened + is_refitting - answers
        wants_newcomer = control.wants_newcomer(wave)
        return Plan(
            wave.directives,
            report,
            done,
            replan_at,
            held_back,
            self.planting.cleared,
            wants_newcomer,
            refit=refit,
        )

    def _awaited(self) -> int:
        """A planted task waits for a worker who may never come, so nothing waits for it."""
        busy = int(self.rows["busy"].sum()) + self.learning.is_refitting
        return busy - len(self.planting.waiting) + self.wave.opened

    def _in_order_of_release(self, steps: Steps) -> tuple[Indices, Indices]:
        """Dear tasks come late, where they can give way if the answers bring a surprise."""
        chosen, kinds = steps.choices()
        if self.options.strategy != "adaptive":
            return chosen, kinds
        best_first = np.argsort(-steps.rates(chosen), kind="stable")
        return chosen[best_first], kinds[best_first]

    def _beliefs(self) -> Beliefs:
        workable = self.wave.free & self.quality_control.workable()
        prospects = np.where(workable[:, None], self.assessment.prospects, np.nan)
        rank = self.rows["first_quality" if self.options.strategy == "coarse" else "quality"]
        return Beliefs(self.assessment.quality, prospects, rank)

    def _least_gain(self) -> float:
        """For the price of a pick, from the last work that the budget covers."""
        money = self._work_money()
        steps = spending_order(self.options, self._beliefs(), self.prices, money).within(money)
        return steps.last_rate * float(self.prices[PICK])

    def _work_money(self) -> int:
        if self.assessment.masks_are_fixed:
            return 0
        reserved = self.quality_control.owed_ms() + self.audit.reserve_ms(self.situation.budget_ms)
        return max(self.wave.left_ms - reserved, 0)

    def _buy_work(self, chosen: Indices, kinds: Indices) -> tuple[bool, int]:
        """Release the best of what the budget would buy. Is any held back, and what is left?"""
        control, spot_checks = self.quality_control, self.spot_checks
        can_judge = control.control.second_opinions and len(control.workforce) > 1
        spare = _OPINIONS_A_TASK * self.options.prices.ms("pick") * can_judge
        money = self._work_money() - spare * (self.rows["open_purpose"] == WORK).sum()
        size = self._wave_size(len(chosen))
        drawn = spot_checks.due(self.situation.budget_ms, self.wave.free & control.workable())
        tasks: list[tuple[int, int, str | None]] = [
            (row, spot_checks.kind, "spot_check") for row in drawn
        ]
        work = zip(chosen[:size].tolist(), kinds[:size].tolist(), repeat(None))
        if is_waiting := spot_checks.are_awaited(len(drawn)):
            # They may show that the budget must stretch over masks that now look good.
            tasks += [task for task in work if task[1] <= BOX]
        else:
            tasks += work
        for row, kind, reason in tasks:
            avoid = control.kept_from_work(row)
            if self.prices[kind] <= money and self.wave.buy(row, kind, avoid=avoid, reason=reason):
                money -= self.prices[kind] + spare
        return size < len(chosen) or is_waiting, int(money)

    def _wave_size(self, planned: int) -> int:
        """Small while there is most to learn, then doubling up to a quarter of what is left."""
        if self.options.strategy != "adaptive" and self.options.chosen_control == NO_CONTROL:
            return planned
        asked = int(self.rows["first_tasks"].sum() - self.rows["spot_checks"].sum())
        to_keep_busy = TASKS_PER_WORKER * len(self.quality_control.workforce)
        size = max(_SMALLEST_WAVE, to_keep_busy, min(max(asked, planned // 20), planned // 4))
        return int(np.clip(size * 3 // 2 - (self.rows["open_purpose"] == WORK).sum(), 0, size))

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
            *notices.about_quality(assessment.report),
            *notices.about_disputes(assessment),
            *notices.about_people(self.quality_control, self.audit.is_under_way, done=done),
            *notices.about_requests(unfunded),
        ]
        if done:
            messages += notices.about_target(
                self.options,
                assessment.report,
                is_fixed=assessment.masks_are_fixed,
                can_improve=bool(len(every_step.row)),
            )
        return Report(
            quality=assessment.report,
            correction=assessment.correction,
            target_terms=TargetTerms(
                margin=assessment.margin(self.audit.full_price_ms()),
                check_seconds=(self.audit.full_price_ms() + self.spot_checks.price_ms()) / 1000,
            ),
            expected_quality=min(awaited + float(bought.gain.sum()) / assessment.images, 1),
            curve=curve(every_step, start, assessment.images),
            notices=messages,
            workers=trust.scores,
        )
