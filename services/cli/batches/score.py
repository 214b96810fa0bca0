from pathlib import Path
from typing import Annotated, Literal

import typer

from ...common.choices import Method
from .. import options as shared


def score(
    images: Annotated[Path, typer.Argument(help="A folder of images.")],
    annotations: Annotated[Path, typer.Argument(help=shared.ANNOTATIONS_HELP)],
    out: shared.OutFolder,
    formats: shared.ExtraFormats = None,
    split: shared.Split = None,
    budget: shared.SuggestingBudget = None,
    any_object: Annotated[
        bool,
        typer.Option(
            "--any-object",
            help="A plain mask need not show the most prominent object. An annotation never need.",
        ),
    ] = False,
    objects: Annotated[
        Literal["one", "all"],
        typer.Option(help="one takes all the labels of a label image as one mask."),
    ] = "all",
    method: Annotated[Method, typer.Option(help="classic judges by shape alone.")] = "neural",
    plane: shared.PlaneChoice = None,
    model: shared.QualityModel = None,
    workforce_quality: shared.WorkforceQuality = None,
    hourly_rate: shared.HourlyRate = None,
    jobs: shared.Jobs = None,
) -> None:
    """Rate masks made elsewhere, name their problems, and list the worst first."""
    from ...allocator.model.budgets import parse_budget
    from ...common.imaging.loading import parse_plane
    from ...local.inputs import to_score
    from ...local.ratings import Recipe
    from .folder_command import Output, run_folder

    options = shared.batch_options(
        method=method, workforce_quality=workforce_quality, hourly_rate=hourly_rate
    )
    allowance = None if budget is None else parse_budget(budget, hourly_rate)
    recipe = Recipe(method, None, parse_plane(plane), model)
    output = Output.of(out, formats, split)
    workload = to_score(images, annotations, out, not any_object, objects == "one", recipe.plane)
    run_folder("score", workload, recipe, output, allowance, options, jobs)
