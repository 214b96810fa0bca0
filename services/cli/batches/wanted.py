"""The options by which `segment` and `submit` are told what is wanted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ...common.choices import Objects
from ...common.errors import InvalidInput

NO_DETECTOR = "none"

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


@dataclass(frozen=True)
class Wish:
    """Those options, once they are known to fit together."""

    annotations: Path | None
    examples: Path | None
    classes: str | None
    detector: str | None
    finder: Path | None
    chosen_objects: Objects | None

    def __post_init__(self) -> None:
        given = self._given
        if given[1:] and given != ["--examples", "--classes"]:
            first, second = given[0], given[-1]
            raise InvalidInput(f"{first} and {second} each say what is wanted. Give one of them.")
        if self.detector is not None and self.classes is None:
            raise InvalidInput("--detector needs --classes to look for.")
        if self.objects == "one" and given not in ([], ["--examples"]):
            raise InvalidInput(f"{given[-1]} gives every object. Leave out --objects one.")

    @property
    def objects(self) -> Objects:
        return self.chosen_objects or ("all" if self._given else "one")

    @property
    def is_search(self) -> bool:
        """Whether the objects have yet to be found."""
        return self.objects == "all" and not self.annotations

    @property
    def names(self) -> list[str] | None:
        return None if self.classes is None else self.classes.split(",")

    @property
    def _given(self) -> list[str]:
        names = "annotations", "examples", "classes", "finder"
        return [f"--{name}" for name in names if getattr(self, name) is not None]
