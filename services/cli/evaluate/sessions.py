from pathlib import Path
from typing import Annotated, Literal

import typer

from .options import RESULTS, ResultsFolder


def evaluate_sessions(
    data: Annotated[
        Path, typer.Argument(exists=True, help="A COCO file, or a folder that holds one.")
    ],
    part: Annotated[
        Literal["all", "lexicons", "devices", "finishing", "paper"],
        typer.Option(
            help="lexicons: ours beside the baselines. devices: hard cases. "
            "finishing: answers to a confirmed mask, with and without a hint. "
            "paper: the ellipse lexicons and N-Questions by object area and class."
        ),
    ] = "all",
    only: Annotated[
        str, typer.Option(help="Only the rows whose names begin so, such as 'objects, 20%'.")
    ] = "",
    objects: Annotated[
        int, typer.Option(min=2, help="How many objects to draw; devices and finishing take half.")
    ] = 200,
    split: Annotated[
        str, typer.Option(help="Where images name a split, draw from this.")
    ] = "val2017",
    cache: Annotated[
        Path | None, typer.Option(help="Keep the networks' encodings here, for the next run.")
    ] = None,
    out: ResultsFolder = RESULTS,
) -> None:
    """Select COCO objects by yes/no answers from simulated users."""
    from ...common.formats.labelled import load_objects
    from ...evaluation.experiments.sessions import report_sessions
    from ...evaluation.simulation.session_runs import draw_objects
    from ...segmenter.networks.cache import keep_features

    keep_features(cache)
    report_sessions(draw_objects(load_objects(data), split, objects), part, out, only)
