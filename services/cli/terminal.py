"""Progress and messages. Names from users' files are shown as text, never as markup or escapes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from ..local.inputs import Workload

MOST_LISTED = 5
INTERRUPTED = 130  # the exit status after Ctrl-C


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function that advances it. It is drawn on standard error."""
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn(description),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)


@contextmanager
def resumable() -> Iterator[None]:
    """For work that the same command takes up again after Ctrl-C."""
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from here.", err=True)
        raise typer.Exit(INTERRUPTED) from None


def say(text: str, *, err: bool = False) -> None:
    typer.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), err=err)


def say_list(heading: str, lines: Sequence[str], *, err: bool = False) -> None:
    if lines:
        say(heading, err=err)
    for line in lines[:MOST_LISTED]:
        say(f"  {line}", err=err)
    if len(lines) > MOST_LISTED:
        say(f"  and {len(lines) - MOST_LISTED:,} more", err=err)


def say_skipped(workload: "Workload", *, err: bool = False) -> None:
    files, images = [path.name for path in workload.skipped], workload.unlisted
    masks = [path.name for path in workload.unpaired]
    say_list(f"Skipped {counted(len(files), 'file')} (not images):", files, err=err)
    unwanted = [f"{count:,} {name}" for name, count in workload.unwanted.most_common()]
    say_list("Left out of the examples, as --classes does not name them:", unwanted, err=err)
    say_list(f"Skipped {counted(len(images), 'image')} (not in the annotations):", images, err=err)
    say_list(f"No image fits {counted(len(masks), 'mask')}:", masks, err=err)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
