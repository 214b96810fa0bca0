"""`maskwright trials`."""

from math import isfinite
from pathlib import Path
from typing import Annotated

import typer

from ..common.errors import InvalidInput


def trials(
    logs: Annotated[
        list[Path], typer.Argument(exists=True, dir_okay=False, help="Trial logs: CSV or JSON.")
    ],
    reference: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A mask of the object that was meant.  [default: each object's result]",
        ),
    ] = None,
) -> None:
    """Give the error rates and bits a minute of sessions, from their trial logs."""
    from ..common.formats.mask_files import load_mask
    from ..evaluation.report import print_table
    from ..evaluation.trial_rates import measure
    from ..lexicon.trials.files import read_log

    rows = []
    for path in logs:
        moves = read_log(path)
        if reference and (objects := len({move.object for move in moves})) > 1:
            raise InvalidInput(
                f"{path} is of {objects} objects, and --reference shows one. Leave it out, and "
                "each is judged by its own result."
            )
        shape = moves[0].details.start.shape if moves[0].details.start else None
        mask = load_mask(reference, shape) if reference else None
        rows += [
            [
                *(ascii(path.name)[1:-1], part, rates.decisions, rates.undecided),
                _share(rates.yes_errors, rates.yes_trials),
                _share(rates.no_errors, rates.no_trials),
                *map(_figure, (rates.seconds, rates.bits_an_answer, rates.bits_a_minute)),
            ]
            for part, rates in measure(moves, mask).items()
            if rates.decisions + rates.undecided
        ]
    if not rows:
        typer.echo("No answer can be judged: the session has no result. Give --reference.")
        return
    header = ["log", "part", "answers", "undecided", "wrong for yes", "wrong for no", "seconds"]
    print_table("", [*header, "bits an answer", "bits a minute"], rows)


def _share(errors: int, count: int) -> str:
    return f"{errors} of {count} ({errors / count:.0%})" if count else "-"


def _figure(value: float) -> str:
    return f"{value:.2f}" if isfinite(value) else "-"
