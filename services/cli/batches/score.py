from pathlib import Path
from typing import Annotated

import typer

from ...common.choices import Method
from .. import options as shared


def score(
    images: Annotated[Path, typer.Argument(help="A folder of images.")],
    masks: Annotated[Path, typer.Argument(help="A folder of masks named alike, or a COCO file.")],
    out: shared.OutFolder,
    budget: shared.SuggestingBudget = None,
    any_object: Annotated[
        bool,
        typer.Option(
            "--any-object",
            help="A mask need not show the most prominent object. Always so for a COCO file.",
        ),
    ] = False,
    method: Annotated[Method, typer.Option(help="classic judges by shape alone.")] = "neural",
    plane: shared.PlaneChoice = None,
    model: shared.QualityModel = None,
    workforce_quality: shared.WorkforceQuality = None,
    hourly_rate: shared.HourlyRate = None,
    jobs: shared.Jobs = None,
) -> None:
    """Predict the quality of masks made elsewhere, and list them worst first."""
    from ...allocator.model.budgets import parse_budget
    from ...common.imaging.loading import parse_plane
    from ...local.inputs import to_score
    from ...local.ratings import Recipe
    from .folder_command import run_folder

    options = shared.batch_options(
        method=method, workforce_quality=workforce_quality, hourly_rate=hourly_rate
    )
    allowance = None if budget is None else parse_budget(budget, hourly_rate)
    recipe = Recipe(method, None, parse_plane(plane), model)
    workload = to_score(images, masks, out, primary=not any_object, plane=recipe.plane)
    run_folder("score", workload, recipe, out, allowance, options, jobs)
