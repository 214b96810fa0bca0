"""Installs as a user would, away from the checkout and without the development extras."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import workload
from tests.support.pictures import colour_scene, save
from tests.support.system import running_server

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_segment_and_serve_work_once_installed(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    subprocess.run(["venv/bin/pip", "install", "--quiet", "--no-compile", requirement], check=True)
    command = [tmp_path / "venv/bin/maskwright"]

    save(tmp_path / "photos/a.png", colour_scene())
    subprocess.run([*command, "segment", "photos", "--out", "out"], check=True)
    (row,) = csv.DictReader((tmp_path / "out/results.csv").read_text("utf-8-sig").splitlines())
    assert row["status"] == "ok"

    with (
        running_server(tmp_path / "data", command=command) as server,
        workload.patient_client(server.url) as client,
    ):
        workload.check_batch(
            client, workload.finish_batch(client, workload.start_batch(client, 5, "adaptive"))
        )
        assert (
            workload.play_session(client, workload.start_session(client, lexicon="objects"))[
                "notices"
            ]
            == []
        )
        for path in ("/", "/static/shared/style.css"):
            assert server.http.get(path).status_code == 200
