"""One batch, topped up until it is as good as clicking nearly is, and audits of it on the way."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from ....allocator.model.plan import Plan, QualityReport
from ...simulation.batch import Workforce
from ...simulation.people import EXPERT
from .batch import ObjectSimulation

SHARES = (0.1, 0.2, 1 / 3, 0.5, 2 / 3, 1)  # of the baseline's time: the budget after each top-up
AUDITOR = "auditor"
_LOW_TARGET = 0.01  # it is met already, so only the audit is bought


class Stop(NamedTuple):
    """A batch whose budget has ended."""

    share: float
    true: float
    stated: QualityReport | None
    audits: list[tuple[float, QualityReport, float]]  # each with the true PQ, and its seconds


class TracedSimulation(ObjectSimulation):
    def __init__(self, *arguments: Any) -> None:
        self.trace: list[tuple[float, float]] = []  # seconds charged, and the true PQ
        super().__init__(*arguments)

    def follow(self, decided: Plan) -> None:
        super().follow(decided)
        self._note()

    def _serve(self, worker: str) -> bool:
        if is_served := super()._serve(worker):
            self._note()
        return is_served

    def _note(self) -> None:
        self.trace.append((self.seconds, self.scores().pq.value))

    def seconds_to(self, quality: float) -> float | None:
        return next((seconds for seconds, true in self.trace if true >= quality), None)


def top_up_until(
    simulation: TracedSimulation,
    quality: float,
    baseline_seconds: float,
    stops: Sequence[float] = (),
    audits: int = 0,
) -> list[Stop]:
    """It goes on past `quality` until the budget has ended at each share in `stops`."""
    ended: list[Stop] = []
    for share in SHARES:
        is_needed = share <= max(stops, default=0)
        for plan in simulation.plans(share * baseline_seconds - simulation.budget_ms / 1000):
            stated = plan.report.quality
            if not is_needed and simulation.seconds_to(quality) is not None:
                return ended
        if share in stops:
            made = [each for seed in range(audits) if (each := _audit(simulation, seed))]
            ended.append(Stop(share, simulation.scores().pq.value, stated, made))
    return ended


def _audit(simulation: ObjectSimulation, seed: int) -> tuple[float, QualityReport, float] | None:
    """Of a copy, by an expert. The interval is held against the masks as they then stand."""
    shared = (simulation.machine, simulation.labelled, simulation.masks)
    twin = copy.deepcopy(simulation, {id(each): each for each in shared})
    twin.configure(
        twin.options.model_copy(
            update={"target_quality": _LOW_TARGET, "seed": seed, "trusted_workers": [AUDITOR]}
        ),
        Workforce({AUDITOR: EXPERT}, seed),
    )
    *_, last = twin.plans(1e6)
    stated = last.report.quality
    if not stated or stated.basis != "audited":
        return None
    return twin.scores().pq.value, stated, twin.seconds - simulation.seconds
