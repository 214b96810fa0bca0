"""Write what a folder run found: the tables, the exports and the report."""

from collections.abc import Iterable, Sequence

from ..allocator.model.budgets import Budget
from ..allocator.model.options import BatchOptions
from ..allocator.planning.forecast import Forecast, Prediction, forecast
from ..common.formats.datasets import tables
from ..common.formats.datasets.model import Dataset, Image
from ..common.formats.datasets.writing import Losses, csv_lines
from ..common.formats.exports import FORMATS
from ..common.formats.output_folder import OutputFolder
from .folder_runs import Rated
from .image_cards import cards_for
from .inputs import Workload
from .report import REPORT, overlays_for, write_report
from .searches import chance_real

IMAGES_TABLE = "images.csv"
_ALWAYS = ("coco", "counts")


def check_free(folder: OutputFolder, formats: Iterable[str], is_search: bool) -> None:
    """Refuse before any work what would be refused after it."""
    names = [FORMATS[name].file_name for name in (*_ALWAYS, "csv", *formats)]
    names += [IMAGES_TABLE] * is_search
    folder.check_writable([REPORT, *(name for name in names if not name.endswith(".zip"))])
    for name in formats:
        folder.check_folder(name)


def conclude(rated: list[Rated], budget: Budget | None, options: BatchOptions) -> Forecast:
    """Give each item its final quality, its problem and the task that the budget would buy."""
    from ..predictor.problems.across_images import compare_with_categories

    findings = compare_with_categories([each.finding for each in rated])
    predictions = [
        Prediction(quality=finding.quality, prospects=each.rating.prospects)
        for each, finding in zip(rated, findings, strict=True)
    ]
    expected = forecast(predictions, budget, options)
    for each, finding, task in zip(rated, findings, expected.tasks, strict=True):
        each.finding, item = finding, each.item
        item.quality, item.quality_basis = finding.quality, item.quality_basis or "predicted"
        item.problem, item.suggested_task = finding.problem or None, task
    return expected


def write_tables(folder: OutputFolder, dataset: Dataset, worst_first: bool) -> None:
    rows = [(image, item) for image in dataset.images for item in image.rows()]
    if worst_first:
        rows.sort(key=lambda row: (row[1].status != "ok", row[1].quality or 0))
    cells = (tables.result_row(image, item, item.mask_path) for image, item in rows)
    folder.write("results.csv", csv_lines(tables.COLUMNS, cells))


def write_images(folder: OutputFolder, workload: Workload) -> None:
    """A row an image, with what the finder thinks of it."""

    def row(image: Image) -> list[object]:
        cells = [image.name, image.overall_status, sum(i.status == "ok" for i in image.items)]
        if image.missed is None:
            return [*cells, None, None, None, "given" if image.status == "ok" else None]
        doubts = sum(1 - (item.score or 0) for item in image.items), image.missed
        unlike = "yes" if image.is_unlike_examples else "no"
        example = "suggested" if image.name in workload.next_examples else None
        return [*cells, *(round(count, 2) for count in doubts), unlike, example]

    columns = "name status objects probably_false probably_missed unlike_examples example"
    folder.write(IMAGES_TABLE, csv_lines(columns.split(), map(row, workload.images)))


def discard_other_masks(folder: OutputFolder, rated: list[Rated]) -> None:
    """An earlier finder's objects, which would pass for this one's. Edited masks stay."""
    current = {each.item.mask_path for each in rated}
    for path in folder.paths():
        if path.startswith("masks/") and path not in current:
            folder.discard(path)


def write_exports(
    folder: OutputFolder, dataset: Dataset, formats: Sequence[str]
) -> dict[str, Losses]:
    lost = {name: Losses() for name in (*_ALWAYS, *formats)}
    for name, losses in lost.items():
        folder.write_folder(name, FORMATS[name].files(dataset, losses=losses))
    return lost


def write_page(
    folder: OutputFolder,
    dataset: Workload,
    rated: list[Rated],
    expected: Forecast,
    budget: Budget | None,
    options: BatchOptions,
    is_scoring: bool,
    threads: int,
) -> None:
    doubted = [each for each in rated if each.item.quality_basis != "example"]
    worst_first = sorted(doubted, key=lambda each: each.finding.quality * chance_real(each.item))
    failed = [(i, item) for i in dataset.images for item in i.rows() if item.status == "failed"]
    seconds = options.budget_ms(budget, len(rated)) / 1000 if budget else None
    overlays = overlays_for(worst_first, folder.root / REPORT, threads)
    cards = cards_for(dataset, threads)
    page = write_report(
        worst_first, failed, overlays, expected, seconds, options, is_scoring, dataset, cards
    )
    folder.write(REPORT, page)
