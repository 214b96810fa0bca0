from typing import Annotated

import typer

from .options import RESULTS, LabelledData, ResultsFolder, Sets


def evaluate_predictor(
    data: LabelledData,
    sets: Sets = None,
    cnn_images: Annotated[
        int, typer.Option(min=0, help="Images a set for the CNN baseline; 0 leaves it out.")
    ] = 100,
    out: ResultsFolder = RESULTS,
) -> None:
    """Test the batch paper's quality model, as in its Table 2."""
    from ...common.formats.labelled import load_samples
    from ...evaluation.papers.predictor import report_prediction

    report_prediction(load_samples(data, sets), cnn_images, out)
