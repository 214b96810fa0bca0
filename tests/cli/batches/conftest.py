import sys

import pytest

from maskwright.cli.main import main
from maskwright.local import pipeline
from tests.support.pictures import grey_scene, save


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command in `tmp_path`, and returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["maskwright", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, "".join(capsys.readouterr())

    return command


@pytest.fixture
def run(command):
    def run(*arguments, out="out", method="classic"):
        return command(*arguments, "--out", out, "--method", method)

    return run


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / "photos" / f"{name}.png", grey_scene(seed=seed))
    return tmp_path / "photos"


@pytest.fixture
def orders(monkeypatch):
    """The requests that reach the real pipeline."""
    seen, real = [], pipeline.run_request
    monkeypatch.setattr(
        pipeline,
        "run_request",
        lambda *given, **named: seen.append(given[1]) or real(*given, **named),
    )
    return seen


@pytest.fixture
def requests(monkeypatch):
    """Those that reach it for annotations."""
    seen, real = [], pipeline.run_requests
    monkeypatch.setattr(pipeline, "run_requests", lambda *a: seen.extend(a[1]) or real(*a))
    return seen
