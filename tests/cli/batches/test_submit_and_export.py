import copy
import csv
import json
import subprocess
from collections import Counter

import cv2
import numpy as np
import pytest
import typer

from maskwright.cli.batches.submit import submit
from maskwright.clients.client import Client
from maskwright.clients.http import Refused
from maskwright.common.formats import requests
from maskwright.common.formats.datasets.coco import draw
from maskwright.common.formats.datasets.model import FACTS
from maskwright.common.formats.mask_files import load_mask
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.support.pictures import blob, encoded, grey_scene, save
from tests.support.system import MASKWRIGHT, wait_for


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


SHAPE = (200, 320)
BALLS = {1: (70, 100, 45), 2: (220, 90, 55)}  # each category's centre and radius


def ring(category, upper_half=False):
    x, y, radius = BALLS[category]
    turns = np.linspace(np.pi, 2 * np.pi if upper_half else 3 * np.pi, 24, endpoint=upper_half)
    return np.c_[x + radius * np.cos(turns), y + radius * np.sin(turns)].round(1).ravel().tolist()


def ball(category):
    return draw([ring(category)], None, SHAPE)


def balls_in(folder, names):
    """Pictures of two balls, and a COCO file of them with the oddities that real ones have."""
    pixels = np.random.default_rng(0).integers(90, 110, (*SHAPE, 3), np.uint8)
    for category, colour in [(1, (220, 40, 40)), (2, (40, 60, 220))]:
        pixels[rle.decode(ball(category))] = colour
    coco = {
        "info": {"year": 2020, "note": "é"},
        "licenses": [{"id": 4, "name": "CC BY"}],
        "images": [],
        "annotations": [],
        "categories": [
            {"id": 2, "name": "blue", "supercategory": "ball"},
            {"id": 1, "name": "red"},
        ],
    }
    for number, name in enumerate(names):
        save(folder / name, cv2.GaussianBlur(pixels, (3, 3), 0))
        size = {"width": SHAPE[1], "height": SHAPE[0]}
        coco["images"].append({"id": 90 - number, "file_name": name, "license": 4} | size)
    for category, (x, y, radius) in BALLS.items():  # so no image's records lie together
        for image in coco["images"]:
            coco["annotations"].append(
                {
                    "id": image["id"] * 10 + category,
                    "image_id": image["id"],
                    "category_id": category,
                    "segmentation": [ring(category)],
                    "bbox": [x - radius, y - radius, 2 * radius, 2 * radius],
                    "area": 1.5,
                    "iscrowd": 0,
                    "attributes": {"occluded": False},
                }
            )
    return coco


def work_on(server, batch):
    """Two careful people. Returns the images and categories that they were asked about."""
    asked = set()

    def truth_of(shown):
        category = {"red": 1, "blue": 2}[shown["category"]]
        asked.add((server.http.get(f"/v1/images/{shown['image']['id']}").json()["name"], category))
        return ball(category)

    def fit(mask, truth):
        return jaccard(rle.decode(mask), rle.decode(truth))

    def answer_to(task):
        if task["kind"] == "check":
            fits = {each["id"]: fit(each["mask"], truth_of(each)) for each in task["objects"]}
            return {"verdicts": {name: "good" if fits[name] > 0.8 else "poor" for name in fits}}
        truth = truth_of(task)
        assert (task["hint"]["box"][0] < 100) == (task["category"] == "red")
        if task["kind"] == "pick":
            fits = [fit(each, truth) for each in task["candidates"]]
            return {"choice": int(np.argmax(fits)) if max(fits) > 0.8 else None}
        return {"box": task["hint"]["box"]} if task["kind"] == "box" else {"mask": truth}

    def take_turn(worker):
        reply = server.http.post("/v1/tasks/lease", json={"worker": worker, "batch": batch})
        if reply.status_code == 204:
            return reply.headers["Maskwright-No-Task"] == "finished"
        answer = answer_to(task := reply.json())
        body = answer | {"lease": task["lease"]}
        server.http.post(f"/v1/tasks/{task['id']}/answer", json=body).raise_for_status()
        return False

    wait_for(lambda: take_turn("ann") & take_turn("bo"), seconds=280)
    return asked


