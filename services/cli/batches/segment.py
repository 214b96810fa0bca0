from typing import Annotated

import typer

from ...common.choices import DEFAULT_CATEGORY, Method, Tool
from .. import options as shared
from . import wanted


def segment(
    paths: shared.ImagePaths,
    out: shared.OutFolder,
    annotations: shared.Annotations = None,
    examples: wanted.Examples = None,
    classes: wanted.Classes = None,
    detector: wanted.Detector = None,
    finder: wanted.SavedFinder = None,
    objects: wanted.ObjectsChoice = None,
    formats: shared.ExtraFormats = None,
    split: shared.Split = None,
    budget: shared.SuggestingBudget = None,
    method: Annotated[Method, typer.Option(help="classic needs no download.")] = "neural",
    tool: Annotated[Tool | None, typer.Option(help="Refine every mask with this.")] = None,
    plane: shared.PlaneChoice = None,
    model: shared.QualityModel = None,
    category: shared.Category = DEFAULT_CATEGORY,
    workforce_quality: shared.WorkforceQuality = None,
    hourly_rate: shared.HourlyRate = None,
    jobs: shared.Jobs = None,
) -> None:
    """Mask objects like your examples, named ones, annotated ones or the most prominent one.

    It needs no server, and writes masks/, results.csv, counts.csv, coco.json and report.html.
    Running it again resumes.
    """
    from ...allocator.model.budgets import parse_budget
    from ...common.imaging.loading import parse_plane
    from ...local.inputs import Wish, to_segment
    from ...local.ratings import Recipe
    from .folder_command import Output, run_folder

    options = shared.batch_options(
        method=method,
        category=category,
        workforce_quality=workforce_quality,
        hourly_rate=hourly_rate,
    )
    allowance = None if budget is None else parse_budget(budget, hourly_rate)
    recipe = Recipe(method, tool, parse_plane(plane), model)
    output = Output.of(out, formats, split)
    wish = Wish(annotations, examples, wanted.names_in(classes), detector, finder, objects)
    if wish.objects == "one" and (examples or finder):
        from .one_object_command import OneObjectCommand

        one = OneObjectCommand(wish, paths, out, category, recipe)
        run_folder("segment", one.workload, recipe, output, allowance, options, jobs, one=one)
        return
    if wish.is_search:
        from .search_command import SearchCommand

        search = SearchCommand(wish, paths, out, category, recipe)
        run_folder("segment", search.workload, recipe, output, allowance, options, jobs, search)
        return
    workload = to_segment(paths, annotations, out, category, recipe.plane)
    run_folder("segment", workload, recipe, output, allowance, options, jobs)
