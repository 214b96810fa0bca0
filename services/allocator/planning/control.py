"""Quality control's purchases: repeats and second opinions."""

import math

import numpy as np

from ...common.arrays import Flags, Floats
from ..model.options import BatchOptions
from ..model.plan import Situation
from ..model.summaries import DRAW, DRAWN, NO_TASK, PICK, Table
from ..quality_control.trust import Trust
from .strategies import task_prices
from .waves import Wave

MOST_FIRST_TASKS = 6  # on one image
_WORTH_ASKING = 0.015  # the expected loss that justifies a second opinion
_TO_MEND = 2  # an opinion finds a bad answer, and about as much again is needed to replace it
_SLIP = 0.02  # the chance that a careful person's answer is wrong
_DRAWING_PAIRS = 16
_DRAWINGS_PER_PAIR = 10


class QualityControl:
    def __init__(self, options: BatchOptions, situation: Situation, table: Table) -> None:
        self.options, self.situation, self.table = options, situation, table
        self.trust = trust = Trust.of(table, options, situation.rulings)
        self.control = options.chosen_control
        self.rows = table.rows
        self.rows["unstaffed"] &= self.rows["unstaffed_at"] == situation.arrivals
        self.workforce = (
            {*situation.workers, *(s.worker for s in trust.scores)} - trust.barred - {""}
        )
        self._suspects = sorted(trust.suspects) if self.control.score_workers else []
        self._unsuspected = self.workforce - trust.suspects

        self.careless = np.zeros(len(self.rows))  # the chance that all of a mask's authors are
        self.has_fresh_eyes: Flags = np.ones(len(self.rows), bool)
        can_doubt = len(self.workforce | trust.barred) > 1  # a lone annotator is believed
        for row, history in table.histories.items():
            if history.authors:
                self.careless[row] = (
                    math.prod(1 - trust.of_worker(w) for w in history.authors) * can_doubt
                )
            if len(history.answers) >= len(self.workforce) and history.workers:
                self.has_fresh_eyes[row] = not self.workforce.issubset(history.workers)
        self.has_fresh_eyes &= ~self.rows["unstaffed"]

    @property
    def copies(self) -> int:
        """How many will answer each task. After a wait in vain, only those who are here."""
        if self.rows["unstaffed"].any():
            return min(self.control.redundancy, max(len(self.workforce), 1))
        return self.control.redundancy

    @property
    def distrusted(self) -> list[str]:
        """Those whose answers the computer must not learn from."""
        return sorted(self.trust.barred.union(self._suspects if self._unsuspected else ()))

    @property
    def most_gold_ms(self) -> float:
        """All that tests may cost."""
        share = self.control.gold_share if self.control.score_workers else 0
        return share * self.situation.budget_ms

    def suspects_for(self, row: int) -> list[str]:
        """Those to keep from a task until a test has cleared them, if someone else can take it."""
        if not self._suspects or self.rows["unstaffed"][row]:
            return []
        history = self.table.histories.get(row)
        return (
            [] if self._unsuspected.issubset(history.workers if history else ()) else self._suspects
        )

    def kept_from_work(self, row: int) -> list[str]:
        """Going on from one's own pick to a box is fine, unless answers are to be compared."""
        involved = self.involved_in(row) if self.control.redundancy > 1 else []
        return [*self.suspects_for(row), *involved]

    def involved_in(self, row: int) -> list[str]:
        """Those who have seen an image, provided that someone here has not."""
        history = self.table.histories.get(row)
        return sorted(set(history.workers)) if history and self.has_fresh_eyes[row] else []

    def workable(self) -> Flags:
        """The images on which something new may be asked."""
        allowed = ~self.rows["accepted"] & (self.rows["first_tasks"] < MOST_FIRST_TASKS)
        if self.control.redundancy > 1:
            allowed &= self._owed() == 0
        return np.asarray(allowed)

    def owed_ms(self) -> int:
        """What the repeats of tasks that have been opened will cost after this wave."""
        owed = np.maximum(self._owed() - ~self.rows["busy"], 0)
        return int(owed @ task_prices(self.options)[self.rows["asked"]])

    def clear_up(self, wave: Wave) -> None:
        """Give up on tasks that nobody may take, and bring masks into line with who is barred."""
        if self.situation.stalled:
            for row in np.flatnonzero(self.rows["exclusive"]).tolist():
                wave.direct(row, "give_up", arrivals=self.situation.arrivals)
        for row, history in self.table.histories.items():
            barred = sorted(self.trust.barred.intersection(history.workers))
            if barred != history.barred and wave.free[row] and not self.rows["accepted"][row]:
                wave.direct(row, "reconsider", barred)

    @property
    def may_be_judged(self) -> Flags:
        rows = self.rows
        return np.asarray(rows["may_be_judged"] & self.has_fresh_eyes & ~rows["accepted"])

    def buy_opinions(
        self, wave: Wave, allowed: Flags, least_gain: float, least_risk: Floats
    ) -> None:
        """On `allowed` images. `least_gain` is what a pick's price would bring if spent on work."""
        rows = self.rows
        for row in np.flatnonzero(self._owed() * allowed).tolist():
            wave.buy(row, rows["asked"][row], "redundancy", "repeat")
        if not self.control.second_opinions:
            return
        owed_ms = self.owed_ms()
        bar = min(max(_WORTH_ASKING, _TO_MEND * least_gain), 1)
        risk = np.where(rows["doubtful"], 1, (self.careless + _SLIP) * rows["at_stake"])
        risk = np.maximum(risk, least_risk)
        wanted = np.flatnonzero((risk >= bar) & self.may_be_judged & allowed)
        for row in wanted[np.argsort(-risk[wanted], kind="stable")].tolist():
            if wave.left_ms - owed_ms >= self.options.prices.ms("pick"):
                self.buy_opinion(wave, row)

    def wants_newcomer(self, wave: Wave) -> bool:
        """Whether a doubt is left only because everyone here has had their say on it."""
        is_unjudged = self.rows["doubtful"] & ~self.rows["accepted"] & ~self.has_fresh_eyes
        can_buy = self.control.second_opinions and wave.left_ms >= wave.prices[PICK]
        return can_buy and bool(is_unjudged.any())

    def buy_opinion(self, wave: Wave, row: int) -> bool:
        return wave.buy(row, PICK, "redundancy", "opinion", avoid=self.suspects_for(row))

    def measure_drawings(self, wave: Wave) -> None:
        """While the budget could buy many more, have a few drawings redone to measure them."""
        is_unknown = self.options.strategy == "adaptive" and not self.options.workforce_quality
        if not (is_unknown and self.control.score_workers):
            return
        rows = self.rows
        drawn = rows["asked"] == DRAW
        affordable = wave.left_ms // self.options.prices.ms("draw") // _DRAWINGS_PER_PAIR
        wanted = min(
            _DRAWING_PAIRS, affordable, int(np.count_nonzero(rows["evidence"] == DRAWN)) // 2
        )
        count = max(wanted - int(np.count_nonzero(drawn & (rows["answers"] > 1))), 0)
        single = drawn & (rows["answers"] == 1) & (rows["evidence"] == DRAWN) & ~rows["accepted"]
        for row in np.flatnonzero(single & self.has_fresh_eyes & wave.free)[:count].tolist():
            wave.buy(row, DRAW, "redundancy", action="repeat", avoid=self.suspects_for(row))

    def _owed(self) -> Floats:
        rows = self.rows
        # Until a wait has been in vain, the rest of a short-handed team may still come.
        can_staff = self.has_fresh_eyes | (len(self.workforce) < self.copies)
        is_open = (rows["asked"] != NO_TASK) & can_staff & ~rows["accepted"]
        return np.where(is_open, np.maximum(self.control.redundancy - rows["answers"], 0), 0)
