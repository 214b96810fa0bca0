import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser

import numpy as np
import pytest
import yaml

from maskwright.cli.main import main
from maskwright.common.formats.mask_files import load_mask
from maskwright.common.formats.output_folder import open_output_folder
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from maskwright.local import pipeline, ratings, report
from tests.support.pictures import blob, encoded, grey_scene, ring_and_dot, save, tiff


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in `tmp_path`, and returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, out="out", method="classic"):
        monkeypatch.setattr(
            sys, "argv", ["maskwright", *arguments, "--out", out, "--method", method]
        )
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, "".join(capsys.readouterr())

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


def results(folder="out"):
    with open(f"{folder}/results.csv", encoding="utf-8", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def column(name, folder="out"):
    return [row[name] for row in results(folder)]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.tags if name == tag]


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


def damaged():
    mask = np.zeros_like(blob())
    mask[:, :3] = mask[:2] = True
    return mask


def test_score_lists_a_folder_of_masks_worst_first(run, photos, tmp_path):
    save(photos / "d.png", grey_scene())
    save(photos / "truth/a_mask.png", blob().astype(np.uint8))
    save(photos / "truth/b.jpg", damaged() * np.uint8(255), "JPEG")
    save(photos / "truth/c.png", blob().T)
    save(photos / "truth/stray.png", blob())

    status, said = run("score", "photos", "photos/truth")

    assert status == 1
    assert "stray.png" in said
    assert column("name") == ["b.png", "a.png", "c.png", "d.png"]
    assert column("status") == ["ok", "ok", "failed", "failed"]
    assert "upright" in column("error")[2]
    assert np.array_equal(load_mask("out/masks/a.png"), blob())


