from ..train import Cache
from .options import RESULTS, LabelledData, ResultsFolder, Sets


def evaluate_quality(
    data: LabelledData, sets: Sets = None, cache: Cache = None, out: ResultsFolder = RESULTS
) -> None:
    """Measure the neural method's masks and predictions, on images that it was not trained on."""
    from ...evaluation.experiments.quality import report_quality
    from ...evaluation.held_out import HeldOut
    from ...evaluation.simulation.people import CrowdRecord

    crowd = CrowdRecord.read(data) if (data / "crowdseg").is_dir() else None
    report_quality(HeldOut.read(data, cache or out / "cache", sets), crowd, out)
