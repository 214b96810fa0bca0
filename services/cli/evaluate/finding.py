from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from ..train import Cache
from .options import RESULTS, ResultsFolder, Seed

# Each part's module in `evaluation.finding`. Its `report` takes the data, the results' folder and
# the seed.
PARTS = {
    "examples": "from_examples",
    "baseline": "baseline",
    "names": "by_name",
    "loop": "loop.experiment",
    "served": "loop.served",
    "one": "one_object",
}

# Typer takes a repeated choice only as an enumeration.
Part = StrEnum("Part", {name: name for name in PARTS})  # type: ignore[misc]


def evaluate_finding(
    data: Annotated[
        Path,
        typer.Argument(
            exists=True, file_okay=False, help="A folder of sets, each with an instances.json."
        ),
    ],
    parts: Annotated[
        list[Part] | None, typer.Option("--part", help="Run only this. May be repeated.")
    ] = None,
    seed: Seed = 0,
    cache: Cache = None,
    out: ResultsFolder = RESULTS,
) -> None:
    """Measure how well every object of an image is found."""
    from ...segmenter.networks.cache import keep_features

    keep_features(cache or out / "cache")
    for part in parts or PARTS:
        import_module(f"...evaluation.finding.{PARTS[part]}", __package__).report(data, out, seed)
