from typing import TYPE_CHECKING, Annotated

import typer

from ...common.choices import Method, Strategy, Tool
from ...common.errors import InvalidInput
from .. import options as shared
from ..terminal import counted, progress_bar, resumable, say, say_list, say_skipped
from . import wanted

if TYPE_CHECKING:
    from ...local.inputs import Workload


def submit(
    paths: shared.ImagePaths,
    budget: Annotated[
        str | None,
        typer.Option(help="Human time, such as 10m, 1.5h, 20% or 0. With --to, it is added."),
    ] = None,
    annotations: shared.Annotations = None,
    examples: wanted.Examples = None,
    classes: wanted.Classes = None,
    detector: wanted.Detector = None,
    finder: wanted.SavedFinder = None,
    objects: wanted.ObjectsChoice = None,
    to: Annotated[
        str | None, typer.Option(metavar="BATCH", help="Add what this batch lacks to it.")
    ] = None,
    strategy: Annotated[
        Strategy | None, typer.Option(help="How the time is spent.  [default: adaptive]")
    ] = None,
    target_quality: Annotated[
        float | None, typer.Option(help="Stop spending at this mean quality, such as 0.9.")
    ] = None,
    method: Annotated[Method | None, typer.Option(help="[default: the strategy's]")] = None,
    tool: Annotated[Tool | None, typer.Option(help="[default: the strategy's]")] = None,
    category: Annotated[
        str | None, typer.Option(help="For objects that have none.  [default: object]")
    ] = None,
    instruction: Annotated[str | None, typer.Option(help="Shown to people only.")] = None,
    start: Annotated[bool, typer.Option(help="--no-start only plans; nobody is paid.")] = True,
    plane: shared.PlaneChoice = None,
    workforce_quality: shared.WorkforceQuality = None,
    hourly_rate: shared.HourlyRate = None,
    url: shared.ServerUrl = None,
) -> None:
    """Upload images to a server as one batch, say what is wanted, and print the batch's id.

    With only --objects all, or with --detector none, people label the first images. If it is
    stopped, the same command goes on from there.
    """
    from ...clients.client import Client
    from ...clients.submission.submission import Submission
    from ...local.inputs import Wish

    options = shared.batch_options(
        strategy=strategy,
        target_quality=target_quality,
        method=method,
        tool=tool,
        category=category,
        instruction=instruction,
        workforce_quality=workforce_quality,
        hourly_rate=hourly_rate,
    )
    chosen = options.model_dump(mode="json", exclude_unset=True)
    if to and (chosen or not start):
        option = next(iter(chosen), "no_start").replace("_", "-")
        raise InvalidInput(f"--{option} is for a new batch. With --to, the batch's own holds.")
    if budget is None and not to:
        raise InvalidInput("A new batch needs a --budget, such as 10m, 20% or 0.")
    wish = Wish(annotations, examples, wanted.names_in(classes), detector, finder, objects)

    with Client(url) as client:
        submission = Submission(client, paths, budget or "0", chosen, wish, plane=plane, to=to)
        say_skipped(submission.workload, err=True)
        with resumable():
            with progress_bar("Uploading", len(submission.files)) as step:
                had = submission.upload(step)
            batch = submission.finish(start=start)

    has_failures = _say_failures(submission.workload, is_annotated=bool(annotations or examples))
    if batch:
        count = counted(len(submission.sent), "image")
        count += f", of which the batch had {had:,}" if had else ""
        say(f"Submitted {count}: {client.url}/batches/{batch}", err=True)
        say(batch)
    if has_failures:
        raise typer.Exit(1)


def _say_failures(workload: "Workload", *, is_annotated: bool) -> bool:
    failures = workload.failures()
    if is_annotated:
        say_list(f"{len(failures):,} failed, and will be listed so:", failures, err=True)
    for failure in () if is_annotated else failures:
        say(f"Left out {failure}", err=True)
    return bool(failures)
