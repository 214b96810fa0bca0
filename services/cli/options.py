"""Options that the commands for image files share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from ..common.choices import ExtraFormat
from ..common.errors import InvalidInput

if TYPE_CHECKING:
    from ..allocator.model.options import BatchOptions

ImagePaths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Image files, or folders to search.")
]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="Where to write the results.")]
SuggestingBudget = Annotated[
    str | None, typer.Option(help="Human time to suggest tasks for, such as 10m, 1.5h or 20%.")
]
PlaneChoice = Annotated[
    str | None,
    typer.Option(metavar="N|max|mean", help="For stacks: a plane, from 0, or a projection."),
]
QualityModel = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A quality model from `maskwright train`."),
]
ANNOTATIONS_HELP = (
    "A COCO file, a YOLO data.yaml or label folder, or a folder of VOC XML, labelme JSON or masks."
)
Annotations = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH", help=f"The objects: a box or point gets a mask. {ANNOTATIONS_HELP}"
    ),
]
# Typer takes a repeated choice only as an enumeration.
Extra = StrEnum("Extra", {name: name for name in get_args(ExtraFormat)})  # type: ignore[misc]
ExtraFormats = Annotated[
    list[Extra] | None, typer.Option("--format", help="Also write this. May be repeated.")
]
Split = Annotated[
    str | None, typer.Option(metavar="80/20", help="Shares of train, val and test, by image.")
]
Category = Annotated[str, typer.Option(help="The category's name in exports.")]
HourlyRate = Annotated[
    float | None, typer.Option(help="The price of an hour, for a budget in money such as $40.")
]
WorkforceQuality = Annotated[
    float | None, typer.Option(help="How well your people draw: experts 1, a crowd about 0.8.")
]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Images at once.  [default: one a core, up to 8]")
]
ServerUrl = Annotated[str | None, typer.Option(help="The server.  [default: MASKWRIGHT_URL]")]


def batch_options(**given: Any) -> "BatchOptions":
    """The options that were given, checked before any work is done."""
    from pydantic import ValidationError

    from ..allocator.model.options import BatchOptions

    try:
        return BatchOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(f"--{str(fault['loc'][0]).replace('_', '-')}: {fault['msg']}.") from None
