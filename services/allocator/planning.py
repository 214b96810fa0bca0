"""Decides what to buy next. A plan depends only on its arguments, so it can be made again."""

from collections.abc import Iterable

import numpy as np

from . import notices
from .audit import Audit
from .calibration import CONFIDENT, Calibration
from .control import Oversight
from .knapsack import Steps
from .options import NO_CONTROL, BatchOptions
from .plans import CurvePoint, Plan, QualityReport, Report, Situation
from .strategies import Beliefs, curve, spending_order, task_prices
from .summaries import ASSISTED, BOX, DRAW, NO_TASK, PICK, Floats, Indices, Table
from .trust import Trust
from .waves import Wave

SPOT_CHECKS = 12

_SPOT_CHECK_SHARE = 0.1  # of the budget, at most
_SMALLEST_WAVE = 16
_TASKS_PER_WORKER = 2
_MARGINS = (0.005, 0.03)
_SHARED_ERROR = 0.5  # the part of a mask's uncertainty that a batch does not average away


def plan(options: BatchOptions, situation: Situation, summaries: Iterable[str]) -> Plan:
    """The next wave for a batch, from every item's summary in any order."""
    table = Table.of(summaries)
    if not table.rows["has_mask"].any():
        return Plan([], Report(), situation.started and not table.rows["busy"].any(), 0, False)
    return _Planner(options, situation, table).plan()


