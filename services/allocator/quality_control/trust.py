"""Scores workers by how often their answers pass checks, against how often the others' do."""

from collections import Counter
from dataclasses import dataclass
from typing import Self, get_args

import numpy as np

from ..model.items import Test
from ..model.options import BatchOptions
from ..model.plan import WorkerScore
from ..model.summaries import Table

CARELESS_SHARE = 0.15  # of workers, before any evidence
BARRED_BELOW = 0.03

_TESTS: tuple[Test, ...] = get_args(Test)
# How often each test is failed: pick, box, shape, peer, gold.
_CAREFUL_FAILS = np.array([0.1, 0.15, 0.2, 0.25, 0.05])
_CARELESS_FAILS = np.array([0.38, 0.88, 0.8, 0.75, 0.88])
_PRIOR_CHECKS = 10
_SUREST_LOG_ODDS = 30


@dataclass(frozen=True)
class Trust:
    scores: list[WorkerScore]
    careful: dict[str, float]
    barred: set[str]

    @classmethod
    def of(cls, table: Table, options: BatchOptions) -> Self:
        """Fit two kinds of worker. Where the computer is often wrong, failing it counts less."""
        histories = table.histories.values()
        answers = Counter(worker for history in histories for worker in history.workers)
        place = {worker: row for row, worker in enumerate(sorted(answers))}
        counts = np.zeros((len(place), len(_TESTS), 2))
        tally = Counter(tuple(check) for history in histories for check in history.checks)
        for (worker, test, passed), count in tally.items():
            if worker in place:
                counts[place[worker], _TESTS.index(test), int(passed)] = count
        failed, passed = counts[..., 0], counts[..., 1]

        careful = np.ones(len(place))
        for _ in range(5):
            rate = (careful @ failed + _PRIOR_CHECKS * _CAREFUL_FAILS) / (
                careful @ (failed + passed) + _PRIOR_CHECKS
            )
            rate[-1] = _CAREFUL_FAILS[-1]  # gold is right even if everyone fails it
            rate = np.minimum(rate, _CARELESS_FAILS)
            log_odds = (
                np.log(CARELESS_SHARE / (1 - CARELESS_SHARE))
                + failed @ np.log(_CARELESS_FAILS / rate)
                + passed @ np.log((1 - _CARELESS_FAILS) / (1 - rate))
            )
            scores = 1 / (1 + np.exp(np.clip(log_odds, -_SUREST_LOG_ODDS, _SUREST_LOG_ODDS)))
            # The better half always counts as careful, so that the standard cannot drift upwards.
            careful = np.where(scores >= np.median(scores) if len(place) else [], 1, scores)

        by_name = dict(zip(place, scores.tolist(), strict=True))
        by_name |= {worker: 1.0 for worker in options.trusted_workers if worker in place}
        can_bar = options.chosen_control.score_workers and max(by_name.values(), default=0) > 0.5
        barred = {worker for worker, score in by_name.items() if can_bar and score < BARRED_BELOW}
        listed = [
            WorkerScore(worker=name, answers=answers[name], score=score, barred=name in barred)
            for name, score in by_name.items()
        ]
        return cls(listed, by_name, barred)

    @property
    def suspects(self) -> set[str]:
        """Probably careless, but not surely enough to be barred."""
        return {worker for worker, score in self.careful.items() if score < 0.5} - self.barred

    def of_worker(self, worker: str) -> float:
        return self.careful.get(worker, 1 - CARELESS_SHARE)
