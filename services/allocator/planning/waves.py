"""Collects a plan's directives: one an image at most, and never more than the money left."""

from collections.abc import Iterable
from typing import Literal

from ...common.choices import KINDS
from ..model.items import Purpose
from ..model.options import BatchOptions
from ..model.plan import Directive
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
        *,
        repeat: bool = False,
        avoid: Iterable[str] = (),
        audit: int = 0,
    ) -> bool:
        if not self.free[row] or self._prices[kind] > self.left_ms:
            return False
        self.left_ms -= self._prices[kind]
        self.free[row] = False
        index, revision = self._indices[row], self._revisions[row]
        self.directives.append(
            Directive(
                index,
                revision,
                "repeat" if repeat else "buy",
                KINDS[kind],
                purpose,
                tuple(avoid),
                audit,
            )
        )
        return True

    def direct(
        self,
        row: int,
        action: Literal["refine", "withdraw", "distrust"],
        workers: Iterable[str] = (),
    ) -> None:
        self.free[row] = False
        self.directives.append(
            Directive(self._indices[row], self._revisions[row], action, workers=tuple(workers))
        )
