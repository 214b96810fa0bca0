"""The entry point: lists the commands, and turns our errors into a line and an exit status."""

import os
import sys
from importlib import import_module

import typer

from ..common.errors import InvalidInput, MaskwrightError

# Function name -> module.
_COMMANDS = {
    "segment": "batches.segment",
    "score": "batches.score",
    "serve": "server.serve",
    "submit": "batches.submit",
    "export": "batches.export",
    "signin": "server.tokens",
    "train": "train",
    "lsl": "lsl",
    "trials": "trials",
    "label_studio": "label_studio",
    "gateway": "server.processes",
    "worker": "server.processes",
    "backup": "server.backup",
    "restore": "server.backup",
}
_EXPERIMENTS = (
    "quality",
    "annotations",
    "finding",
    "allocation",
    "batch",
    "sessions",
    "gateway",
    "predictor",
    "coarse",
    "fine",
)


def _group(summary: str) -> typer.Typer:
    # Rich's help and tracebacks double the start-up time, and the latter can print secrets.
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def _add(group: typer.Typer, name: str, module: str, function: str) -> None:
    group.command(name)(getattr(import_module(f".{module}", __package__), function))


def build() -> typer.Typer:
    app = _group("Object masks for the least human effort.")
    for function, module in _COMMANDS.items():
        _add(app, function.replace("_", "-"), module, function)
    token = _group("Create, list and revoke tokens.")
    for function in ("create_token", "list_tokens", "revoke_token"):
        _add(token, function.partition("_")[0], "server.tokens", function)
    app.add_typer(token, name="token")
    evaluate = _group("Run an experiment with simulated people on labelled data.")
    for topic in _EXPERIMENTS:
        _add(evaluate, topic, f"evaluate.{topic}", f"evaluate_{topic}")
    app.add_typer(evaluate, name="evaluate")
    return app


def main() -> None:
    # We run a process a core. More threads in each slow them all down, and hang after a fork.
    for variable in (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ):
        os.environ.setdefault(variable, "1")
    try:
        build()(prog_name="maskwright")
    except MaskwrightError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
