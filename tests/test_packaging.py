"""Installs as a user would, away from the checkout and without the development extras."""

import csv
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.support import discs, workload
from tests.support.pictures import colour_scene, save
from tests.support.players import OBJECT, PIXELS
from tests.support.receiver import receiving
from tests.support.system import running_server, wait_for

ROOT = Path(__file__).parents[1]
GUIDE = ROOT / "docs/guides/integrating.md"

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


def counts(out):
    return Counter((row["name"], row["category"]) for row in rows(f"{out}/results.csv"))


def test_every_job_works_once_installed(command, tmp_path):
    save(tmp_path / "one/a.png", colour_scene())
    subprocess.run([*command, "segment", "one", "--out", "masked"], check=True)
    assert [row["status"] for row in rows("masked/results.csv")] == ["ok"]

    truth = discs.write_photos(tmp_path / "photos", "abc")
    wanted = Counter((name, category) for name in truth for category, _ in truth[name])
    discs.write_examples(tmp_path / "examples.json", {n: truth[n] for n in ("a.png", "b.png")})
    learn = ["segment", "photos", "--examples", "examples.json", "--out", "found"]
    subprocess.run([*command, *learn], check=True)
    assert counts("found") == wanted

    with (
        receiving() as receiver,
        running_server(tmp_path / "data", command=command, webhook_allow=receiver.host) as server,
        workload.patient_client(server.url) as client,
    ):
        notebook = re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
        notebook += "assert results._repr_html_().count('<img') == 3"
        subprocess.run(["venv/bin/python", "-c", notebook], env=server.environment, check=True)
        assert counts("out") == wanted

        run = workload.start_batch(client, 5, "adaptive", webhook=receiver.webhook)
        workload.check_batch(client, workload.finish_batch(client, run))
        wait_for(lambda: "batch.done" in receiver.types)
        image = client.upload(PIXELS).id
        clicked = client.post(f"/v1/images/{image}/assist", {"clicks": [[108, 46, 1]]})
        assert jaccard(rle.decode(clicked["mask"]), OBJECT) > 0.9
        session = workload.play_session(client, workload.start_session(client, lexicon="objects"))
        assert session["notices"] == []
        for path in ("/", "/static/shared/style.css"):
            assert server.http.get(path).status_code == 200
        assert server.tracebacks() == []
