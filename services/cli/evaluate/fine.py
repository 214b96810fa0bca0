import typer

from .options import RESULTS, ImagesPerSet, LabelledData, ResultsFolder, Seed, Sets


def evaluate_fine(
    data: LabelledData,
    sets: Sets = None,
    images: ImagesPerSet = 30,
    seed: Seed = 0,
    out: ResultsFolder = RESULTS,
) -> None:
    """Test the batch paper's fine system, as in its Figure 5."""
    from ...common.errors import InvalidInput
    from ...common.formats.labelled import load_samples
    from ...evaluation.papers.systems import report_fine
    from ...evaluation.simulation.people import CrowdRecord

    samples = load_samples(data, sets)
    try:
        crowd = CrowdRecord.read(data)
    except InvalidInput as error:
        typer.echo(f"{error} Only experts are simulated.", err=True)
        crowd = None
    report_fine(samples, crowd, images, seed, out)