def without_ours(record):
    return {
        key: record[key]
        for key in record
        if key not in (*FACTS, "maskwright_id", "polygon_jaccard")
    }


def test_a_coco_file_comes_back_with_only_its_errors_mended(run, server, tmp_path):
    original = balls_in(tmp_path / "in", ["a.png", "b.png"])
    by_id = {each["id"]: each for each in original["annotations"]}
    by_id[901]["segmentation"] = [ring(1, upper_half=True)]
    by_id[892]["segmentation"] = rle.uncompressed(ball(1))  # the other ball's mask
    by_id[902] |= {"segmentation": rle.uncompressed(ball(2)), "iscrowd": 1}
    save(tmp_path / "in/empty.png", grey_scene())
    save(tmp_path / "in/unlisted.png", grey_scene())
    original["images"][0]["focus"] = float("inf")
    original["images"].insert(1, {"id": 5, "file_name": "gone.png", "width": 320, "height": 200})
    height, width = grey_scene().shape[:2]
    original["images"].append({"id": 6, "file_name": "empty.png", "width": width, "height": height})
    original["annotations"].insert(1, by_id[891] | {"id": 1, "image_id": 5})
    original["annotations"].insert(3, by_id[891] | {"id": 2, "image_id": 404})
    (tmp_path / "coco.json").write_text(json.dumps(original))

    submitted = run("submit", "in", "--annotations", "coco.json", "--budget", "10m")
    assert "unlisted.png" in submitted.stderr
    assert "2 failed" in submitted.stderr
    batch = submitted.stdout.strip()
    assert work_on(server, batch) == {("a.png", 1), ("b.png", 2)}
    formats = ["--format", "yolo", "--format", "cutouts"]
    exported = run("export", batch, "--out", "out", "--wait", *formats)
    assert "6 objects of 3 images to out: 4 ok, 0 pending, 2 failed" in exported.stdout

    back = json.loads((tmp_path / "out/coco.json").read_bytes())
    assert [each["file_name"] for each in back.pop("unfinished")] == ["gone.png", "coco.json"]
    expected = copy.deepcopy(original)
    for was, now in zip(expected["annotations"], back["annotations"], strict=True):
        if was["id"] in (901, 892):
            mended = rle.decode(draw(now["segmentation"], None, SHAPE))
            assert jaccard(mended, rle.decode(ball(was["category_id"]))) > 0.9
            assert type(now["segmentation"]) is type(was["segmentation"])
            assert now["area"] == pytest.approx(mended.sum(), rel=0.01)
            was |= {key: now[key] for key in ("segmentation", "area", "bbox")}
    for part in ("images", "annotations"):
        back[part] = list(map(without_ours, back[part]))
    assert back == expected

    labels = {
        path.stem: path.read_text().count("\n") for path in tmp_path.glob("out/yolo/labels/*/*")
    }
    assert labels == {"a": 2, "b": 2, "empty": 0}
    run("export", batch, "--out", "out", "--split", "0/100", "--format", "yolo")
    sides = Counter(path.parent.name for path in tmp_path.glob("out/yolo/*/*/*"))
    assert sides == {"val": 6}


@pytest.fixture
def calls(server, tmp_path, monkeypatch):
    """Lets `submit` run in this process, and counts its POSTs. Ctrl-C comes after `stop_at`."""
    monkeypatch.setenv("MASKWRIGHT_URL", server.url)
    monkeypatch.setenv("MASKWRIGHT_TOKEN", server.token)
    monkeypatch.setattr(requests, "IMAGES_A_REQUEST", 2)
    counts, post, upload = Counter(), Client.post, Client.upload
    counts.stop_at = None

    def count(kind):
        counts[kind] += 1
        if (kind, counts[kind]) == counts.stop_at:
            raise KeyboardInterrupt

    def counted_post(client, path, body=None, **options):
        reply = post(client, path, body, **options)
        count(path.rpartition("/")[2])
        return reply

    def counted_upload(client, *arguments):
        count("attempt")
        counts["upload"] += 1
        return upload(client, *arguments)

    monkeypatch.setattr(Client, "post", counted_post)
    monkeypatch.setattr(Client, "upload", counted_upload)
    return counts


