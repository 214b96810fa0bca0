"""Arguments that the experiments share."""

from pathlib import Path
from typing import Annotated

import typer

LabelledData = Annotated[
    Path,
    typer.Argument(exists=True, help="A folder with images/ and masks/, or a folder of such sets."),
]
Sets = Annotated[
    list[str] | None, typer.Option("--set", help="Use only this set; repeat it for more.")
]
ImagesPerSet = Annotated[int, typer.Option(min=1, help="How many images to draw from each set.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the draw and the simulated people.")]
ResultsFolder = Annotated[Path, typer.Option(file_okay=False, help="Where JSON and plots go.")]

RESULTS = Path("evaluation-results")