class _Planner:
    def __init__(self, options: BatchOptions, situation: Situation, table: Table) -> None:
        self.options, self.situation, self.table = options, situation, table
        self.rows = rows = table.rows
        self.images = int(rows["has_mask"].sum())
        self.trust = Trust.of(table, options)
        self.calibration = Calibration.of(table, self.trust, options)
        self.oversight = Oversight(options, situation, table, self.trust)
        self.audit = Audit.of(rows, options)
        self.wave = Wave(options, rows, situation.budget_ms - situation.committed_ms)
        self.prices = task_prices(options, self.oversight.copies)

        self.quality = self.oversight.discount(self._calibrated_quality())
        self.prospects = self.calibration.prospects(rows["prospects"].astype(float))
        underway = self.prospects[np.arange(len(rows)), rows["pending"]]
        awaited = np.fmax(self.quality, np.where(rows["pending"] == NO_TASK, np.nan, underway))
        self.awaited_total = float(awaited.sum())

    def plan(self) -> Plan:
        rows, wave = self.rows, self.wave
        self.oversight.clear_up(wave)
        unfunded = self._buy_requests()
        if not self._masks_are_fixed:
            self.oversight.buy_opinions(wave)

        beliefs = self._beliefs()
        every_step = spending_order(self.options, beliefs, self.prices)
        steps = self._affordable_steps(beliefs)
        chosen, kinds = steps.choices()
        held_back = self._buy_work(chosen, kinds)
        if self.options.strategy == "coarse":
            unchosen = np.setdiff1d(np.flatnonzero(rows["rough"] & wave.free), chosen)
            for row in unchosen[~rows["accepted"][unchosen]].tolist():
                wave.direct(row, "refine")
        if not wave.directives and (len(self.audit.members) or not rows["busy"].any()):
            self._buy_audit()

        started = self.situation.started
        directives = wave.directives if started else []
        busy = int(rows["busy"].sum())
        done = started and not directives and not busy
        report = self._report(steps, every_step, unfunded, done)
        becoming_busy = sum(d.action in ("buy", "repeat", "refine") for d in directives)
        return Plan(directives, report, done, (busy + becoming_busy) // 2, started and held_back)

    def _calibrated_quality(self) -> Floats:
        """Corrected by every answer, then levelled by the last audit, which alone is unbiased."""
        rows = self.rows
        quality = self.calibration.quality(rows["quality"].astype(float), rows["basis"])
        audited = rows[~np.isnan(rows["audit_agreement"])]
        if len(audited):
            last = audited[audited["audit"] == audited["audit"].max()]
            expected = self.calibration.quality(last["audit_predicted"], last["audit_basis"])
            measured = last["audit_agreement"] / self._auditors_sharpness
            bias = (measured - expected).sum() / (len(last) + 2)
            quality = np.clip(quality + bias * (rows["basis"] <= ASSISTED), 0, 1)
        return np.asarray(quality * rows["has_mask"])

    @property
    def _auditors_sharpness(self) -> float:
        return 1 if self.options.trusted_workers else self.calibration.sharpness

    def _audited_quality(self) -> float:
        """What to steer by: the auditors' own errors are no reason to buy more."""
        return self.audit.report(self.quality).mean / self._auditors_sharpness

    def _margin(self) -> float:
        """How far above the target to aim. It is worth more, the dearer a second audit is."""
        audit_ms = self.audit.reserve_ms(self.situation.budget_ms)
        work_ms = self.images * self.prices[PICK]  # about what the widest margin costs
        return float(np.interp(audit_ms / (audit_ms + work_ms), (0, 1), _MARGINS))

    def _beliefs(self) -> Beliefs:
        workable = self.wave.free & self.oversight.workable()
        rank = self.rows["first_quality" if self.options.strategy == "coarse" else "quality"]
        return Beliefs(self.quality, np.where(workable[:, None], self.prospects, np.nan), rank)

    def _work_money(self) -> int:
        if self._masks_are_fixed:
            return 0
        reserved = self.oversight.owed_ms() + self.audit.reserve_ms(self.situation.budget_ms)
        return max(self.wave.left_ms - reserved, 0)

    @property
    def _masks_are_fixed(self) -> bool:
        """While an audit is under way, and once it has found the target met."""
        if self.audit.is_complete:
            return self._audited_quality() >= (self.options.target_quality or 0)
        return bool(len(self.audit.members))

    def _affordable_steps(self, beliefs: Beliefs) -> Steps:
        wanted_gain = np.inf
        if target := self.options.target_quality:
            total = self.awaited_total
            if self.audit.is_complete:
                total = self._audited_quality() * self.images
            wanted_gain = (target + self._margin()) * self.images - total
        money = self._work_money()
        return spending_order(self.options, beliefs, self.prices, money).within(money, wanted_gain)

    def _buy_requests(self) -> int:
        """Returns how many of the operator's requests the budget does not cover."""
        requested = np.flatnonzero((self.rows["requested"] != NO_TASK) & self.wave.free).tolist()
        return sum(not self.wave.buy(row, self.rows["requested"][row]) for row in requested)

    def _buy_work(self, chosen: Indices, kinds: Indices) -> bool:
        """Release the best of what the budget would buy. Returns whether any was held back."""
        wave = self.wave
        money, left_before = self._work_money(), wave.left_ms
        if len(chosen):
            self.oversight.buy_gold(wave)
        money -= left_before - wave.left_ms

        size = self._wave_size(len(chosen))
        tasks = dict(zip(chosen[:size].tolist(), kinds[:size].tolist(), strict=True))
        cheapest = PICK if self.prices[PICK] <= self.prices[BOX] else BOX
        spot_checks = {row: tasks.get(row, cheapest) for row in self._spot_checks(cheapest)}
        for row, kind in (spot_checks | tasks).items():
            avoid = self.oversight.suspects_for(row) if kind > BOX else []
            if self.prices[kind] <= money and wave.buy(row, kind, avoid=avoid):
                money -= int(self.prices[kind])
        return size < len(chosen)

    def _wave_size(self, planned: int) -> int:
        """Small while there is most to learn, then doubling, and never all that is left."""
        if self.options.strategy != "adaptive" and self.options.chosen_control == NO_CONTROL:
            return planned
        asked = int(self.rows["questions"].sum())
        to_keep_busy = _TASKS_PER_WORKER * len(self.oversight.workforce)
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
        sample = sample[: min(SPOT_CHECKS, affordable)]
        is_new = (rows["questions"] == 0) & ~rows["accepted"] & (rows["audit"] < 0)
        return [row for row in sample.tolist() if is_new[row]]

    def _buy_audit(self) -> None:
        if self.audit.is_complete:
            return
        oversight = self.oversight
        for row in self.audit.still_to_draw(self.wave.left_ms).tolist():
            history = self.table.histories.get(row)
            avoid = (
                sorted(set(history.workers)) if history and oversight.has_fresh_eyes[row] else []
            )
            self.wave.buy(row, DRAW, "audit", avoid=avoid, audit=self.audit.number)

    def _quality_report(self) -> QualityReport:
        if self.audit.is_complete:
            return self.audit.report(self.quality)
        mean = float(self.quality.sum()) / self.images
        spread = self.rows["spread"].astype(float)
        error = float(np.hypot(np.linalg.norm(spread), _SHARED_ERROR * spread.sum())) / self.images
        return QualityReport(mean=mean, low=max(mean - error, 0), high=min(mean + error, 1))

    def _report(self, steps: Steps, every_step: Steps, unfunded: int, done: bool) -> Report:
        quality = self._quality_report()
        awaited = quality.mean + (self.awaited_total - self.quality.sum()) / self.images
        start = CurvePoint(seconds=self.situation.committed_ms / 1000, quality=min(awaited, 1))
        messages = [
            *notices.about_people(self.rows, self.calibration, self.trust.barred),
            *notices.about_requests(unfunded),
        ]
        if self.options.trusted_workers and self._masks_are_fixed and not self.audit.is_complete:
            messages.append(notices.AWAITING_AUDITORS)
        if done:
            messages += notices.about_target(
                self.options,
                quality,
                is_met=self._masks_are_fixed,
                more_is_worth_buying=bool(len(every_step.row)),
            )
        return Report(
            quality=quality,
            expected_quality=min(start.quality + float(steps.gain.sum()) / self.images, 1),
            curve=curve(every_step, start, self.images),
            notices=messages,
            workers=self.trust.scores,
        )
