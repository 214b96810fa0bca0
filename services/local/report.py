"""report.html: one file, with no script and nothing to fetch."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import floor
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..allocator.model.options import BatchOptions
from ..allocator.planning.forecast import Forecast
from ..common.errors import InvalidInput
from ..common.formats.datasets.model import Image, Item
from ..common.imaging.overlays import overlay_jpeg
from ..common.imaging.picture import Picture
from ..common.masks import rle
from ..common.masks.patch import MaskPatch, extent
from .examples import picture_of
from .folder_runs import Rated, threads_for
from .image_cards import Cards
from .inputs import Workload
from .searches import outlook_of

REPORT = "report.html"
MOST_OVERLAYS = 1000  # about 15 MB; the better masks are listed without a picture
CARDS_A_SECTION = 100
_LEAST_MARGIN = 16  # pixels around an object that is shown close up
_OVERLAY = re.compile(r'data-key="([^"]+)" src="data:image/jpeg;base64,([A-Za-z0-9+/=]+)"')
_PLOT_LEFT, _PLOT_RIGHT, _PLOT_TOP, _PLOT_BOTTOM = 44, 604, 12, 212
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18_000, 36_000)


def overlays_for(worst_first: Sequence[Rated], earlier: Path, threads: int) -> dict[str, str]:
    """JPEGs in base64, by key. Those that the earlier report holds are not drawn again."""
    page = earlier.read_text(errors="replace") if earlier.is_file() else ""
    overlays = dict(_OVERLAY.findall(page))
    by_image = defaultdict(list)
    for rated in worst_first[:MOST_OVERLAYS]:
        if rated.key not in overlays:
            by_image[rated.image.name].append(rated)
    images = (each[0].image for each in by_image.values())
    with ThreadPoolExecutor(threads_for(images, threads)) as pool:
        for drawn in pool.map(_overlays_of_image, by_image.values()):
            overlays |= drawn
    return overlays


def _overlays_of_image(items: list[Rated]) -> dict[str, str]:
    with suppress(InvalidInput):  # the file has gone since it was rated
        picture = picture_of(items[0].image)
        return {each.key: base64.b64encode(_overlay(picture, each.item)).decode() for each in items}
    return {}


def _overlay(picture: Picture, item: Item) -> bytes:
    """The whole image, or for an annotation a close view of its mask and its box."""
    mask = rle.decode_patch(item.runs() or {})
    if item.annotation is None:
        return overlay_jpeg(picture, mask)
    boxes = [extent(mask), item.box or extent(mask)]
    x0, y0 = (min(box[axis] for box in boxes) for axis in (0, 1))
    x1, y1 = (max(box[axis] + box[axis + 2] for box in boxes) for axis in (0, 1))
    margin = max(max(x1 - x0, y1 - y0) / 3, _LEAST_MARGIN)
    left, top = int(max(x0 - margin, 0)), int(max(y0 - margin, 0))
    close = Picture(picture.pixels[top : int(y1 + margin), left : int(x1 + margin)])
    inside = mask.render(close.shape, (left, top, *close.shape[::-1]))
    return overlay_jpeg(close, MaskPatch.of(inside))


def write_report(
    rated: Sequence[Rated],
    failed: Sequence[tuple[Image, Item]],
    overlays: dict[str, str],
    forecast: Forecast,
    budget_seconds: float | None,
    options: BatchOptions,
    is_scoring: bool,
    workload: Workload,
    cards: Cards | None,
) -> Iterator[bytes]:
    """`rated` is in order, worst first."""
    searched = [image for image in workload.images if image.missed is not None]
    qualities = [each.finding.quality for each in rated]
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {
        "duration": duration,
        "link": quote,
        "overlay": lambda key: overlays.get(key, ""),
    }
    page = environment.get_template("report.html").generate(
        is_scoring=is_scoring,
        count=len(rated),
        mean=sum(qualities) / max(len(qualities), 1),
        pictured=rated[:MOST_OVERLAYS],
        listed=rated[MOST_OVERLAYS:],
        section_size=CARDS_A_SECTION,
        failed=failed,
        is_annotated=any(each.item.annotation for each in rated),
        problems=Counter(filter(None, (each.item.problem for each in rated))).most_common(),
        budget_seconds=budget_seconds,
        forecast=forecast,
        tasks=Counter(filter(None, forecast.tasks)).most_common(),
        options=options,
        # The curve knows only outlines, and a finder's errors are mostly whole objects.
        chart=_chart(forecast, budget_seconds) if rated and not searched else None,
        cards=cards,
        outlook=outlook_of(searched) if searched else None,
        unlike=sum(image.is_unlike_examples for image in searched),
        next_examples=workload.next_examples,
    )
    return (part.encode(errors="backslashreplace") for part in page)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.0f} s"
    amount, unit = (seconds / 60, "min") if seconds < 3600 else (seconds / 3600, "h")
    return f"{amount:,.1f}".removesuffix(".0") + f" {unit}"


def _chart(forecast: Forecast, budget_seconds: float | None) -> dict[str, Any]:
    """Positions in the template's SVG."""
    curve = forecast.curve
    longest = max(curve[-1].seconds, 1)
    lowest = min(floor(min(point.quality for point in curve) * 10), 9)

    def x(seconds: float) -> float:
        return round(_PLOT_LEFT + min(seconds / longest, 1) * (_PLOT_RIGHT - _PLOT_LEFT), 1)

    def y(quality: float) -> float:
        return round(_PLOT_TOP + (1 - quality) / (1 - lowest / 10) * (_PLOT_BOTTOM - _PLOT_TOP), 1)

    step = next((s for s in _TIME_STEPS if longest / s <= 6), 36_000 * (longest // 216_000 + 1))
    levels = range(10 * lowest, 101, 5 if lowest >= 7 else 10)
    line = [(point.seconds, point.quality) for point in curve] + [(longest, curve[-1].quality)]
    return {
        "line": " ".join(f"{x(seconds)},{y(quality)}" for seconds, quality in line),
        "times": [(x(step * n), step * n) for n in range(int(longest // step) + 1)],
        "levels": [(y(level / 100), level / 100) for level in levels],
        "budget": None
        if budget_seconds is None
        else (x(budget_seconds), y(forecast.expected_quality)),
        "left": _PLOT_LEFT,
        "right": _PLOT_RIGHT,
        "bottom": _PLOT_BOTTOM,
    }
