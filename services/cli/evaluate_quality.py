from .experiment_options import RESULTS, LabelledData, ResultsFolder, Sets
from .train import Cache


def evaluate_quality(
    data: LabelledData, sets: Sets = None, cache: Cache = None, out: ResultsFolder = RESULTS
) -> None:
    """Measure the neural method's masks and predictions, on images that it was not trained on."""
    from ..evaluation.held_out import HeldOut
    from ..evaluation.people import CrowdRecord
    from ..evaluation.quality import report_quality

    crowd = CrowdRecord.read(data) if (data / "crowdseg").is_dir() else None
    report_quality(HeldOut.read(data, cache or out / "cache", sets), crowd, out)
