"""The loop against clicking every object, and what each of its parts is worth."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....allocator.model.budgets import Prices
from ....allocator.planning.objects.planner import ObjectPlanner
from ....common.settings import Settings
from ...report import Panel, mean_and_error, print_table, save_results
from ...simulation.batch import Workforce
from ...simulation.people import CROWD, EXPERT, Skill
from ..baseline import stock_clicking, summarise
from ..sets import LabelledSet, load_set
from .ablations import NoRefitting, RandomAllocation, RandomExamples
from .batch import LEARNING
from .machine import RealMachine
from .runs import Stop, TracedSimulation, top_up_until

SETS = ("nuclei", "particles", "cells", "coco")
BY_NAME = "coco"
NEARLY = 0.9  # of the baseline's PQ
STOPS = (0.1, 0.2, 1 / 3)  # shares of the baseline's time, at which the stated PQ is tested
AUDITS = 5  # at each stop of the expert's batch
_CROWD_SIZE = 5


class Variant(NamedTuple):
    skill: Skill = "expert"
    planner: type[ObjectPlanner] = ObjectPlanner
    prices: Prices = Prices()
    stops: tuple[float, ...] = ()
    audits: int = 0


VARIANTS = {
    "expert": Variant(stops=STOPS, audits=AUDITS),
    "crowd": Variant("crowd", stops=STOPS),
    "random examples": Variant(planner=RandomExamples),
    "no refitting": Variant(planner=NoRefitting),
    "random allocation": Variant(planner=RandomAllocation),
    "looking costs double": Variant(prices=Prices(find=10, shown=1)),
}


class Run(NamedTuple):
    share: float  # of the baseline's time; infinite if all of that was not enough
    baseline_seconds: float
    baseline_pq: float
    stops: list[Stop]
    trace: list[tuple[float, float]]
    spent: dict[str, int]  # seconds, by kind and purpose


def report(data: Path, out: Path, seed: int) -> None:
    runs: dict[str, dict[str, Run]] = {label: {} for label in VARIANTS}
    for name in SETS:
        labelled = load_set(data, name).part("reported")
        machine = RealMachine(labelled)
        for label, variant in VARIANTS.items():
            runs[label][name] = made = run(labelled, machine, variant, seed)
            print(f"{name}, {label}: {made.share:.3f} of clicking's time", flush=True)
    present(runs, out)


def run(labelled: LabelledSet, machine: RealMachine, variant: Variant, seed: int) -> Run:
    baseline = summarise(stock_clicking(image, variant.skill, seed) for image in labelled.images)
    crowd = {f"worker {number}": CROWD for number in range(_CROWD_SIZE)}
    workforce = Workforce(crowd if variant.skill == "crowd" else {"expert": EXPERT}, seed)
    detector = Settings().detector if labelled.name == BY_NAME else None
    changes = {"seed": seed, "prices": variant.prices, "detector": detector}
    options = LEARNING.model_copy(update=changes)
    simulation = TracedSimulation(
        labelled.images, labelled.categories, machine, options, workforce, variant.planner
    )
    quality = NEARLY * baseline.pq.value
    stops = top_up_until(simulation, quality, baseline.seconds, variant.stops, variant.audits)
    seconds = simulation.seconds_to(quality)
    share = np.inf if seconds is None else seconds / baseline.seconds
    spent = {" for ".join(task): seconds for task, seconds in simulation.seconds_by_task.items()}
    return Run(share, baseline.seconds, baseline.pq.value, stops, simulation.trace, spent)


def present(runs: dict[str, dict[str, Run]], out: Path) -> None:
    shares = {label: [each.share for each in sets.values()] for label, sets in runs.items()}
    print_table(
        f"Simulated people's time to {NEARLY:.0%} of clicking's PQ, as a share of clicking's time",
        ["", *SETS, "geometric mean"],
        ([label, *row, float(np.prod(row) ** (1 / len(row)))] for label, row in shares.items()),
    )
    stops = [
        (label, name, stop) for label in runs for name in SETS for stop in runs[label][name].stops
    ]
    print_table(
        "The stated PQ when the budget ends",
        ["", "set", "budget", "true", "stated", "audits", "that cover", "half width", "seconds"],
        ([label, name, *_stop_row(stop)] for label, name, stop in stops),
    )
    gaps = [abs(stop.stated.mean - stop.true) for _, _, stop in stops if stop.stated]
    covered = [each for _, _, stop in stops for each in _covered(stop)]
    share, error = mean_and_error(covered)
    print(
        f"Stated against true: {np.mean(gaps):.3f} apart on average, and {max(gaps):.3f} at most."
    )
    print(f"Of {len(covered)} audits, {share:.0%} ± {error:.0%} cover the true PQ.")
    figures = {
        label: {n: _figures(each) for n, each in sets.items()} for label, sets in runs.items()
    }
    save_results(out, "finding-loop", figures, [_panel(name, runs) for name in SETS])


def _covered(stop: Stop) -> list[bool]:
    return [stated.low <= true <= stated.high for true, stated, _ in stop.audits]


def _stop_row(stop: Stop) -> list[object]:
    row: list[object] = [stop.share, stop.true, stop.stated.mean if stop.stated else "none"]
    if not stop.audits:
        return row
    width = np.mean([(stated.high - stated.low) / 2 for _, stated, _ in stop.audits])
    seconds = round(np.mean([seconds for _, _, seconds in stop.audits]))
    return [*row, len(stop.audits), sum(_covered(stop)), width, seconds]


def _figures(made: Run) -> dict[str, Any]:
    return made._asdict() | {"stops": [_stop_row(stop) for stop in made.stops]}


def _panel(name: str, runs: dict[str, dict[str, Run]]) -> Panel:
    series = {}
    for label, sets in runs.items():
        seconds, quality = np.transpose(sets[name].trace)
        series[label] = seconds / sets[name].baseline_seconds, quality / sets[name].baseline_pq
    return Panel(name, "share of clicking's time", "share of clicking's PQ", series)
