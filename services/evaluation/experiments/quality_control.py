"""Whether the right people are believed, and whether the stated quality is the true one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from ...allocator.model.options import NO_CONTROL, BatchOptions
from ...common.choices import ACCEPTABLE
from ...common.messages.segmentation import MaskRequest
from ...common.progress import progress
from ..report import mean_and_error, print_table, save_results
from ..simulation.batch import SimulatedImage, Simulation, Workforce
from ..simulation.people import CrowdRecord, Habit, Unhelpful
from .allocation import CROWD_SECONDS, CROWD_SIZE, crowd, experts

UNHELPFUL: tuple[Unhelpful, ...] = ("careless", *get_args(Habit))
_WORSE = 0.05


class Run(NamedTuple):
    """One batch, at ten seconds an image."""

    true: float
    stated: float
    unhelpful_barred: int
    careful_barred: int
    careful: int
    right: int  # answers that changed a mask to an acceptable one, whoever gave them
    right_set_aside: int  # of those, set aside or outvoted, for a mask that is worse


def run_batch(images: Sequence[SimulatedImage], workforce: Workforce, options: BatchOptions) -> Run:
    simulation = Simulation(images, options, workforce.afresh())
    result = simulation.run(CROWD_SECONDS * len(images))
    careful = {w for w, p in workforce.people.items() if p.skill != "careless" and not p.habit}
    barred, right, set_aside = set(result.report.barred), 0, 0
    for image, item, final in zip(images, result.items, result.scores, strict=True):
        given = {v.first_task: (n, v) for n, v in enumerate(item.versions) if v.judged is None}
        for first_task, (number, version) in given.items():
            if first_task is None or version.mask == item.before(version).mask:
                continue
            if (score := image.score(simulation.masks.get(version.mask))) >= ACCEPTABLE:
                is_opposed = any(t.vote == "against" for t in item.tasks if t.about == number)
                is_dropped = item.tasks[first_task].set_aside or is_opposed
                right, set_aside = right + 1, set_aside + (is_dropped and final < score - _WORSE)
    assert result.report.quality
    stated, wrongly = result.report.quality.mean, len(barred & careful)
    return Run(
        result.quality, stated, len(barred) - wrongly, wrongly, len(careful), right, set_aside
    )


class Comparison(NamedTuple):
    """Runs of the same crowds, on the same budget."""

    careful: list[Run]  # with nobody unhelpful, and no control
    uncontrolled: list[Run]
    controlled: list[Run]

    def recovered(self) -> tuple[float, float]:
        """The share of the mean loss that control wins back, and its standard error."""
        careful, uncontrolled, controlled = (np.array([run.true for run in runs]) for runs in self)
        loss = (careful - uncontrolled).mean()
        share = (controlled - uncontrolled).mean() / loss
        residue = controlled - uncontrolled - share * (careful - uncontrolled)
        return float(share), mean_and_error(residue)[1] / abs(float(loss))


def compare(
    images: Sequence[SimulatedImage],
    record: CrowdRecord,
    crowds: int,
    size: int = CROWD_SIZE,
    seed: int = 0,
) -> dict[Unhelpful | None, Comparison]:
    """For crowds with nobody unhelpful, and with a fifth of each unhelpful kind."""

    def runs(kind: Unhelpful | None, *, controlled: bool) -> list[Run]:
        control = None if controlled else NO_CONTROL
        return [
            run_batch(
                images, crowd(record, n, kind, size, seed), BatchOptions(control=control, seed=n)
            )
            for n in progress(range(crowds), f"Crowds with {kind or 'nobody unhelpful'}")
        ]

    careful = runs(None, controlled=False)
    return {
        kind: Comparison(
            careful, runs(kind, controlled=False) if kind else careful, runs(kind, controlled=True)
        )
        for kind in (None, *UNHELPFUL)
    }


def report_control(name: str, found: Mapping[Unhelpful | None, Comparison], out: Path) -> None:
    rows = []
    for kind, comparison in found.items():
        runs = comparison.controlled
        total, workers = Run(*np.sum(runs, axis=0)), len(runs) * CROWD_SIZE
        rows.append(
            (
                kind or "nobody",
                float(np.mean([run.true for run in comparison.uncontrolled])),
                total.true / len(runs),
                "{:.0%} ({:.0%})".format(*comparison.recovered()) if kind else "",
                total.stated / len(runs),
                max(abs(run.stated - run.true) for run in runs),
                f"{total.unhelpful_barred:.0f} of {workers - total.careful:.0f}",
                f"{total.careful_barred:.0f} of {total.careful:.0f}",
                f"{total.right_set_aside:.0f} of {total.right:.0f}",
            )
        )
    header: tuple[str, ...] = (
        "unhelpful",
        "no control",
        "default",
        "loss recovered (s.e.)",
        "stated",
        "worst gap",
    )
    header += ("unhelpful barred", "careful barred", "right answers set aside")
    print_table(
        f"{name}: {len(runs)} crowds of {CROWD_SIZE}, {CROWD_SECONDS} s an image", header, rows
    )
    save_results(
        out, f"allocation-control-{name.replace(' ', '-')}", {str(k): v for k, v in found.items()}
    )


def report_stated(
    batches: Mapping[str, Sequence[SimulatedImage]],
    record: CrowdRecord,
    crowds: int,
    seed: int,
    out: Path,
) -> None:
    rows: dict[str, list[float]] = {}
    covered: dict[str, list[bool]] = {}
    for name, images in batches.items():
        bests = [image.run(MaskRequest()).best for image in progress(images, name)]
        scores = [image.score(best.mask) for image, best in zip(images, bests, strict=True)]
        covered[name] = [b.low <= score <= b.high for b, score in zip(bests, scores, strict=True)]
        rows[name] = np.mean(
            [(s, b.quality, c) for s, b, c in zip(scores, bests, covered[name], strict=True)], 0
        ).tolist()
        for workforces in (
            [experts()] * crowds,
            [crowd(record, n, seed=seed) for n in range(crowds)],
        ):
            runs = [
                run_batch(images, each, BatchOptions(seed=n)) for n, each in enumerate(workforces)
            ]
            rows[name] += np.mean(runs, axis=0)[:2].tolist()
    header: tuple[str, ...] = ("set", "no people: true", "stated", "90% interval covers")
    header += ("expert: true", "stated", "crowd: true", "stated")
    pooled = np.concatenate(list(covered.values())).mean()
    title = f"Each set left out of training, {CROWD_SECONDS} s an image, mean of {crowds} batches"
    print_table(
        title, header, [*((name, *row) for name, row in rows.items()), ("pooled", "", "", pooled)]
    )
    save_results(out, "allocation-stated", rows)
