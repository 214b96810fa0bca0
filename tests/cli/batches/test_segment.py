"""`segment` on a plain folder of images."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from maskwright.common.formats.mask_files import load_mask
from maskwright.common.formats.output_folder import open_output_folder
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from maskwright.local import pipeline, report
from tests.support.pictures import blob, encoded, grey_scene, ring_and_dot, save
from tests.support.results import Page, column, results


def test_every_image_gets_its_own_row_and_mask_under_its_own_name(run, tmp_path):
    names = ["IMG 01.JPG", "é 图.png", "a.jpg", "a.png", "x/a.png", "y/a.png", "<b>x</b>.png"]
    names += ["=1+1.png", "scan"]
    for name in names:
        save(tmp_path / "in" / name, grey_scene())
    for name in (".DS_Store", "Thumbs.db", "._a.jpg", "notes.txt"):
        (tmp_path / "in" / name).write_bytes(b"\0\5\26\7 not a picture")

    status, said = run("segment", "in")

    assert status == 0
    assert "Skipped 4 files" in said
    assert {name.removeprefix("'") for name in column("name")} == set(names)
    assert "'=1+1.png" in column("name")
    assert len(set(column("mask"))) == len(names)
    coco = json.loads((tmp_path / "out/coco.json").read_bytes())
    for row, annotation in zip(results(), coco["annotations"], strict=True):
        mask = load_mask(f"out/{row['mask']}")
        assert jaccard(mask, blob()) > 0.8
        assert np.array_equal(rle.decode(annotation["segmentation"]), mask)
    page = Page(tmp_path / "out/report.html")
    assert "<b>x</b>.png" in page.text
    assert "predicted, not measured" in page.text
    assert not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    assert [source[:15] for source in page.values("img", "src")] == ["data:image/jpeg"] * len(names)


def test_names_that_clash_across_inputs_or_are_not_utf_8_stay_apart(run, tmp_path):
    for name in ("one/a.png", "two/a.png", os.fsdecode(b"two/caf\xe9.png")):
        save(tmp_path / name, grey_scene())
    assert run("segment", "one", "two", "one/a.png")[0] == 0
    assert column("name") == ["one/a.png", "two/a.png", "caf%E9.png"]
    assert column("mask")[2] == "masks/caf%E9.png"


def test_broken_files_fail_alone_with_their_cause(run, photos):
    (photos / "a.png").write_bytes(b"")
    (photos / "b.png").write_bytes(encoded(grey_scene())[:900])
    (photos / "d.png").symlink_to("gone.png")
    assert run("segment", "photos")[0] == 1
    assert column("status") == ["failed", "failed", "ok", "failed"]
    causes = ["empty", "truncated", "", "No such file"]
    assert all(cause in error for cause, error in zip(causes, column("error"), strict=True))
    assert column("mask") == ["", "", "masks/c.png", ""]


@pytest.mark.parametrize("method", ["classic", "neural"])
def test_an_image_with_nothing_in_it_gets_a_low_quality(run, tmp_path, method):
    images = {
        "dot": np.full((1, 1), 9, np.uint8),
        "one colour": np.full((40, 60, 3), (200, 30, 90), np.uint8),
        "row": np.arange(200, dtype=np.uint8)[None],
        "spot in a row": grey_scene()[25:26],
    }
    for name, pixels in images.items():
        save(tmp_path / "in" / f"{name}.png", pixels)
    assert run("segment", "in", method=method)[0] == 0
    for row, pixels in zip(results(), images.values(), strict=True):
        assert 0 <= float(row["quality"]) < 0.4, row
        assert load_mask(f"out/{row['mask']}").shape == pixels.shape[:2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["photos", "--budget", "90"], "90s"),
        (["photos", "--plane", "top"], "'max'"),
        (["photos", "--workforce-quality", "7"], "--workforce-quality"),
        (["photos", "--model", "photos/a.png"], "quality model"),
        (["absent"], "does not exist"),
        (["empty"], "no images"),
    ],
)
def test_bad_usage_is_status_2(run, photos, tmp_path, arguments, message):
    (tmp_path / "empty").mkdir()
    status, said = run("segment", *arguments)
    assert status == 2
    assert message in said
    assert not (tmp_path / "out/results.csv").exists()


def test_a_budget_suggests_tasks_for_the_worst_masks_without_remaking_any(run, photos, orders):
    save(photos / "noise.png", np.zeros((60, 90), np.uint8))
    run("segment", "photos")
    assert column("suggested_task") == [""] * 4
    run("segment", "photos", "--budget", "10 s")
    assert column("suggested_task")[3]
    assert len(orders) == 4


def test_a_second_run_does_only_what_changed(run, photos, tmp_path, orders):
    run("segment", "photos")
    first = results()
    save(photos / "a.png", grey_scene(np.roll(blob(), 20, axis=1)))
    save(photos / "b.jpg", grey_scene())
    (tmp_path / "out/masks/c.png").unlink()

    assert "2 kept from an earlier run" in run("segment", "photos")[1]

    assert len(orders) == 3 + 2
    assert results()[2:] == first[1:]
    assert column("mask") == ["masks/a.png", "masks/b.jpg.png", "masks/b.png", "masks/c.png"]
    assert jaccard(load_mask("out/masks/a.png"), np.roll(blob(), 20, axis=1)) > 0.8
    assert jaccard(load_mask("out/masks/c.png"), blob()) > 0.8
    run("segment", "photos/c.png", "--tool", "grabcut")
    assert column("origin") == ["grabcut"]


def test_an_interrupted_run_keeps_what_it_finished(run, photos, orders, monkeypatch):
    recording = pipeline.run_request

    def interrupt_the_second(*given, **named):
        if len(orders) == 1:
            raise KeyboardInterrupt
        return recording(*given, **named)

    monkeypatch.setattr(pipeline, "run_request", interrupt_the_second)
    # One at a time, or a thread of this run could reach the pipeline during the next.
    assert run("segment", "photos", "--jobs", "1")[0] == 130
    monkeypatch.setattr(pipeline, "run_request", recording)
    assert run("segment", "photos")[0] == 0
    assert len(orders) == 3


def test_unrelated_and_edited_files_are_never_overwritten(run, photos, tmp_path):
    theirs = save(tmp_path / "out/masks/a.png", ring_and_dot())
    run("segment", "photos")
    edited = save(tmp_path / "out/masks/b.png", ring_and_dot())
    assert "as you edited" in run("segment", "photos")[1]
    assert column("mask") == ["masks/a.png.png", "masks/b.png.png", "masks/c.png"]
    assert theirs.read_bytes() == edited.read_bytes() == encoded(ring_and_dot())

    (photos / "results.csv").write_text("a year of work")
    assert run("segment", "photos", out="photos")[0] == 2
    assert (photos / "results.csv").read_text() == "a year of work"
    assert "holds the results of `maskwright segment`" in run("score", "photos", "out/masks")[1]


@pytest.mark.parametrize("out", ["photos", "photos/out"])
def test_its_own_masks_are_never_read_as_input(run, photos, out):
    run("segment", "photos", out=out)
    assert "Skipped" not in run("segment", "photos", f"{out}/masks", out=out)[1]
    run("segment", "photos", out="elsewhere")
    assert column("name", out) == column("name", "elsewhere") == ["a.png", "b.png", "c.png"]


def test_two_runs_cannot_share_a_folder(run, photos, tmp_path):
    with open_output_folder(tmp_path / "out", "segment"):
        assert "another command is writing" in run("segment", "photos")[1]


def test_a_large_report_pictures_only_the_worst(run, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_OVERLAYS", 2)
    save(photos / "z #1.png", np.zeros((60, 90), np.uint8))
    run("segment", "photos")
    page = Page(tmp_path / "out/report.html")
    assert len(page.values("img", "src")) == 2
    assert page.values("a", "href")[0] == "masks/z%20%231.png"
    assert len(page.values("a", "href")) == 4


def test_closed_folders_fail_with_their_cause(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)

    def segment(out):
        command = [sys.executable, "-m", "maskwright.cli", "segment", "photos", "--out", out]
        done = subprocess.run(
            [*as_a_user, *command, "--method", "classic"], capture_output=True, text=True
        )
        return done.returncode, done.stderr.partition(":")[2].strip()

    (photos / "lost+found").mkdir(mode=0)
    assert segment("out")[0] == 1
    assert column("status") == ["ok", "ok", "ok", "failed"]
    assert "lost+found: Permission denied" in column("error")[3]
    (tmp_path / "out/.maskwright/ledger.sqlite").chmod(0o444)
    for out in ("out", "photos/lost+found/out"):
        status, message = segment(out)
        assert status == 2
        assert message.startswith(f"Cannot write to {out}")
