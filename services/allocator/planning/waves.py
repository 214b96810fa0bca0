"""Collects a plan's directives: one an image at most, and never more than the money left."""

from collections.abc import Iterable
from typing import Any

from ...common.choices import KINDS
from ..model.items import Purpose
from ..model.options import BatchOptions
from ..model.plan import Action, Directive
from ..model.summaries import Rows


class Wave:
    def __init__(self, options: BatchOptions, rows: Rows, left_ms: int) -> None:
        self.left_ms = left_ms
        self.directives: list[Directive] = []
        self.free = rows["has_mask"] & ~rows["busy"]
        self._prices = [options.prices.ms(kind) for kind in KINDS]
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
        if not self.free[row] or self._prices[kind] > self.left_ms:
            return False
        self.left_ms -= self._prices[kind]
        self.direct(row, action, avoid, kind=KINDS[kind], purpose=purpose, **terms)
        return True

    def direct(self, row: int, action: Action, workers: Iterable[str] = (), **terms: Any) -> None:
        self.free[row] = False
        index, revision = self._indices[row], self._revisions[row]
        self.directives.append(Directive(index, revision, action, workers=tuple(workers), **terms))
