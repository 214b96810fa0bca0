"""Installs as a user would, away from the checkout and without the development extras."""

import csv
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support import discs, workload
from tests.support.pictures import colour_scene, save
from tests.support.receiver import receiving
from tests.support.searches import Search
from tests.support.system import running_server

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


@pytest.fixture(params=["wheel", "git"])
def command(request, tmp_path, monkeypatch):
    """The installed `maskwright`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    requirement = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    subprocess.run(["venv/bin/pip", "install", "--quiet", "--no-compile", requirement], check=True)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/torch"))
    return [tmp_path / "venv/bin/maskwright"]


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_every_job_works_once_installed(command, tmp_path):
    save(tmp_path / "photos/a.png", colour_scene())
    subprocess.run([*command, "segment", "photos", "--out", "out"], check=True)
    assert [row["status"] for row in rows("out/results.csv")] == ["ok"]

    truth = discs.write_photos(tmp_path / "discs", "abc")
    discs.write_examples(tmp_path / "examples.json", {n: truth[n] for n in ("a.png", "b.png")})
    learn = ["segment", "discs", "--examples", "examples.json", "--out", "found"]
    subprocess.run([*command, *learn], check=True)
    found = Counter((row["name"], row["category"]) for row in rows("found/results.csv"))
    assert found == Counter((name, category) for name in truth for category, _ in truth[name])

    with (
        receiving() as receiver,
        running_server(tmp_path / "data", command=command, webhook_allow=receiver.host) as server,
        workload.patient_client(server.url) as client,
    ):
        run = workload.start_batch(client, 5, "adaptive")
        workload.check_batch(client, workload.finish_batch(client, run))
        Search(client, receiver).start().finish().check()
        session = workload.play_session(client, workload.start_session(client, lexicon="objects"))
        assert session["notices"] == []
        for path in ("/", "/static/shared/style.css"):
            assert server.http.get(path).status_code == 200
