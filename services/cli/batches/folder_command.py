"""What `segment` and `score` do once they know their work."""

import atexit
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import typer

from ...allocator.model.budgets import Budget
from ...allocator.model.options import BatchOptions
from ...allocator.planning.forecast import Forecast
from ...common.formats.datasets.splits import SIDES, Shares, parse_split
from ...common.formats.datasets.writing import Losses
from ...common.formats.exports import prepared
from ...common.formats.output_folder import open_output_folder
from ...common.messages.segmentation import MANY_OBJECTS
from ...common.settings import Settings
from ...local import summaries
from ...local.folder_runs import FolderRun, Rated
from ...local.inputs import Workload
from ...local.ratings import Recipe
from ..terminal import INTERRUPTED, counted, progress_bar, resumable, say, say_list, say_skipped

if TYPE_CHECKING:
    from .one_object_command import OneObjectCommand
    from .search_command import SearchCommand


@dataclass(frozen=True)
class Output:
    folder: Path
    formats: Sequence[str]  # besides those that are always written
    split: Shares | None

    @classmethod
    def of(cls, folder: Path, formats: Sequence[str] | None, split: str | None) -> Self:
        shares = None if split is None else parse_split(split)
        return cls(folder, list(dict.fromkeys(map(str, formats or ()))), shares)


def run_folder(
    command: Literal["segment", "score"],
    workload: Workload,
    recipe: Recipe,
    output: Output,
    budget: Budget | None,
    options: BatchOptions,
    jobs: int | None,
    search: "SearchCommand | None" = None,
    one: "OneObjectCommand | None" = None,
) -> None:
    is_scoring, threads = command == "score", jobs or Settings().images_at_once
    with open_output_folder(output.folder, command) as folder, resumable():
        summaries.check_free(folder, output.formats, is_search=bool(search))
        workload.images = list(prepared(workload.images, output.split))
        doing = "Scoring" if is_scoring else "Segmenting"
        taught = search or one
        stages = taught.runs(folder) if taught else [(doing, FolderRun(folder, workload, recipe))]
        runs, rated = list[FolderRun](), list[Rated]()
        try:
            for doing, run in stages:
                runs.append(run)
                with progress_bar(doing, run.item_count) as step:
                    rated += run.work(threads, step)
            if search:
                summaries.write_images(folder, workload)
                summaries.discard_other_masks(folder, rated)
            expected = summaries.conclude(rated, budget, options)
            summaries.write_tables(folder, workload, worst_first=is_scoring)
            lost = summaries.write_exports(folder, workload, output.formats)
            summaries.write_page(
                folder, workload, rated, expected, budget, options, is_scoring, threads
            )
        finally:
            if runs and runs[-1].is_busy:
                atexit.register(_leave_at_once, runs[-1])

    if search:
        search.say_findings(output.folder, rated)
    else:
        _say_quality([each for each in rated if each.item.quality_basis != "example"])
    if budget and rated:
        _say_tasks(expected)
    sides = Counter(image.split for image in workload.images if image.overall_status == "ok")
    if shown := [s for n, s in enumerate(SIDES) if sides[s] or n < len(output.split or ())]:
        say(f"Images by side: {', '.join(f'{sides[side]:,} {side}' for side in shown)}.")
    _say_exports(lost)
    say_skipped(workload)
    edits = [path for run in runs for path in run.kept_edits]
    say_list("Left as you edited them, with the computer's masks under new names:", edits)
    failures = workload.failures()
    say_list(f"{len(failures):,} failed:", failures, err=True)
    say(f"Open {output.folder / 'report.html'}")
    if failures:
        raise typer.Exit(1)


def _leave_at_once(run: FolderRun) -> None:
    """Python cannot shut down cleanly around a thread that is inside a model. All is on disk."""
    if run.is_busy:
        os._exit(INTERRUPTED if run.is_interrupted else 1)


def _say_quality(rated: list[Rated]) -> None:
    if not rated:
        return
    resumed = sum(each.is_resumed for each in rated)
    kept = f" ({resumed:,} kept from an earlier run)" if resumed else ""
    mean = sum(each.finding.quality for each in rated) / len(rated)
    say(f"{counted(len(rated), 'mask')}{kept}, of mean predicted quality {mean:.2f}.")
    say("That is the computer's own estimate, not yet checked by anyone.")
    if problems := sum(bool(each.finding.problem) for each in rated):
        say(f"{counted(problems, 'mask')} with a problem, which results.csv names.")
    if many := sum(each.finding.problem == MANY_OBJECTS for each in rated):
        say(
            f"Many objects, and only one mask: {counted(many, 'image')}. To find them all, use "
            "--objects all with --examples or --classes."
        )


def _say_tasks(expected: Forecast) -> None:
    tasks = counted(sum(task is not None for task in expected.tasks), "task")
    say(f"{tasks} suggested. Expected quality with the budget: {expected.expected_quality:.2f}.")


def _say_exports(lost: dict[str, Losses]) -> None:
    for name, losses in lost.items():
        if losses.left_out:
            say(f"{name}: left out {counted(losses.left_out, 'unfinished image')}, listed apart.")
        if losses.inexact:
            loss = losses.polygon_loss()
            say(
                f"{name}: {losses.inexact:,} of {counted(losses.polygons, 'mask')} changed as "
                f"polygons. The Jaccard index lost is {loss['mean']:.4f} on average, and "
                f"{loss['worst']:.4f} at worst."
            )
        elif losses.polygons:
            say(f"{name}: the polygons lose nothing.")