@pytest.mark.parametrize("stop_at", [("attempt", 3), ("batches", 1), ("images", 1), ("start", 1)])
def test_submit_goes_on_after_ctrl_c(calls, server, tmp_path, capsys, stop_at):
    names = [f"{number}.png" for number in range(5)]
    coco = balls_in(tmp_path / "in", names) | {"annotations": []}
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    arguments = {"paths": [tmp_path / "in"], "annotations": tmp_path / "coco.json", "budget": "1m"}
    calls.stop_at = stop_at
    with pytest.raises(typer.Exit) as stopped:
        submit(**arguments, instruction=str(tmp_path))
    assert stopped.value.exit_code == 130
    submit(**arguments, instruction=str(tmp_path))

    batches = server.http.get("/v1/batches").json()["batches"]
    [batch] = [each for each in batches if each["instruction"] == str(tmp_path)]
    assert (capsys.readouterr().out.strip(), calls["upload"]) == (batch["id"], 5)
    assert (batch["started"], batch["budget_seconds"], batch["counts"]["images"]) == (True, 60, 5)


def test_submit_adds_only_what_a_batch_lacks(calls, server, tmp_path, capsys):
    def send(names, **options):
        (tmp_path / "coco.json").write_text(json.dumps(balls_in(tmp_path / "in", names)))
        submit([tmp_path / "in"], annotations=tmp_path / "coco.json", **options)
        return capsys.readouterr().out.strip()

    batch = send(["a.png"], budget="0", method="classic")
    assert send(["a.png", "b.png"], to=batch, budget="25%") == batch
    assert send(["a.png", "b.png"], to=batch) == batch
    status = server.http.get(f"/v1/batches/{batch}").json()
    assert (calls["upload"], status["counts"]["items"], status["budget_seconds"]) == (2, 4, 54)
    with pytest.raises(ValueError, match="Give --annotations"):
        submit([tmp_path / "in"], to=batch)
    with pytest.raises(ValueError, match="--strategy is for a new batch"):
        send(["a.png"], to=batch, strategy="fine")


def test_submit_never_doubles_an_image_that_has_moved_or_changed(calls, server, tmp_path, capsys):
    folder, coco = tmp_path / "set/in", tmp_path / "coco.json"
    coco.write_text(json.dumps(balls_in(folder, ["a.png", "b.png"])))
    submit([folder], annotations=coco, budget="0", method="classic")
    batch = capsys.readouterr().out.strip()

    submit([folder.parent], annotations=coco, to=batch)
    assert "of which the batch had 2" in capsys.readouterr().err
    save(folder / "b.png", np.zeros((*SHAPE, 3), np.uint8))
    with pytest.raises(ValueError, match=r"b\.png differs"):
        submit([folder], annotations=coco, to=batch)
    counts = server.http.get(f"/v1/batches/{batch}").json()["counts"]
    assert (calls["upload"], counts["images"], counts["items"]) == (2, 2, 4)


def test_predictions_that_have_no_ids_can_grow_but_not_change(calls, server, tmp_path, capsys):
    def send(*predictions, **options):
        results = [{"image_id": on, "bbox": [x, 50, 90, 90], "score": 0.9} for on, x in predictions]
        (tmp_path / "results.json").write_text(json.dumps(results))
        submit([tmp_path / "in"], annotations=tmp_path / "results.json", **options)
        return capsys.readouterr().out.strip()

    balls_in(tmp_path / "in", ["a.png", "b.png"])
    batch = send(("b", 20), ("b", 170), budget="0", method="classic")
    send(("a", 20), ("b", 20), ("b", 100), ("b", 170), to=batch)
    with pytest.raises(Refused, match="no ids to tell them apart"):
        send(("a", 21), to=batch)
    assert server.http.get(f"/v1/batches/{batch}").json()["counts"]["items"] == 4
