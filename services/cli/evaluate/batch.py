from typing import Annotated

import typer

from ..options import ServerUrl
from .options import RESULTS, ImagesPerSet, LabelledData, ResultsFolder, Seed, Sets

ALLOWED_DIFFERENCE = 0.01


def evaluate_batch(
    data: LabelledData,
    sets: Sets = None,
    images: ImagesPerSet = 20,
    seconds: Annotated[float, typer.Option(min=0, help="The budget for each image.")] = 5,
    seed: Seed = 0,
    out: ResultsFolder = RESULTS,
    url: ServerUrl = None,
) -> None:
    """Compare a batch on a running server with its simulation, for the same simulated expert.

    Exits with status 1 if their mean Jaccard indices differ by more than 0.01.
    """
    import numpy as np

    from ...allocator.model.options import BatchOptions
    from ...clients.client import Client
    from ...common.formats.labelled import draw_per_set, load_samples
    from ...evaluation.experiments.allocation import experts
    from ...evaluation.report import print_table, save_results
    from ...evaluation.simulation.batch import Simulation
    from ...evaluation.simulation.images import SampleImage
    from ...evaluation.simulation.served_batch import run_served
    from ...local.pipeline import run_request

    labelled = [
        SampleImage(sample, lambda sample, request: run_request(sample.picture(), request))
        for sample in draw_per_set(load_samples(data, sets), images, seed)
    ]
    options, budget = BatchOptions(), seconds * len(labelled)
    with Client(url) as client:
        served = run_served(client, labelled, options, experts(), budget)
    unaided = Simulation(labelled, options, experts()).run(0)
    simulated = Simulation(labelled, options, experts()).run(budget)

    runs = {
        "no people": (unaided.scores, unaided.seconds),
        "simulated": (simulated.scores, simulated.seconds),
        "over HTTP": (served.scores, served.seconds),
    }
    same = np.isclose(served.scores, simulated.scores).sum()
    print_table(
        f"{len(labelled)} images, of which {same} end with the same score both ways",
        ("", "mean Jaccard index", "seconds spent"),
        [(name, np.mean(scores), round(spent)) for name, (scores, spent) in runs.items()],
    )
    save_results(out, "batch", runs)
    if abs(np.mean(served.scores) - simulated.quality) > ALLOWED_DIFFERENCE:
        raise typer.Exit(1)
