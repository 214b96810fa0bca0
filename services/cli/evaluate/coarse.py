from .options import RESULTS, ImagesPerSet, LabelledData, ResultsFolder, Seed, Sets


def evaluate_coarse(
    data: LabelledData,
    sets: Sets = None,
    images: ImagesPerSet = 30,
    seed: Seed = 0,
    out: ResultsFolder = RESULTS,
) -> None:
    """Test the batch paper's coarse system, as in its Figure 3."""
    from ...common.formats.labelled import load_samples
    from ...evaluation.papers.systems import report_coarse

    report_coarse(load_samples(data, sets), images, seed, out)
