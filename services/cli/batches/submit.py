from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...common.choices import Method, Strategy, Tool
from ...common.errors import InvalidInput, TooLarge
from .. import options as shared
from ..terminal import counted, progress_bar, say, say_list

if TYPE_CHECKING:
    from ...clients.http import Client

UPLOADS_AT_ONCE = 4
_FAULTS_OF_THE_FILE = (400, 413, 415, 422)


def submit(
    paths: shared.ImagePaths,
    budget: Annotated[str, typer.Option(help="Human time, such as 10m, 1.5h, 20% or 0.")],
    strategy: Annotated[Strategy, typer.Option(help="How the time is spent.")] = "adaptive",
    target_quality: Annotated[
        float | None, typer.Option(help="Stop spending at this mean quality, such as 0.9.")
    ] = None,
    method: Annotated[Method | None, typer.Option(help="[default: the strategy's]")] = None,
    tool: Annotated[Tool | None, typer.Option(help="[default: the strategy's]")] = None,
    category: shared.Category = "object",
    instruction: Annotated[str, typer.Option(help="Shown to people only.")] = "",
    start: Annotated[bool, typer.Option(help="--no-start only plans; nobody is paid.")] = True,
    plane: shared.PlaneChoice = None,
    workforce_quality: shared.WorkforceQuality = None,
    hourly_rate: shared.HourlyRate = None,
    url: shared.ServerUrl = None,
) -> None:
    """Upload images to a server as one batch, and print the batch's id."""
    from ...allocator.model.budgets import parse_budget
    from ...clients.http import Client
    from ...common.imaging.loading import parse_plane
    from ...common.limits import MAX_BATCH_IMAGES
    from ...local.inputs import find_images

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
    allowance = parse_budget(budget, hourly_rate)
    parse_plane(plane)
    listing = find_images(paths)
    if len(listing.images) > MAX_BATCH_IMAGES:
        raise TooLarge(f"A batch holds at most {MAX_BATCH_IMAGES:,} images. Submit them in parts.")
    skipped = [path.name for path in listing.skipped]
    say_list(f"Skipped {counted(len(skipped), 'file')} (not images):", skipped, err=True)

    with Client.from_settings(url, patience_seconds=2) as client:
        client.get("/v1/batches", limit=1)  # a wrong address or token fails here, at once
    with Client.from_settings(url) as client:
        ids, failures = _upload_all(client, listing.images, plane)
        for failure in failures:
            say(f"Left out {failure}", err=True)
        if ids:
            request = options.model_dump(mode="json", exclude_unset=True)
            request |= {"images": ids, "budget": allowance.model_dump(exclude_none=True)}
            batch = client.post("/v1/batches", request | {"start": start})["id"]
            say(f"Submitted {counted(len(ids), 'image')}: {client.url}/batches/{batch}", err=True)
            say(batch)
    if failures:
        raise typer.Exit(1)


def _upload_all(
    client: "Client", images: dict[str, Path], plane: str | None
) -> tuple[list[str], list[str]]:
    """The ids in the order of `images`, and a line for each file that was refused."""
    from concurrent.futures import ThreadPoolExecutor

    from ...clients.http import Refused
    from ...common.limits import MAX_UPLOAD_BYTES

    def upload(name: str) -> str | Exception:
        try:
            if images[name].stat().st_size > MAX_UPLOAD_BYTES:
                raise TooLarge(f"It is past the upload limit of {MAX_UPLOAD_BYTES >> 20} MiB.")
            return str(client.upload(images[name], name, plane)["id"])
        except (InvalidInput, OSError, Refused) as error:
            if isinstance(error, Refused) and error.status not in _FAULTS_OF_THE_FILE:
                raise
            return error

    ids, failures = [], []
    with (
        ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool,
        progress_bar("Uploading", len(images)) as step,
    ):
        for name, result in zip(images, pool.map(upload, images), strict=True):
            if isinstance(result, str):
                ids.append(result)
            else:
                failures.append(f"{name}: {result}")
            step()
    return ids, failures
