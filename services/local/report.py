"""report.html: one file, with no script and nothing to fetch."""

import base64
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import floor
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..allocator.model.options import BatchOptions
from ..allocator.planning.forecast import Forecast
from ..common.formats.exports import ExportItem

MOST_OVERLAYS = 1000  # about 15 MB; the better masks are listed without a picture
CARDS_A_SECTION = 100
_PLOT_LEFT, _PLOT_RIGHT, _PLOT_TOP, _PLOT_BOTTOM = 44, 604, 12, 212
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18_000, 36_000)


class Entry(NamedTuple):
    item: ExportItem
    interval: tuple[float, float]
    overlay_key: str


def write_report(
    worst_first: Sequence[Entry],
    overlay: Callable[[str], bytes | None],
    forecast: Forecast,
    budget_seconds: float | None,
    options: BatchOptions,
    is_scoring: bool,
) -> Iterator[bytes]:
    rated = [entry for entry in worst_first if entry.item.status == "ok"]
    qualities = [entry.item.quality or 0 for entry in rated]
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {
        "duration": duration,
        "link": quote,
        "overlay": lambda key: base64.b64encode(overlay(key) or b"").decode(),
    }
    page = environment.get_template("report.html").generate(
        is_scoring=is_scoring,
        count=len(rated),
        mean=sum(qualities) / max(len(qualities), 1),
        pictured=rated[:MOST_OVERLAYS],
        listed=rated[MOST_OVERLAYS:],
        section_size=CARDS_A_SECTION,
        failed=[entry.item for entry in worst_first if entry.item.status == "failed"],
        budget_seconds=budget_seconds,
        forecast=forecast,
        tasks=Counter(filter(None, forecast.tasks)).most_common(),
        options=options,
        chart=_chart(forecast, budget_seconds) if rated else None,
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
