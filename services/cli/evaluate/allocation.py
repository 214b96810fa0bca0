from enum import StrEnum
from typing import Annotated

import typer

from ..train import Cache
from .options import RESULTS, LabelledData, ResultsFolder, Seed, Sets


class Part(StrEnum):
    BUDGETS = "budgets"
    PAPER = "paper"
    CONTROL = "control"
    MISLED = "misled"
    STATED = "stated"
    AUDITS = "audits"


def evaluate_allocation(
    data: LabelledData,
    sets: Sets = None,
    parts: Annotated[
        list[Part] | None, typer.Option("--part", help="Run only this; repeatable.")
    ] = None,
    crowds: Annotated[int, typer.Option(min=1, help="How many crowds to try control on.")] = 5,
    seed: Seed = 0,
    cache: Cache = None,
    out: ResultsFolder = RESULTS,
) -> None:
    """Measure what a budget buys, quality control and the stated quality, by simulation."""
    from functools import partial

    from ...common.formats.labelled import by_set
    from ...evaluation.experiments.allocation import report_audits, report_budgets
    from ...evaluation.experiments.quality_control import compare, report_control, report_stated
    from ...evaluation.held_out import HeldOut
    from ...evaluation.simulation.images import SampleImage, paper_images
    from ...evaluation.simulation.people import CrowdRecord

    record, wanted = CrowdRecord.read(data), set(parts or Part)
    held_out = HeldOut.read(data, cache or out / "cache", sets)
    samples = held_out.samples
    images = [SampleImage(sample, held_out.run) for sample in samples]
    if wanted & {Part.BUDGETS, Part.PAPER}:
        paper = paper_images(samples) if Part.PAPER in wanted else []
        report_budgets(images, paper, record, seed, out)
    if Part.CONTROL in wanted:
        report_control("grouped folds", compare(images, record, crowds, seed=seed), out)
    if Part.MISLED in wanted and (misleading := held_out.misleading(data)):
        misled = [SampleImage(sample, held_out.run) for sample in misleading]
        report_control("misled computer", compare(misled, record, crowds, seed=seed), out)
    if len(by_set(samples)) > 1:
        unseen = {
            name: [SampleImage(sample, partial(held_out.run, split="sets")) for sample in members]
            for name, members in by_set(samples).items()
        }
        if Part.STATED in wanted:
            report_stated(unseen, record, crowds, seed, out)
        if Part.AUDITS in wanted:
            report_audits([image for members in unseen.values() for image in members], seed, out)
