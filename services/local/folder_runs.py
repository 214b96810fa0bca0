"""Work through a folder on every core, keep what is done, and write the results."""

import json
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod

from pydantic import ValidationError

from ..allocator.model.budgets import Budget
from ..allocator.model.options import BatchOptions
from ..allocator.planning.forecast import Forecast, Prediction, forecast
from ..common.errors import InvalidInput
from ..common.formats.exports import ExportItem, write_coco, write_csv
from ..common.formats.mask_files import to_png
from ..common.formats.mask_names import MaskNames, without_suffix
from ..common.formats.output_folder import OutputFolder
from ..common.imaging.loading import read_shape
from ..common.masks import rle
from ..common.masks.geometry import Shape
from .inputs import ImageItems, Workload
from .ratings import Failure, Fresh, ItemResult, Rating, Recipe, rate_image
from .report import Entry, write_report

SUMMARIES = ("results.csv", "coco.json", "report.html")
PIXELS_IN_FLIGHT = 100_000_000  # bounds memory, however many cores there are


@dataclass
class Row:
    key: str
    item: ExportItem  # without its mask, which stays in the ledger until it is written out
    prediction: Prediction | None = None
    interval: tuple[float, float] = (0, 1)
    is_resumed: bool = False


class FolderRun:
    def __init__(self, folder: OutputFolder, workload: Workload, recipe: Recipe) -> None:
        folder.check_writable(SUMMARIES)
        self._folder, self._workload, self._recipe = folder, workload, recipe
        self._names = MaskNames(folder.paths(), folder.is_occupied)
        self._rows: list[list[Row]] = [[] for _ in workload.images]
        self.kept_edits: list[str] = []

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self._rows for row in rows]

    def work(self, threads: int, advance: Callable[[], None]) -> None:
        waiting = deque(enumerate(self._workload.images))
        running: dict[Future[tuple[Shape | None, list[ItemResult]]], tuple[int, int]] = {}
        paths: dict[int, list[str]] = {}
        most = 1  # until one image has loaded the models, which the others then share
        with ThreadPoolExecutor(threads) as pool:
            while waiting or running:
                while waiting and len(running) < most:
                    index, source = waiting[0]
                    pixels = self._pixel_count(source)
                    if running and pixels + sum(p for _, p in running.values()) > PIXELS_IN_FLIGHT:
                        break
                    waiting.popleft()
                    paths[index] = self._mask_paths(source)
                    earlier = [self._recall(key) for key in _keys(source)]
                    running[pool.submit(rate_image, source, self._recipe, earlier)] = index, pixels
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index, _ = running.pop(future)
                    shape, results = future.result()
                    self._keep(index, shape, results, paths.pop(index))
                    if any(isinstance(result, Fresh) for result in results):
                        most = threads + 1  # one is ready while this thread writes
                    advance()

    def summarise(self, budget: Budget | None, options: BatchOptions, is_scoring: bool) -> Forecast:
        """Write the three summaries. Scores are listed worst first, and failures after them."""
        rated = [(row, row.prediction) for row in self.rows if row.prediction]
        prediction = forecast([prediction for _, prediction in rated], budget, options)
        for (row, _), task in zip(rated, prediction.tasks, strict=True):
            row.item = replace(row.item, suggested_task=task)
        worst_first = sorted(self.rows, key=lambda row: (not row.prediction, row.item.quality or 0))
        listed = worst_first if is_scoring else self.rows
        self._folder.write("results.csv", write_csv(row.item for row in listed))
        self._folder.write("coco.json", write_coco(map(self._with_mask, self.rows)))
        entries = [Entry(row.item, row.interval, f"overlay {row.key}") for row in worst_first]
        seconds = options.budget_ms(budget, len(rated)) / 1000 if budget else None
        report = write_report(
            entries, self._folder.recall, prediction, seconds, options, is_scoring
        )
        self._folder.write("report.html", report)
        return prediction

    def _pixel_count(self, source: ImageItems) -> int:
        with suppress(InvalidInput):  # the image's own turn reports it
            return prod(read_shape(source.path, self._recipe.plane))
        return 0

    def _mask_paths(self, source: ImageItems) -> list[str]:
        """Chosen in the order of the input, and kept from run to run."""
        paths = []
        for key, item in zip(_keys(source), source.items, strict=True):
            path = (self._folder.recall(f"path {key}") or b"").decode()
            if path and self._folder.is_occupied(path):
                self.kept_edits.append(path)
                path = ""
            numbered = f"{without_suffix(source.name)}-{item.annotation}.png"
            paths.append(path or self._names.claim(numbered if source.items[1:] else source.name))
        return paths

    def _keep(
        self, index: int, shape: Shape | None, results: list[ItemResult], paths: list[str]
    ) -> None:
        source = self._workload.images[index]
        for key, wanted, result, path in zip(
            _keys(source), source.items, results, paths, strict=True
        ):
            item = ExportItem(
                source.name, "failed", shape, category=wanted.category, annotation=wanted.annotation
            )
            if isinstance(result, Failure):
                if not source.error:
                    self._folder.discard(path)  # it shows an earlier version of the image
                self._rows[index].append(Row(key, replace(item, error=result.error)))
                continue
            rating = self._store(key, result, path)
            item = replace(
                item,
                status="ok",
                quality=rating.prediction.quality,
                quality_basis="predicted",
                source="given" if wanted.load else "auto",
                origin=None if wanted.load else rating.origin,
                mask_path=path,
            )
            interval = rating.low, rating.high
            self._rows[index].append(Row(key, item, rating.prediction, interval, rating is result))

    def _store(self, key: str, result: Rating | Fresh, path: str) -> Rating:
        folder = self._folder
        folder.remember(f"path {key}", path.encode())
        if isinstance(result, Rating):
            if not folder.holds(path):
                folder.write(path, to_png(rle.decode(result.mask)))
            return result
        # The rating is what a later run trusts, so it is away while its files change.
        folder.remember(f"rating {key}", b"")
        folder.write(path, result.png)
        folder.remember(f"overlay {key}", result.overlay)
        folder.remember(f"rating {key}", result.rating.model_dump_json().encode())
        return result.rating

    def _recall(self, key: str) -> Rating | None:
        try:
            return Rating.model_validate_json(self._folder.recall(f"rating {key}") or b"")
        except ValidationError:  # absent, or from a version that kept other fields
            return None

    def _with_mask(self, row: Row) -> ExportItem:
        rating = self._recall(row.key) if row.prediction else None
        return replace(row.item, mask=rating.mask) if rating else row.item


def _keys(source: ImageItems) -> Iterator[str]:
    return (json.dumps([source.name, position]) for position in range(len(source.items)))
