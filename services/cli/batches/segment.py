from typing import Annotated

import typer

from ...common.choices import Method, Tool
from .. import options as shared


def segment(
    paths: shared.ImagePaths,
    out: shared.OutFolder,
    budget: shared.SuggestingBudget = None,
    method: Annotated[Method, typer.Option(help="classic needs no download.")] = "neural",
    tool: Annotated[Tool | None, typer.Option(help="Refine every mask with this.")] = None,
    plane: shared.PlaneChoice = None,
    model: shared.QualityModel = None,
    category: shared.Category = "object",
    workforce_quality: shared.WorkforceQuality = None,
    hourly_rate: shared.HourlyRate = None,
    jobs: shared.Jobs = None,
) -> None:
    """Mask the most prominent object in each image, with no server.

    Writes masks/, results.csv, coco.json and report.html. Running it again resumes.
    """
    from ...allocator.model.budgets import parse_budget
    from ...common.imaging.loading import parse_plane
    from ...local.inputs import to_segment
    from ...local.ratings import Recipe
    from .folder_command import run_folder

    options = shared.batch_options(
        method=method,
        category=category,
        workforce_quality=workforce_quality,
        hourly_rate=hourly_rate,
    )
    allowance = None if budget is None else parse_budget(budget, hourly_rate)
    recipe = Recipe(method, tool, parse_plane(plane), model)
    run_folder("segment", to_segment(paths, out, category), recipe, out, allowance, options, jobs)
