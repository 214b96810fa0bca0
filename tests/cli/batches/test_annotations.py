"""`score`, and `segment` with annotations."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import yaml

from maskwright.common.formats.mask_files import load_mask
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from maskwright.local import pipeline, ratings, report
from tests.support.pictures import blob, grey_scene, ring_and_dot, save, tiff
from tests.support.results import Page, column, results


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


def test_the_report_starts_with_the_least_likely_object_even_at_a_score_of_0(run, photos, tmp_path):
    mask = {"segmentation": rle.encode(blob())}
    write_coco(tmp_path / "coco.json", mask | {"score": 0.5}, mask | {"score": 0, "image_id": 2})
    assert run("score", "photos", "coco.json")[0] == 0
    assert Page(tmp_path / "out/report.html").values("a", "href") == ["masks/b.png", "masks/a.png"]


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
        patch.setattr(ratings, "load_picture", None)
        patch.setattr(report, "picture_of", None)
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
