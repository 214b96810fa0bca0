"""How every experiment reports: a table on the terminal, and JSON and a plot in a folder."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rich.console import Console
from rich.table import Table

PANELS_ACROSS = 3


@dataclass(frozen=True)
class Panel:
    """One plot: for each name in the legend, its x and y values."""

    title: str
    x_label: str
    y_label: str
    series: Mapping[str, tuple[ArrayLike, ArrayLike]]
    scatter: bool = False
    log_x: bool = False


def mean_and_error(values: ArrayLike) -> tuple[float, float]:
    """The mean and its standard error, which is 0 for a single value."""
    array = np.asarray(values, np.float64)
    error = array.std(ddof=1) / math.sqrt(array.size) if array.size > 1 else 0
    return float(array.mean()), float(error)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print floats to three decimals, and everything else as plain text."""
    table = Table(*header, title=title, title_justify="left", box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row))
    # A wide line that wraps is better than a figure cut short.
    console = Console(markup=False, highlight=False, emoji=False, width=200)
    console.print(table)
    console.print()


def print_rows(title: str, heading: str, rows: Mapping[str, Mapping[str, object]]) -> None:
    """Named rows, whose cells are named by their columns."""
    header = [heading, *next(iter(rows.values()))]
    print_table(title, header, ([name, *row.values()] for name, row in rows.items()))


def save_results(out: Path, name: str, results: Any, panels: Sequence[Panel] = ()) -> None:
    """Write `name`.json, where arrays become lists, and plot the panels in `name`.png."""
    out.mkdir(parents=True, exist_ok=True)
    written = [out / f"{name}.json"]
    written[0].write_text(json.dumps(results, indent=1, default=lambda array: array.tolist()))
    if panels and find_spec("matplotlib"):
        written.append(out / f"{name}.png")
        _plot(panels, written[1])
    elif panels:
        print("For the plot, install matplotlib, as the `evaluate` extra does.")
    print("Wrote", " and ".join(map(str, written)))


def _plot(panels: Sequence[Panel], path: Path) -> None:
    from matplotlib.figure import Figure

    across, down = min(len(panels), PANELS_ACROSS), math.ceil(len(panels) / PANELS_ACROSS)
    figure = Figure(figsize=(5 * across, 4 * down), layout="constrained")
    for number, panel in enumerate(panels, start=1):
        axes = figure.add_subplot(down, across, number)
        style = {"marker": ".", "linestyle": "", "alpha": 0.4} if panel.scatter else {}
        for label, (x, y) in panel.series.items():
            axes.plot(x, y, label=label, **style)  # type: ignore[arg-type]
        axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
        axes.set_xscale("log" if panel.log_x else "linear")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=110)
