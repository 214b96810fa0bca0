"""`maskwright evaluate gateway`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import ServerUrl
from .options import RESULTS, ResultsFolder

ALLOWED_LOSS = 0.03


def evaluate_gateway(
    data: Annotated[
        Path, typer.Argument(exists=True, help="A COCO file, or a folder that holds one.")
    ],
    objects: Annotated[int, typer.Option(min=1)] = 30,
    answers: Annotated[int, typer.Option(min=1)] = 20,
    interval: Annotated[float, typer.Option(min=0, help="Seconds between answers.")] = 1.0,
    at_once: Annotated[int, typer.Option(min=1, help="Sessions that share the server.")] = 1,
    split: str = "val2017",
    out: ResultsFolder = RESULTS,
    url: ServerUrl = None,
) -> None:
    """Compare sessions through a running server with the same ones in process.

    Exits with status 1 if the mean F1 through the server is more than 0.03 lower.
    """
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    from ...clients.client import Client
    from ...common.formats.labelled import load_objects
    from ...common.progress import progress
    from ...evaluation.report import mean_and_error, print_table, save_results
    from ...evaluation.simulation.served_sessions import play_in_process, play_served
    from ...evaluation.simulation.session_runs import draw_objects

    samples = draw_objects(load_objects(data), split, objects)
    with Client(url) as client, ThreadPoolExecutor(at_once) as pool:
        pending = [pool.submit(play_served, client, s, answers, interval) for s in samples]
        try:
            runs = [run.result() for run in progress(pending, "Through the gateway")]
        finally:
            pool.shutdown(cancel_futures=True)
    served = np.array([run.f1 for run in runs])
    local = np.array([play_in_process(s, answers) for s in progress(samples, "In process")])

    scores = {"in process": local, "through the gateway": served, "difference": served - local}
    print_table(
        f"F1 after {answers} answers, {len(samples)} objects",
        ["", "mean", "standard error"],
        [(name, *mean_and_error(values)) for name, values in scores.items()],
    )
    median, p95 = 1000 * np.percentile([run.waits for run in runs], [50, 95])
    typer.echo(f"Next question: median {median:.0f} ms, 95th percentile {p95:.0f} ms")
    save_results(out, "gateway", {"ids": [sample.id for sample in samples], **scores})
    if local.mean() - served.mean() > ALLOWED_LOSS:
        raise typer.Exit(1)
