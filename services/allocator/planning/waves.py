"""Collects a plan's directives: one an image at most, and never more than the money left."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...common.arrays import Flags
from ...common.choices import ITEM_KINDS
from ..model.items import Purpose
from ..model.options import BatchOptions
from ..model.plan import Action, Directive
from ..model.summaries import Rows

TASKS_PER_WORKER = 2  # the least that a wave holds, so that nobody is idle


class Wave:
    def __init__(self, options: BatchOptions, rows: Rows, left_ms: int) -> None:
        self.left_ms = left_ms
        self.directives: list[Directive] = []
        self.free = rows["has_mask"] & ~rows["busy"]
        self.prices = [options.prices.ms(kind) for kind in ITEM_KINDS]
        self._allowed = [kind in options.kinds for kind in ITEM_KINDS]
        self._indices = rows["index"].tolist()
        self._revisions = rows["revision"].tolist()

    def buy(
        self,
        row: int,
        kind: int,
        purpose: Purpose = "work",
        action: Action = "buy",
        *,
        avoid: Iterable[str] = (),
        **terms: Any,
    ) -> bool:
        """`terms` are further fields of the directive."""
        if not (self.free[row] and self._allowed[kind]) or self.prices[kind] > self.left_ms:
            return False
        self.left_ms -= self.prices[kind]
        self.direct(row, action, avoid, kind=ITEM_KINDS[kind], purpose=purpose, **terms)
        return True

    def withdraw(self, rows: Flags) -> None:
        for row in np.flatnonzero(rows).tolist():
            self.direct(row, "withdraw")

    @property
    def opened(self) -> int:
        """How many images it makes busy."""
        return sum(
            each.action in ("buy", "repeat", "opinion", "refine", "search")
            for each in self.directives
        )

    @property
    def searches(self) -> int:
        return sum(each.action == "search" for each in self.directives)

    def direct(self, row: int, action: Action, workers: Iterable[str] = (), **terms: Any) -> None:
        self.free[row] = False
        index, revision = self._indices[row], self._revisions[row]
        self.directives.append(Directive(index, revision, action, workers=tuple(workers), **terms))
