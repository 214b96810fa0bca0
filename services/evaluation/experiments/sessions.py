"""The session experiments: our lexicons, hard devices, and the binary-input paper's figures."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ...common.errors import InvalidInput
from ...common.formats.labelled import Sample
from ..report import Panel, mean_and_error, print_table, save_results
from ..simulation.session_runs import CHECKPOINTS, Condition, Run, SessionMethod, play_all
from ..simulation.session_users import STUCK_ON_YES, Device

Runs = dict[Condition, list[Run]]

OURS: tuple[SessionMethod, ...] = ("objects", "geometry")
BASELINES: tuple[SessionMethod, ...] = ("ellipse-low", "ellipse-high", "n-questions")
PAPER_ERRORS = (0.0, 0.05, 0.1)
AREA_EDGES = (0.001, 0.005, 0.02, 0.15)  # shares of the image
WRONG_OBJECT = 0.5  # an F1 score
COMMON_CLASSES = 12  # the table's rows; the JSON has every class


def lexicon_conditions(count: int) -> list[Condition]:
    return [
        Condition(method, Device(errors, errors), count)
        for errors in (0.0, 0.1, 0.2)
        for method in OURS + BASELINES
    ]


def device_conditions(count: int) -> list[Condition]:
    return [
        Condition("objects", Device(), count, rate_given=False),
        Condition("objects", Device(0.1, 0.1, imprecise=True), count, rate_given=False),
        Condition("objects", Device(0.05, 0.25), count, answers=60),
        Condition("objects", Device(0.2, 0.2), count, answers=100),
        Condition("objects", Device(0.3, 0.3), count, answers=100),
    ]


def confirmation_conditions(count: int) -> list[Condition]:
    finishing = Condition("objects", Device(), count, answers=60, auto_finish=True)
    stuck = replace(finishing, device=STUCK_ON_YES, objects=(count + 4) // 5, rate_given=False)
    return [
        finishing,
        replace(finishing, device=Device(0.1, 0.1)),
        replace(finishing, device=Device(0.1, 0.1, imprecise=True), rate_given=False),
        stuck,
        replace(finishing, boxed=True),
        replace(finishing, boxed=True, device=Device(0.1, 0.1)),
    ]


def paper_conditions(count: int) -> list[Condition]:
    return [
        Condition(method, Device(errors, errors), count)
        for errors in PAPER_ERRORS
        for method in BASELINES
    ]


def report_sessions(samples: Sequence[Sample], part: str, out: Path, only: str = "") -> None:
    """Play the conditions of `part` whose labels begin with `only`."""
    count, half = len(samples), (len(samples) + 1) // 2
    reports = [
        ("lexicons", lexicon_conditions(count), _report_lexicons),
        ("devices", device_conditions(half), _report_devices),
        ("finishing", confirmation_conditions(half), _report_confirmations),
        ("paper", paper_conditions(count), _report_paper),
    ]
    chosen = [
        (kept, show)
        for name, conditions, show in reports
        if part in (name, "all") and (kept := [c for c in conditions if c.label.startswith(only)])
    ]
    if not chosen:
        raise InvalidInput(f"No row's name begins with {only!r}. One is 'objects, 20% errors'.")
    runs = play_all(samples, [condition for conditions, _ in chosen for condition in conditions])
    panels = [
        panel
        for conditions, show in chosen
        for panel in show({condition: runs[condition] for condition in conditions})
    ]
    results = [
        {"condition": asdict(condition), "runs": [asdict(run) for run in played]}
        for condition, played in runs.items()
    ]
    save_results(out, "sessions" if part == "all" else f"sessions-{part}", results, panels)


def _report_lexicons(runs: Runs) -> list[Panel]:
    _print_curves("Mean F1 ± standard error, after so many answers", runs, (5, 10, 15, 20, 30))
    if clean := {c: played for c, played in runs.items() if c.device == Device()}:
        _print_by_area("Mean F1 after 30 answers, by the object's share of the image", clean)
    return _curves_by_errors("Lexicons", runs)


def _report_devices(runs: Runs) -> list[Panel]:
    _print_curves("Hard cases: mean F1 ± standard error", runs, (10, 20, 30, 60, 100))
    return [_curves("Hard cases", runs)]


def _report_confirmations(runs: Runs) -> list[Panel]:
    rows = []
    for condition, played in runs.items():
        confirmed = [run for run in played if run.confirmed_after]
        scores = [run.f1[condition.answers] for run in confirmed]
        share = _mean([run.confirmed_after is not None for run in played])
        wrong = f"{sum(score < WRONG_OBJECT for score in scores)} of {len(scores)}"
        answers = _mean([run.confirmed_after or 0 for run in confirmed], digits=1)
        # A session that was never confirmed counts with all its answers, and its last estimate.
        taken = [run.confirmed_after or condition.answers for run in played]
        overall = (
            _mean(taken, digits=1),
            f"{np.median(taken):g}",
            _mean([run.f1[condition.answers] for run in played]),
        )
        rows.append([condition.label, len(played), share, wrong, answers, _mean(scores), *overall])
    header = ["", "n", "confirmed", "wrong object", "answers", "F1", "all: answers", "median", "F1"]
    print_table("Confirmation within 60 answers", header, rows)
    return []


def _report_paper(runs: Runs) -> list[Panel]:
    _print_curves("The paper's Figure 9: mean F1 ± standard error", runs, (5, 10, 15, 20, 25, 30))
    _print_by_area("The paper's Figure 10: mean F1 after 30 answers, by share of the image", runs)
    categories = [run.category for run in next(iter(runs.values()))]
    common = sorted(set(categories), key=lambda name: (-categories.count(name), name))
    title = "Mean F1 after 30 answers, in the commonest classes"
    _print_groups(title, runs, common[:COMMON_CLASSES], lambda run: run.category)
    return [*_curves_by_errors("Figure 9", runs), _area_panel(runs)]


def _print_curves(title: str, runs: Runs, counts: Sequence[int]) -> None:
    rows = [
        [condition.label, len(played)]
        + [_mean([run.f1[n] for run in played if n <= condition.answers]) for n in counts]
        for condition, played in runs.items()
    ]
    print_table(title, ["", "n", *map(str, counts)], rows)


def _print_by_area(title: str, runs: Runs) -> None:
    names = [f"under {edge:.1%}" for edge in AREA_EDGES] + ["larger"]
    _print_groups(title, runs, names, lambda run: names[_area_band(run)])


def _print_groups(
    title: str, runs: Runs, groups: Sequence[str], group_of: Callable[[Run], str]
) -> None:
    def cells(played: list[Run], summarise: Callable[[list[float]], object]) -> list[object]:
        return [summarise([run.f1[30] for run in played if group_of(run) == g]) for g in groups]

    rows = [["n", *cells(next(iter(runs.values())), len)]]
    rows += [[c.label, *cells(played, lambda f1: _mean(f1, 2))] for c, played in runs.items()]
    print_table(title, ["", *groups], rows)


def _curves_by_errors(title: str, runs: Runs) -> list[Panel]:
    devices = dict.fromkeys(condition.device for condition in runs)
    return [_curves(title, {c: runs[c] for c in runs if c.device == each}) for each in devices]


def _curves(title: str, runs: Runs) -> Panel:
    series = {}
    for condition, played in runs.items():
        counts = [count for count in CHECKPOINTS if count <= condition.answers]
        series[condition.label] = counts, [np.mean([run.f1[n] for run in played]) for n in counts]
    return Panel(title, "answers", "mean F1", series)


def _area_panel(runs: Runs) -> Panel:
    series = {}
    for condition, played in runs.items():
        bands = [
            [run for run in played if _area_band(run) == b] for b in range(len(AREA_EDGES) + 1)
        ]
        points = [np.mean([(run.area, run.f1[30]) for run in band], 0) for band in bands if band]
        series[condition.label] = [area for area, _ in points], [f1 for _, f1 in points]
    return Panel("Figure 10", "share of the image", "mean F1 after 30", series, log_x=True)


def _area_band(run: Run) -> int:
    return int(np.searchsorted(AREA_EDGES, run.area, side="right"))


def _mean(values: Sequence[float], digits: int = 3) -> str:
    if not values:
        return ""
    mean, error = mean_and_error(values)
    return f"{mean:.{digits}f} ± {error:.{digits}f}"
