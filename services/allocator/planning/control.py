"""Quality control's purchases: redundancy, second opinions and gold."""

import math

import numpy as np

from ...common.arrays import Flags, Floats
from ..model.expectations import CARELESS
from ..model.options import BatchOptions
from ..model.plan import Situation
from ..model.summaries import BOX, DRAW, DRAWN, NO_TASK, PICK, Table
from ..quality_control.trust import Trust
from .strategies import task_prices
from .waves import Wave

MOST_FIRST_TASKS = 6  # on one image
_WORTH_ASKING = 0.015  # the expected loss that justifies a second opinion
_GOLD_PER_WORKER = 3
_DRAWING_PAIRS = 16
_DRAWINGS_PER_PAIR = 10


class QualityControl:
    def __init__(self, options: BatchOptions, situation: Situation, table: Table) -> None:
        self.options, self.situation, self.table = options, situation, table
        self.trust = trust = Trust.of(table, options)
        self.control = options.chosen_control
        self.rows = table.rows
        self.workforce = {*situation.workers, *trust.careful} - trust.barred - {""}
        self._suspects = sorted(trust.suspects) if self.control.score_workers else []
        self._unsuspected = self.workforce - trust.suspects

        self.careless = np.zeros(len(self.rows))  # the chance that all of a mask's authors are
        self.has_fresh_eyes: Flags = np.ones(len(self.rows), bool)
        for row, history in table.histories.items():
            if history.authors:
                self.careless[row] = math.prod(1 - trust.of_worker(w) for w in history.authors)
            if len(history.workers) >= len(self.workforce) and history.workers:
                self.has_fresh_eyes[row] = not self.workforce.issubset(history.workers)
        self.has_fresh_eyes &= ~self.rows["unstaffed"]

    @property
    def copies(self) -> int:
        """How many will answer each question. After a wait in vain, only those who are here."""
        if self.rows["unstaffed"].any():
            return min(self.control.redundancy, max(len(self.workforce), 1))
        return self.control.redundancy

    def discount(self, quality: Floats) -> Floats:
        """Lower what is expected of masks whose authors are probably careless."""
        if not self.control.score_workers:
            return quality
        chance = np.where((self.careless > 0.5) & ~self.rows["accepted"], self.careless, 0)
        return np.asarray(quality - chance * np.maximum(quality - CARELESS, 0))

    def suspects_for(self, row: int) -> list[str]:
        """Those to keep from a dear or deciding task, provided that someone else can take it."""
        if not self._suspects or self.rows["unstaffed"][row]:
            return []
        history = self.table.histories.get(row)
        return (
            [] if self._unsuspected.issubset(history.workers if history else ()) else self._suspects
        )

    def involved_in(self, row: int) -> list[str]:
        """Those who should not audit an image, provided that someone else can."""
        history = self.table.histories.get(row)
        return sorted(set(history.workers)) if history and self.has_fresh_eyes[row] else []

    def workable(self) -> Flags:
        """The images on which a new question may be opened."""
        allowed = ~self.rows["accepted"] & (self.rows["first_tasks"] < MOST_FIRST_TASKS)
        if self.control.redundancy > 1:
            allowed &= self.has_fresh_eyes & (self._owed() == 0)
        return np.asarray(allowed)

    def owed_ms(self) -> int:
        """What the copies of questions that have been opened will cost after this wave."""
        owed = np.maximum(self._owed() - ~self.rows["busy"], 0)
        return int(owed @ task_prices(self.options)[self.rows["asked"]])

    def clear_up(self, wave: Wave) -> None:
        """Give up on tasks that nobody may take, and on answers by barred workers."""
        if self.situation.stalled:
            for row in np.flatnonzero(self.rows["exclusive"]).tolist():
                wave.direct(row, "withdraw")
        if self.trust.barred:
            for row, history in self.table.histories.items():
                barred = self.trust.barred.intersection(history.authors)
                if barred and wave.free[row] and not self.rows["accepted"][row]:
                    wave.direct(row, "distrust", sorted(barred))

    def buy_opinions(self, wave: Wave) -> None:
        rows = self.rows
        for row in np.flatnonzero(self._owed()).tolist():
            wave.buy(row, rows["asked"][row], "redundancy", repeat=True)
        self._measure_drawings(wave)
        if not self.control.second_opinions:
            return
        is_doubtful = rows["doubtful"] | (self.careless * rows["at_stake"] >= _WORTH_ASKING)
        may_ask = (rows["asked"] != NO_TASK) & self.has_fresh_eyes & ~rows["accepted"]
        for row in np.flatnonzero(is_doubtful & may_ask).tolist():
            wave.buy(row, PICK, "redundancy", avoid=self.suspects_for(row))

    def buy_gold(self, wave: Wave, money_ms: int) -> None:
        """Boxes on images whose mask the operator vouches for: a few for each worker."""
        price = self.options.prices.ms("box")
        allowance = min(
            self.control.gold_share * self.situation.budget_ms,
            _GOLD_PER_WORKER * max(len(self.workforce), 1) * price,
        )
        count = max(int(min(allowance - self.rows["gold_ms"].sum(), money_ms)) // price, 0)
        known = np.flatnonzero(self.rows["accepted"] & self.has_fresh_eyes & wave.free)
        for row in known[:count].tolist():
            wave.buy(row, BOX, "gold")

    def _measure_drawings(self, wave: Wave) -> None:
        """While the budget could buy many more, have a few drawings redone to measure them."""
        is_unknown = self.options.strategy == "adaptive" and not self.options.workforce_quality
        if not (is_unknown and self.control.score_workers):
            return
        rows = self.rows
        drawn = rows["asked"] == DRAW
        affordable = wave.left_ms // self.options.prices.ms("draw") // _DRAWINGS_PER_PAIR
        wanted = min(_DRAWING_PAIRS, affordable, int(np.count_nonzero(rows["basis"] == DRAWN)) // 2)
        count = max(wanted - int(np.count_nonzero(drawn & (rows["answers"] > 1))), 0)
        single = drawn & (rows["answers"] == 1) & (rows["basis"] == DRAWN) & ~rows["accepted"]
        for row in np.flatnonzero(single & self.has_fresh_eyes & wave.free)[:count].tolist():
            wave.buy(row, DRAW, "redundancy", repeat=True, avoid=self.suspects_for(row))

    def _owed(self) -> Floats:
        rows = self.rows
        # Until a wait has been in vain, the rest of a short-handed team may still come.
        can_staff = self.has_fresh_eyes | (len(self.workforce) < self.copies)
        is_open = (rows["asked"] != NO_TASK) & can_staff & ~rows["accepted"]
        return np.where(is_open, np.maximum(self.control.redundancy - rows["answers"], 0), 0)
