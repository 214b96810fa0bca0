from typing import Annotated

import typer

from ..train import Cache
from .options import RESULTS, LabelledData, ResultsFolder, Seed, Sets


def evaluate_allocation(
    data: LabelledData,
    sets: Sets = None,
    crowds: Annotated[int, typer.Option(min=1, help="How many crowds to try control on.")] = 3,
    seed: Seed = 0,
    cache: Cache = None,
    out: ResultsFolder = RESULTS,
) -> None:
    """Measure what a budget buys, the audit's interval and quality control, by simulation."""
    from functools import partial

    from ...common.formats.labelled import by_set
    from ...evaluation.experiments.allocation import report_audits, report_budgets, report_control
    from ...evaluation.held_out import HeldOut
    from ...evaluation.simulation.images import LabelledImage, paper_images
    from ...evaluation.simulation.people import CrowdRecord

    record = CrowdRecord.read(data)
    held_out = HeldOut.read(data, cache or out / "cache", sets)
    samples = held_out.samples
    images = [LabelledImage(sample, held_out.run) for sample in samples]
    report_budgets(images, paper_images(samples), record, seed, out)
    report_control(images, record, range(seed, seed + crowds), out)
    if len(by_set(samples)) > 1:
        unseen_set = partial(held_out.run, split="sets")
        report_audits([LabelledImage(sample, unseen_set) for sample in samples], seed, out)
