import csv
import json
import subprocess

import pytest

from maskwright.common.formats.mask_files import load_mask
from maskwright.common.masks.overlap import jaccard
from tests.support.pictures import blob, encoded, grey_scene, save
from tests.support.system import MASKWRIGHT


@pytest.fixture
def run(server, tmp_path):
    def run(*arguments, **variables):
        return subprocess.run(
            [*MASKWRIGHT, *arguments],
            env=server.environment | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


def test_a_folder_goes_to_the_server_and_comes_back_under_its_names(run, tmp_path):
    for name in ("=é 图.png", "x/a.jpg", "x/a.png"):
        save(tmp_path / "in" / name, grey_scene())
    (tmp_path / "in/empty.png").write_bytes(b"")
    (tmp_path / "in/truncated.png").write_bytes(encoded(grey_scene())[:900])

    submitted = run("submit", "in", "--budget", "0", "--method", "classic", "--category", "egg")
    assert submitted.returncode == 1
    assert "Left out empty.png: The file is empty." in submitted.stderr
    batch = submitted.stdout.strip()
    exported = run("export", batch, "--out", "out", "--wait")
    assert "3 ok, 0 pending, 1 failed" in exported.stdout, exported.stderr

    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert [(row["name"], row["mask"]) for row in rows] == [
        ("'=é 图.png", "masks/=é 图.png"),
        ("truncated.png", ""),
        ("x/a.jpg", "masks/x/a.png"),
        ("x/a.png", "masks/x/a.png.png"),
    ]
    assert jaccard(load_mask(tmp_path / "out/masks/x/a.png"), blob()) > 0.8
    coco = json.loads((tmp_path / "out/coco.json").read_bytes())
    assert (len(coco["images"]), len(coco["annotations"])) == (3, 3)
    assert coco["categories"][0]["name"] == "egg"

    assert run("export", batch, "--out", "out").stdout == exported.stdout
    edited = save(tmp_path / "out/masks/x/a.png", ~blob())
    assert run("export", batch, "--out", "out").returncode == 2
    assert edited.read_bytes() == encoded(~blob())


def test_a_wrong_token_or_batch_is_one_line_and_leaves_nothing(run, tmp_path):
    save(tmp_path / "a.png", grey_scene())
    refused = run("submit", "a.png", "--budget", "1m", MASKWRIGHT_TOKEN="a-wrong-token-for-tests")
    unknown = run("export", "nothing", "--out", "out")
    assert "token" in refused.stderr
    assert "batch" in unknown.stderr
    assert [(r.returncode, r.stderr.count("\n")) for r in (refused, unknown)] == [(1, 1)] * 2
    assert not (tmp_path / "out").exists()
