import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...common.choices import Method, Strategy, Tool
from ...common.errors import InvalidInput, TooLarge
from .. import options as shared
from ..terminal import INTERRUPTED, counted, progress_bar, say, say_list

if TYPE_CHECKING:
    from ...clients.http import Client
    from ...clients.submission.journal import Journal
    from ...local.inputs import Workload


def submit(
    paths: shared.ImagePaths,
    budget: Annotated[
        str | None,
        typer.Option(help="Human time, such as 10m, 1.5h, 20% or 0. With --to, it is added."),
    ] = None,
    annotations: shared.Annotations = None,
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
    """Upload images and their annotations to a server as one batch, and print the batch's id.

    If it is stopped, the same command goes on from there.
    """
    from ...allocator.model.budgets import parse_budget
    from ...allocator.model.options import BatchOptions
    from ...clients.http import Client, batch_path
    from ...clients.submission.journal import Journal
    from ...clients.submission.requests import bodies
    from ...common.imaging.loading import parse_plane
    from ...local.inputs import to_submit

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

    with Client.from_settings(url, patience_seconds=2) as client:
        # A wrong address, token or id fails here, at once.
        existing = client.get(batch_path(to)) if to else client.get("/v1/batches", limit=1)
    if to:
        _check_fit(existing, is_annotated=bool(annotations))
        kept = {name: existing[name] for name in ("strategy", "prices", "hourly_rate")}
        options = BatchOptions(**kept)
    allowance = parse_budget(budget or "0", options.hourly_rate)
    workload = to_submit(paths, annotations, parse_plane(plane), is_addition=bool(to))
    _check_size(workload)

    with Client.from_settings(url) as client:
        places = [os.path.abspath(path) for path in (*paths, annotations) if path]  # noqa: PTH100
        journal = Journal(_journals(), [client.url, places, plane, to])
        try:
            had = _upload(client, journal, workload, plane, to)
            sent = [image for image in workload.images if image.id]
            seconds = options.budget_ms(allowance, sum(len(each.items) for each in sent)) / 1000
            held = existing["counts"]["items"] if to else 0
            requests = bodies(workload, is_annotated=bool(annotations), first_position=held)
            if sent:
                terms = chosen | {"budget": {"seconds": seconds}, "start": False}
                batch = to or _create(client, journal, next(requests) | terms)
                for body in requests:
                    client.post(f"{batch_path(batch)}/images", body)
                if to and seconds:
                    key = journal.key(["top-up", seconds])
                    client.post(f"{batch_path(batch)}/budget", {"seconds": seconds}, key=key)
                if start and not to:  # only now, or the first images would get all of the budget
                    client.post(f"{batch_path(batch)}/start")
        except KeyboardInterrupt:
            say("Stopped. The same command goes on from here.", err=True)
            raise typer.Exit(INTERRUPTED) from None

    has_failures = _say_failures(workload, is_annotated=bool(annotations))
    if sent:
        count = counted(len(sent), "image") + (f", of which the batch had {had:,}" if had else "")
        say(f"Submitted {count}: {client.url}/batches/{batch}", err=True)
        say(batch)
    journal.end()
    if has_failures:
        raise typer.Exit(1)


def _journals() -> Path:
    return Path(typer.get_app_dir("maskwright")) / "submissions"


def _check_fit(batch: dict[str, Any], *, is_annotated: bool) -> None:
    if batch["state"] == "cancelled":
        raise InvalidInput("That batch has been cancelled.")
    if is_annotated != (batch["objects"] == "all"):
        raise InvalidInput(
            "That batch has one object an image, and takes no --annotations."
            if is_annotated
            else "That batch's objects come from annotations. Give --annotations."
        )


def _check_size(workload: "Workload") -> None:
    from ...common.limits import MAX_BATCH_ITEMS

    items = sum(len(image.rows()) for image in workload.images)
    if max(items, len(workload.images)) > MAX_BATCH_ITEMS:
        raise TooLarge(f"A batch holds at most {MAX_BATCH_ITEMS:,} items. Submit them in parts.")


def _upload(
    client: "Client", journal: "Journal", workload: "Workload", plane: str | None, to: str | None
) -> int:
    from ...clients.submission.uploads import Uploads

    skipped, unlisted = [path.name for path in workload.skipped], workload.unlisted
    say_list(f"Skipped {counted(len(skipped), 'file')} (not images):", skipped, err=True)
    heading = f"Skipped {counted(len(unlisted), 'image')} (not in the annotations):"
    say_list(heading, unlisted, err=True)
    unpaired = [path.name for path in workload.unpaired]
    say_list(f"No image fits {counted(len(unpaired), 'mask')}:", unpaired, err=True)
    images = [image for image in workload.images if image.status == "ok"]
    with progress_bar("Uploading", len(images)) as step:
        return Uploads(client, journal, plane, to).send(images, step)


def _create(client: "Client", journal: "Journal", body: dict[str, Any]) -> str:
    from ...clients.http import Refused

    try:
        return str(client.post("/v1/batches", body, key=journal.key(body))["id"])
    except Refused as refusal:
        if refusal.code not in ("deleted", "batch_deleted"):  # what an earlier run had begun
            raise
    return str(client.post("/v1/batches", body, key=journal.key(body, renew=True))["id"])


def _say_failures(workload: "Workload", *, is_annotated: bool) -> bool:
    failures = workload.failures()
    if is_annotated:
        say_list(f"{len(failures):,} failed, and will be listed so:", failures, err=True)
    for failure in () if is_annotated else failures:
        say(f"Left out {failure}", err=True)
    return bool(failures)
