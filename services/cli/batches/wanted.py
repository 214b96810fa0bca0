"""The options by which `segment` and `submit` are told what is wanted."""

from pathlib import Path
from typing import Annotated

import typer

from ...common.choices import Objects

Examples = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH",
        help="Annotations of a few of the images, each labelled completely. The same is found in "
        "the rest.",
    ),
]
Classes = Annotated[
    str | None, typer.Option(metavar="NAME,...", help="Find these by name, such as person,car.")
]
Detector = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="A Hugging Face detector, or its folder, for --classes.  "
        "[default: MASKWRIGHT_DETECTOR]",
    ),
]
SavedFinder = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Find what this saved finder has learned to find."),
]
ObjectsChoice = Annotated[
    Objects | None,
    typer.Option(help="Of each image.  [default: all if you say what is wanted, or else one]"),
]


def names_in(classes: str | None) -> list[str] | None:
    return None if classes is None else classes.split(",")
