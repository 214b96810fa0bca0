"""The trial log as JSON and as CSV, which hold the same."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from ...common.errors import InvalidInput
from ...common.formats.datasets.writing import csv_lines
from ...common.values import first_fault
from .rows import Trial

LogFormat = Literal["json", "csv"]
Row = dict[str, Any]
LogSource = str | Path | Sequence[Mapping[str, Any]]

_NESTED = ("view", "area", "mask", "details")  # JSON within a CSV cell
_LONGEST_CELL = 2**30


def rows_of(trials: Sequence[Trial]) -> list[Row]:
    return [
        trial.model_dump(mode="json")
        | {"details": trial.details.model_dump(mode="json", exclude_none=True)}
        for trial in trials
    ]


def write_log(rows: Sequence[Row], format: LogFormat) -> bytes:
    if format == "json":
        return ("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n").encode()
    columns = list(Trial.model_fields)
    return b"".join(csv_lines(columns, ([_cell(row[name]) for name in columns] for row in rows)))


def format_of(path: Path) -> LogFormat:
    if (suffix := path.suffix.lower()) not in (".csv", ".json"):
        raise InvalidInput(f"A trial log is a .csv or a .json file, and {path.name} is neither.")
    return "csv" if suffix == ".csv" else "json"


def read_log(source: LogSource) -> list[Trial]:
    """A whole log, from a file or from its rows."""
    rows = _read_file(Path(source)) if isinstance(source, str | Path) else source
    trials = []
    for number, row in enumerate(rows, start=1):
        try:
            trials.append(Trial.model_validate(row))
            trials[-1].played()
        except ValidationError as error:
            raise InvalidInput(f"Row {number} of the log: {first_fault(error)}") from None
    if [trial.turn for trial in trials] != list(range(1, len(trials) + 1)):
        raise InvalidInput("The log's rows must hold every turn from 1, in order.")
    if not trials:
        raise InvalidInput("The log holds no moves.")
    return trials


def _cell(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value, separators=(",", ":"))
    return int(value) if isinstance(value, bool) else value


def _read_file(path: Path) -> Sequence[Any]:
    format = format_of(path)
    try:
        text = path.read_text("utf-8-sig")
        rows = json.loads(text) if format == "json" else _read_csv(text)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, csv.Error) as error:
        raise InvalidInput(f"{path} is not a trial log in UTF-8: {error}") from None
    if not isinstance(rows, list):
        raise InvalidInput(f"{path} is not a trial log, which is a list of rows.")
    return rows


def _read_csv(text: str) -> list[Row]:
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.DictReader(io.StringIO(text))
    if "turn" not in (reader.fieldnames or ()):
        raise ValueError("its first line does not name the columns, with commas between them")
    return [
        {name: json.loads(cell) if name in _NESTED else cell for name, cell in row.items() if cell}
        for row in reader
        if any(row.values())
    ]
