"""Scores workers by the checks that the operator's gold and other people have given."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ..model.items import Check, Test
from ..model.options import BatchOptions
from ..model.plan import Doubt, Ruling, WorkerScore
from ..model.summaries import Table

CARELESS_SHARE = 0.15  # of workers, before any evidence
BARRED_BELOW, CLEARED_ABOVE = 0.03, 0.97

# How many times likelier it is that an unhelpful worker fails, and passes, than a careful one.
_ODDS: dict[Test, tuple[float, float]] = {
    "gold": (25, 0.25),
    "planted": (20, 0.25),
    "refusal": (2, 1),
    "peer": (6, 0.8),
}
_SUREST_LOG_ODDS = 30
_BEST_RECORD = math.log(0.002)  # no run of passes hides a worker who has since stopped trying
_DOUBTS_SHOWN = 5


@dataclass(frozen=True)
class Trust:
    scores: list[WorkerScore]
    careful: dict[str, float]
    barred: set[str]
    vouched_for: set[str]  # by the operator
    checks: dict[str, list[tuple[int, Check]]]  # each worker's, with its row

    @classmethod
    def of(cls, table: Table, options: BatchOptions, rulings: Mapping[str, Ruling]) -> Self:
        answers = Counter(w for _, history in table.every_history for w in history.workers)
        checks = defaultdict(list)
        for row, history in table.every_history:
            for check in map(Check._make, history.checks):
                checks[check.worker].append((row, check))

        fixed = dict.fromkeys(options.trusted_workers, 1.0)
        fixed |= {worker: float(ruling == "restored") for worker, ruling in rulings.items()}
        careful = fixed
        for _ in range(3):  # a check counts for as much as its witnesses can be believed
            careful = {worker: _score(checks[worker], careful) for worker in answers} | fixed

        can_bar = options.chosen_control.score_workers and max(careful.values(), default=0) > 0.5
        barred = {worker for worker, score in careful.items() if can_bar and score < BARRED_BELOW}
        barred |= {worker for worker, score in fixed.items() if not score}
        scores = []
        for worker in sorted({*answers, *barred}):
            failed = [(row, check) for row, check in checks[worker] if not check.passed]
            doubts = [Doubt(test=check.test, item=row) for row, check in failed[:_DOUBTS_SHOWN]]
            scores.append(
                WorkerScore(
                    worker=worker,
                    answers=answers[worker],
                    score=careful[worker],
                    barred=worker in barred,
                    checks=len(checks[worker]),
                    failed=len(failed),
                    doubts=doubts,
                )
            )
        return cls(scores, careful, barred, {w for w in fixed if fixed[w]}, checks)

    @property
    def suspects(self) -> set[str]:
        """Probably careless, but not surely enough to be barred."""
        return {worker for worker, score in self.careful.items() if score < 0.5} - self.barred

    def of_worker(self, worker: str) -> float:
        return self.careful.get(worker, 1 - CARELESS_SHARE)

    def weight_of(self, worker: str) -> float:
        """What their answers count for in a fit: nothing, if they are as likely careless as not."""
        return max(2 * self.of_worker(worker) - 1, 0)


def _score(checks: list[tuple[int, Check]], careful: Mapping[str, float]) -> float:
    """The chance that a worker is careful."""
    for_them, against = math.log(CARELESS_SHARE / (1 - CARELESS_SHARE)), 0.0
    for _, check in checks:
        weight = _credibility(check, careful) * math.log(_ODDS[check.test][check.passed])
        for_them, against = for_them + min(weight, 0), against + max(weight, 0)
    # Anyone slips now and then, so a long record forgives in proportion to its length.
    log_odds = max(for_them, _BEST_RECORD - 0.2 * len(checks)) + against
    return 1 / (1 + math.exp(min(max(log_odds, -_SUREST_LOG_ODDS), _SUREST_LOG_ODDS)))


def _credibility(check: Check, careful: Mapping[str, float]) -> float:
    """The chance that at least one of its witnesses is careful."""
    doubts = [1 - careful.get(witness, 1 - CARELESS_SHARE) for witness in check.witnesses]
    return 1 - math.prod(doubts) if doubts else 1