def test_score_rates_each_annotation_of_a_coco_file_as_any_object(run, photos, tmp_path, requests):
    masks = [(1, blob()), (1, damaged()), (2, blob()), (3, blob()), (4, blob())]
    names = ["D:\\photos\\a.png", "b.png", "c.png", "lost.png"]
    document = {
        "images": [{"id": id, "file_name": name} for id, name in enumerate(names, 1)],
        "annotations": [
            {"id": f"n{id}", "image_id": image, "segmentation": rle.encode(mask), "iscrowd": 1}
            for id, (image, mask) in enumerate(masks)
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(document), encoding="utf-8-sig")

    assert run("score", "photos", "coco.json")[0] == 1

    assert column("annotation") == ["n1", "n0", "n2", "n3", "n4"]
    assert column("mask")[:3] == ["masks/a-n1.png", "masks/a-n0.png", "masks/b.png"]
    assert [request.primary for request in requests] == [False] * 4
    written = json.loads((tmp_path / "out/coco.json").read_bytes())
    assert [annotation["image_id"] for annotation in written["annotations"]] == [1, 1, 2, 3, 4]


def test_score_reads_what_segment_wrote(run, photos):
    shutil.copy(photos / "a.png", photos / "a.jpg")
    run("segment", "photos")
    for masks, out in [("out/masks", "by-name"), ("out/coco.json", "by-coco")]:
        assert run("score", "photos", masks, out=out)[0] == 0
        assert sorted(column("name", out)) == column("name")


def test_a_plane_is_taken_from_a_stack_of_masks_too(run, tmp_path):
    masks = np.stack([ring_and_dot((60, 90)), blob()]).astype(np.uint8)
    (tmp_path / "a.tif").write_bytes(tiff(np.stack([grey_scene()] * 2)))
    (tmp_path / "b.tif").write_bytes(tiff(masks))
    assert run("score", "a.tif", "b.tif", "--plane", "1")[0] == 0
    assert np.array_equal(load_mask("out/masks/a.png"), blob())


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


BOX = list(bounding_box(blob()))


def write_coco(path, *annotations, names=("a.png", "b.png")):
    document = {
        "images": [{"id": id, "file_name": name} for id, name in enumerate(names, 1)],
        "annotations": [
            {"id": id, "image_id": 1, "category_id": 3} | fields
            for id, fields in enumerate(annotations)
        ],
        "categories": [{"id": 3, "name": "egg"}],
    }
    path.write_text(json.dumps(document))
    return document


def test_boxes_become_a_training_set_in_every_format(run, photos, tmp_path):
    write_coco(tmp_path / "boxes.json", {"bbox": BOX, "score": 0.6})
    formats = [f"--format={name}" for name in ("yolo", "labels", "cutouts", "coco-polygons")]

    status, said = run("segment", "photos", "--annotations", "boxes.json", *formats)

    assert status == 0
    assert "Skipped 1 image (not in the annotations)" in said
    assert "yolo: the polygons lose nothing" in said
    [row], out = results(), tmp_path / "out"
    mask = load_mask(out / row["mask"])
    assert jaccard(mask, blob()) > 0.8
    assert (row["category"], row["source"], row["area"]) == ("egg", "auto", str(mask.sum()))
    coco = json.loads((out / "coco.json").read_bytes())
    [found] = coco["annotations"]
    assert [image["file_name"] for image in coco["images"]] == ["a.png", "b.png"]
    assert (found["bbox"], found["score"], found["quality"]) == (BOX, 0.6, float(row["quality"]))
    assert np.array_equal(rle.decode(found["segmentation"]), mask)
    assert np.array_equal(load_mask(out / "cutouts/a.png").sum(), mask.sum())
    assert (out / "counts.csv").read_text().splitlines()[1:] == [
        '"a.png","egg",1,"ok",""',
        '"b.png","",0,"ok",""',
    ]
    for export in ("yolo/data.yaml", "coco-polygons.json", "labels"):
        run("score", "photos", f"out/{export}", out=f"again/{export}")
        assert np.array_equal(load_mask(f"again/{export}/masks/a.png"), mask), export


def test_the_default_model_masks_and_scores_annotations_and_resumes(run, photos, tmp_path):
    write_coco(tmp_path / "boxes.json", {"bbox": BOX}, {"bbox": BOX, "image_id": 2})
    for _ in range(2):
        assert run("segment", "photos", "--annotations", "boxes.json", method="neural")[0] == 0
    assert jaccard(load_mask("out/masks/a.png"), blob()) > 0.8
    assert run("score", "photos", "out/coco.json", out="again", method="neural")[0] == 0
    scored = json.loads((tmp_path / "again/coco.json").read_bytes())["annotations"]
    assert [each["quality"] > 0.7 for each in scored] == [True, True]


def test_an_export_holds_nothing_of_an_earlier_run(run, photos, tmp_path):
    run("segment", "photos", "--format", "yolo", "--split", "0/100")
    (photos / "c.png").write_bytes(b"")
    status, said = run("segment", "photos", "--format", "yolo", "--split", "100/0")
    assert status == 1
    assert "2 train, 0 val" in said
    assert "yolo: left out 1 unfinished image" in said
    home = tmp_path / "out/yolo"
    assert sorted(path.relative_to(home).as_posix() for path in home.glob("*/*/*")) == [
        *("images/train/a.png", "images/train/b.png", "labels/train/a.txt", "labels/train/b.txt")
    ]
    assert yaml.safe_load((home / "data.yaml").read_text())["val"] == "images/train"
    assert not (tmp_path / "out/masks/c.png").exists()


def test_a_folder_of_the_users_own_is_never_filled_with_an_export(run, photos, tmp_path, orders):
    save(tmp_path / "out/labels/theirs.png", blob())
    assert run("segment", "photos", "--format", "labels")[0] == 2
    assert not orders


def test_score_names_a_mask_that_lies_off_its_box(run, photos, tmp_path):
    runs = rle.encode(blob())
    wrong = {"segmentation": runs, "bbox": [0, 0, 12, 12], "image_id": 2}
    write_coco(tmp_path / "coco.json", {"segmentation": runs, "bbox": BOX}, wrong)
    assert run("score", "photos", "coco.json")[0] == 0
    worst, fine = results()
    assert (worst["annotation"], fine["problem"]) == ("1", "")
    assert worst["problem"] == "wrong object"
    assert worst["problem"] in Page(tmp_path / "out/report.html").text
    annotations = json.loads((tmp_path / "out/coco.json").read_bytes())["annotations"]
    assert [each.get("problem") for each in annotations] == [None, worst["problem"]]


def test_an_item_that_the_model_cannot_do_fails_alone_and_is_tried_again(
    run, photos, tmp_path, monkeypatch, requests
):
    real = pipeline.run_requests

    def fussy(picture, asked, model):
        if any(request.box[0] == 1 for request in asked):
            raise RuntimeError("no")
        return real(picture, asked, model)

    write_coco(tmp_path / "boxes.json", {"bbox": BOX}, {"bbox": [1, 1, 20, 20]})
    monkeypatch.setattr(pipeline, "run_requests", fussy)
    assert run("segment", "photos", "--annotations", "boxes.json")[0] == 1
    assert column("error") == ["", "RuntimeError: no"]
    coco = json.loads((tmp_path / "out/coco.json").read_bytes())
    assert [image["file_name"] for image in coco["images"]] == ["b.png"]
    monkeypatch.setattr(pipeline, "run_requests", real)
    assert run("segment", "photos", "--annotations", "boxes.json")[0] == 0
    assert len(requests) == 2


def test_a_label_image_is_scored_object_by_object_unless_one_is_asked_for(run, photos, tmp_path):
    save(tmp_path / "labels/a.png", (blob() + 2 * damaged()).astype(np.uint8))
    assert run("score", "photos", "labels")[0] == 0
    assert sorted(column("mask")) == ["masks/a-1.png", "masks/a-2.png"]
    run("score", "photos/a.png", "labels", "--objects", "one")
    assert np.array_equal(load_mask(f"out/{column('mask')[0]}"), blob() | damaged())


def test_resuming_is_by_image_and_costs_little_room(run, photos, tmp_path, requests, monkeypatch):
    masks = [{"segmentation": rle.encode(np.roll(blob(), shift, 1))} for shift in range(100)]
    write_coco(tmp_path / "coco.json", *masks, masks[0] | {"image_id": 2})
    run("score", "photos", "coco.json")
    assert (tmp_path / "out/.maskwright/ledger.sqlite").stat().st_size < 40_000 + 100 * 1000
    first = results(), (tmp_path / "out/report.html").read_bytes()
    with monkeypatch.context() as patch:
        for module in (ratings, report):
            patch.setattr(module, "load_picture", None)
        assert "101 kept" in run("score", "photos", "coco.json")[1]
    assert (results(), (tmp_path / "out/report.html").read_bytes()) == first
    write_coco(tmp_path / "coco.json", *masks, masks[1] | {"image_id": 2})
    assert "100 kept" in run("score", "photos", "coco.json")[1]
    assert len(requests) == 102


STALLS_ON_THE_THIRD = """
import pathlib, time
from maskwright.cli.main import main
from maskwright.local import pipeline
real, calls = pipeline.run_requests, []
def stalling(*given):
    calls.append(1)
    if len(calls) == 3:
        pathlib.Path("stalled").touch()
        time.sleep(600)
    return real(*given)
pipeline.run_requests = stalling
main()
"""


def test_ctrl_c_does_not_wait_for_the_model_and_keeps_finished_items(
    run, photos, tmp_path, requests
):
    write_coco(tmp_path / "coco.json", *[{"segmentation": rle.encode(blob())}] * 5)
    arguments = ["score", "photos", "coco.json", "--out", "out", "--method", "classic"]
    with subprocess.Popen(
        [sys.executable, "-c", STALLS_ON_THE_THIRD, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            while command.poll() is None and not (tmp_path / "stalled").exists():
                time.sleep(0.05)
            command.send_signal(signal.SIGINT)
            said = command.communicate(timeout=60)[1]
        finally:
            command.kill()
    assert command.returncode == 130
    assert "2/5" in said
    assert "5 masks (2 kept" in run("score", "photos", "coco.json")[1]
    assert len(requests) == 3
