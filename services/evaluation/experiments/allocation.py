"""What a budget buys from simulated people, and how far an audit holds."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...allocator.model.options import BatchOptions
from ...allocator.quality_control.audit import estimate
from ...common.messages.segmentation import MaskRequest
from ...common.progress import progress
from ..report import Panel, print_table, save_results
from ..simulation.batch import SimulatedImage, Simulation, Workforce
from ..simulation.images import SampleImage
from ..simulation.people import EXPERT, CrowdRecord, Unhelpful

TARGET = 0.9
CROWD_SECONDS = 10
CROWD_QUALITY = 0.81
CROWD_SIZE = 25
UNHELPFUL_SHARE = 0.2
AUDITS = 1000
ADAPTIVE_BUDGETS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 15, 20)  # seconds an image
PAPER_BUDGETS = range(0, 55, 2)


class Curve(NamedTuple):
    seconds: list[float]  # spent on the average image
    quality: list[float]

    def seconds_to(self, target: float) -> float | None:
        """Read between the two runs on either side of the target."""
        reached = next((n for n, quality in enumerate(self.quality) if quality >= target), None)
        if reached is None:
            return None
        around = slice(max(reached - 1, 0), reached + 1)
        return float(np.interp(target, self.quality[around], self.seconds[around]))

    def quality_at(self, seconds: float) -> float:
        return float(np.interp(seconds, self.seconds, self.quality))


class Coverage(NamedTuple):
    truth: float
    predicted: float
    covered: float
    half_width: float


def experts() -> Workforce:
    return Workforce({"expert": EXPERT})


def crowd(
    record: CrowdRecord,
    number: int,
    unhelpful: Unhelpful | None = None,
    size: int = CROWD_SIZE,
    seed: int = 0,
) -> Workforce:
    """Crowds of one `seed` slip alike on an image, so they share the machine's work on it."""
    rng = np.random.default_rng([seed, number])
    people = [record.crowd_worker(rng) for _ in range(size)]
    if unhelpful:
        for place in rng.permutation(size)[: round(UNHELPFUL_SHARE * size)]:
            people[place] = record.unhelpful_worker(unhelpful, people[place])
    return Workforce({f"worker-{n}": person for n, person in enumerate(people)}, seed)


def budget_curve(
    images: Sequence[SimulatedImage],
    options: BatchOptions,
    workforce: Workforce,
    budgets: Sequence[int],
) -> Curve:
    """A batch for each budget. The paper's order never changes, so there top-ups do the same."""
    curve, simulation = Curve([], []), Simulation(images, options, workforce.afresh())
    for seconds in progress(budgets, f"Simulating {options.strategy}"):
        if options.strategy == "adaptive":
            simulation = Simulation(images, options, workforce.afresh())
        result = simulation.run(seconds * len(images) - simulation.budget_ms / 1000)
        curve.seconds.append(result.seconds / len(images))
        curve.quality.append(result.quality)
    return curve


def audit_coverage(images: Sequence[SimulatedImage], size: int, seed: int) -> Coverage:
    """Audit the computer's own masks many times. An expert's drawing is the reference."""
    chosen = [image.run(MaskRequest()).best for image in images]
    predicted = np.array([best.quality for best in chosen])
    actual = np.array([image.score(best.mask) for image, best in zip(images, chosen, strict=True)])
    rng, ends = np.random.default_rng(seed), []
    for _ in range(AUDITS):
        sample, rest = np.split(rng.permutation(len(images)), [min(size, len(images) // 2)])
        interval = estimate(predicted[sample], actual[sample], predicted[rest])
        ends.append((actual[sample].sum() + len(rest) * np.array(interval[1:])) / len(images))
    low, high = np.transpose(ends)
    covered = np.mean((low <= actual.mean()) & (actual.mean() <= high))
    return Coverage(actual.mean(), predicted.mean(), float(covered), np.mean(high - low) / 2)


def report_budgets(
    images: Sequence[SimulatedImage],
    paper: Sequence[SimulatedImage],
    record: CrowdRecord,
    seed: int,
    out: Path,
) -> None:
    curves: dict[str, dict[str, Curve]] = {"expert": {}, "crowd": {}}
    for people, workforce, quality in (
        ("expert", experts(), 1),
        ("crowd", crowd(record, 0, seed=seed), CROWD_QUALITY),
    ):
        for name, options in _systems(quality):
            if options.strategy == "adaptive":
                curves[people][name] = budget_curve(images, options, workforce, ADAPTIVE_BUDGETS)
            elif paper:
                curves[people][name] = budget_curve(paper, options, workforce, PAPER_BUDGETS)
    print_table(
        f"Mean Jaccard index on {len(images)} images, by grouped folds",
        ("system", "no people", f"expert s to {TARGET}", "expert at 10 s", "crowd at 10 s"),
        [
            (
                name,
                curve.quality[0],
                "never" if (seconds := curve.seconds_to(TARGET)) is None else f"{seconds:.1f}",
                curve.quality_at(CROWD_SECONDS),
                curves["crowd"][name].quality_at(CROWD_SECONDS),
            )
            for name, curve in curves["expert"].items()
        ],
    )
    panels = [
        Panel(f"Simulated {people}", "seconds an image", "mean Jaccard index", series)
        for people, series in curves.items()
    ]
    save_results(out, "allocation-budgets", curves, panels)


def report_audits(images: Sequence[SampleImage], seed: int, out: Path) -> None:
    size = BatchOptions().audit_size
    found = {
        name: audit_coverage([image for image in images if image.sample.set == name], size, seed)
        for name in progress(sorted({image.sample.set for image in images}), "Auditing")
    }
    print_table(
        f"{AUDITS} expert audits of {size} images, on each set left out of training",
        ("set", "true mean", "predicted", "90% interval covers", "half-width"),
        [(name, *coverage) for name, coverage in found.items()],
    )
    save_results(out, "allocation-audits", found)


def _systems(workforce_quality: float) -> Iterator[tuple[str, BatchOptions]]:
    yield "adaptive", BatchOptions()
    yield "adaptive, workforce_quality set", BatchOptions(workforce_quality=workforce_quality)
    yield "coarse, GrabCut", BatchOptions(strategy="coarse", tool="grabcut")
    yield "fine, GrabCut", BatchOptions(strategy="fine", tool="grabcut")
