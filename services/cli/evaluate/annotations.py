import random
from pathlib import Path
from typing import Annotated

import typer

from ..train import Cache
from .options import RESULTS, ResultsFolder


def evaluate_annotations(
    data: Annotated[
        Path, typer.Argument(exists=True, help="A COCO file, or a folder with instances.json.")
    ],
    split: Annotated[
        str, typer.Option(help="Of images that name a split, use only this one.")
    ] = "val2017",
    photos: Annotated[int | None, typer.Option(min=1, help="Draw only this many.")] = None,
    stock: Annotated[
        bool, typer.Option(help="Compare with SAM from transformers, at 1024 px.")
    ] = True,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the draw and the planted errors.")] = 0,
    cache: Cache = None,
    out: ResultsFolder = RESULTS,
) -> None:
    """Measure the masks made from boxes, and how many planted label errors scoring finds."""
    from ...evaluation.annotations.photos import load_photos
    from ...evaluation.experiments.annotations import report_annotations

    found = load_photos(data, split)
    drawn = random.Random(seed).sample(found, len(found))[:photos]
    report_annotations(drawn, cache or out / "cache", seed, stock, out)
