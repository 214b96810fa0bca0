"""Picks on masks that are drawn at random, so that what is stated of the rest has been checked."""

import numpy as np

from ...common.arrays import Flags, Floats
from ...common.choices import ITEM_KINDS
from ..model.options import BatchOptions
from ..model.summaries import ASSISTED, AUTO, BOX, PICK, Rows

MOST = 20  # for each of the predictor's two kinds of figure, and twice that if it is unfamiliar
SHARE = 0.1  # of the budget, at most
_ASSISTED_A_CHECK = 4


class SpotChecks:
    def __init__(self, options: BatchOptions, rows: Rows, prices: Floats) -> None:
        allowed = [kind for kind in (PICK, BOX) if ITEM_KINDS[kind] in options.kinds]
        self.kind = min(allowed, key=lambda kind: prices[kind], default=PICK)
        self._options, self._rows, self._price = options, rows, int(prices[self.kind])
        unfamiliarity = rows["unfamiliarity"].sum() / max(rows["has_mask"].sum(), 1)
        self._most = (
            round(MOST * (1 + unfamiliarity)) if options.strategy == "adaptive" and allowed else 0
        )

    def price_ms(self) -> int:
        """Of those on the computer's own masks that a large budget would still buy."""
        return len(self._draw(AUTO, self._most, ~self._rows["accepted"])) * self._price

    def due(self, budget_ms: int, allowed: Flags) -> list[int]:
        rows = self._rows
        affordable = max(int(SHARE * budget_ms // self._price), 1)
        drawn = self._draw(AUTO, min(self._most, -(-affordable * 2 // 3)), allowed)
        if self.kind == PICK:
            is_assisted = (rows["evidence"] == ASSISTED) | (rows["spot_checked"] == ASSISTED)
            drawn += self._draw(
                ASSISTED, min(self._most, is_assisted.sum() // _ASSISTED_A_CHECK), allowed
            )
        return drawn[: max(affordable - int(rows["spot_checks"].sum()), 0)]

    def are_awaited(self, just_drawn: int) -> bool:
        """Whether most of those on the computer's own masks have yet to be answered."""
        rows = self._rows
        first = rows[(rows["spot_checked"] == AUTO) | (rows["spot_checks"] > 1)]
        if not len(first):
            return just_drawn > 0
        return bool(2 * (first["busy"] & (first["spot_answers"] == 0)).sum() > len(first))

    def _draw(self, evidence: int, size: int, allowed: Flags) -> list[int]:
        rows = self._rows
        done = rows["spot_checked"] == evidence
        if evidence == AUTO:
            done |= rows["spot_checks"] > 1
        shuffled = np.random.default_rng([self._options.seed, evidence]).permutation(len(rows))
        is_open = (rows["evidence"] == evidence) & rows["has_mask"] & (rows["audit"] < 0) & allowed
        is_open &= ~np.isnan(rows["prospects"]).all(axis=1)  # such as a sound imported mask
        drawn: list[int] = shuffled[is_open[shuffled]][: max(size - int(done.sum()), 0)].tolist()
        return drawn
