"""What `segment` and `score` do once they know their work."""

from pathlib import Path
from typing import Literal

import typer

from ...allocator.model.budgets import Budget
from ...allocator.model.options import BatchOptions
from ...common.formats.output_folder import open_output_folder
from ...common.settings import Settings
from ...local.folder_runs import FolderRun
from ...local.inputs import Workload
from ...local.ratings import Recipe
from ..terminal import counted, progress_bar, say, say_list


def run_folder(
    command: Literal["segment", "score"],
    workload: Workload,
    recipe: Recipe,
    out: Path,
    budget: Budget | None,
    options: BatchOptions,
    jobs: int | None,
) -> None:
    is_scoring = command == "score"
    with open_output_folder(out, command) as folder:
        run = FolderRun(folder, workload, recipe)
        try:
            with progress_bar(
                "Scoring" if is_scoring else "Segmenting", len(workload.images)
            ) as step:
                run.work(jobs or Settings().images_at_once, step)
        except KeyboardInterrupt:
            say("Stopped. The same command goes on from here.", err=True)
            raise typer.Exit(130) from None
        forecast = run.summarise(budget, options, is_scoring)

    rows = run.rows
    qualities = [row.prediction.quality for row in rows if row.prediction]
    if qualities:
        resumed = sum(row.is_resumed for row in rows)
        kept = f" ({resumed:,} kept from an earlier run)" if resumed else ""
        mean = sum(qualities) / len(qualities)
        say(f"{counted(len(qualities), 'mask')}{kept}, of mean predicted quality {mean:.2f}.")
    if qualities and budget:
        tasks = counted(sum(task is not None for task in forecast.tasks), "task")
        say(
            f"{tasks} suggested. Expected quality with the budget: {forecast.expected_quality:.2f}."
        )
    skipped, unpaired = workload.skipped, workload.unpaired
    say_list(f"Skipped {counted(len(skipped), 'file')} (not images):", [p.name for p in skipped])
    say_list(f"No image fits {counted(len(unpaired), 'mask')}:", [p.name for p in unpaired])
    say_list("Left as you edited them, with the computer's masks under new names:", run.kept_edits)
    failures = [f"{row.item.name}: {row.item.error}" for row in rows if not row.prediction]
    say_list(f"{len(failures):,} failed:", failures, err=True)
    say(f"Open {out / 'report.html'}")
    if failures:
        raise typer.Exit(1)
