"""Annotations that are brought in, mended and exported, with the real workers and models."""

import csv
import json
from pathlib import PurePosixPath

import numpy as np
import pytest
from playwright.sync_api import expect

from maskwright.common.formats.datasets.splits import side_of
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from tests.browser.hands import Hands
from tests.browser.operate import steps
from tests.browser.operate.steps import (
    assert_match,
    begin,
    centre,
    check_both_sizes,
    drop,
    status_of,
)
from tests.support import discs
from tests.support.pictures import save
from tests.support.system import wait_for


@pytest.mark.slow
def test_a_file_with_planted_errors_is_mended(server, operator, tmp_path, check_accessibility):
    page, truth = operator, discs.write_photos(tmp_path / "set/images", "abc")
    planted = {name: list(objects) for name, objects in truth.items() if name != "c.png"}
    (_, halved), (_, mislabelled), (_, missed) = truth["a.png"][:3]
    stray = np.zeros(discs.SHAPE, bool)
    stray[1:6, 60:100] = True
    left_half = halved & (np.arange(discs.SHAPE[1]) < centre(halved)[0])
    planted["a.png"][:3] = [("red", left_half), ("red", mislabelled)]
    planted["b.png"] += [("blue", stray)]
    document = discs.write_examples(tmp_path / "set/coco.json", planted)
    document["annotations"][0]["bbox"] = bounding_box(halved)
    document["annotations"].append({"id": 9, "image_id": 99, "bbox": [1, 1, 5, 5]})
    (tmp_path / "set/coco.json").write_text(json.dumps(document))

    begin(page, tmp_path / "set", images=3)
    expect(page.get_by_label("What an annotation file lists")).to_be_checked()
    page.get_by_role("button", name="Upload and continue").click()
    expect(page.locator("#reading")).to_contain_text("COCO: 8 objects in 2 images (red, blue)")
    expect(page.locator("#reading li")).to_contain_text(["on image 99", "images/c.png"])
    check_both_sizes(page, check_accessibility)
    page.get_by_role("button", name="Continue without them").click()
    status = status_of(server, page)
    wait_for(lambda: status()["quality"])
    uploads = server.http.get("/v1/images?limit=500").json()["images"]
    assert "images/c.png" not in [image["name"] for image in uploads]

    expect(page.locator(".tile canvas[data-painted]").first).to_be_attached()
    page.locator("#gallery").scroll_into_view_if_needed()
    check_both_sizes(page, check_accessibility)
    rows = status("/items?order=worst&status=ok")["items"]
    assert {row["annotation"] for row in rows[:2]} == {"700", "804"}
    problem = next(row["problem"] for row in rows if row["annotation"] == "700")
    page.get_by_label("What to show").select_option(f"problem:{problem}")
    expect(page.locator(".tile")).to_have_count(status()["by_problem"][problem])
    page.get_by_role("button", name="Look at red #700").click()
    expect(page.locator("#viewer")).to_be_visible()
    check_both_sizes(page, check_accessibility)

    hands = steps.open_to_mend(page, page.get_by_role("link", name="Mend it yourself"))
    x, y = centre(halved)
    hands.click((x - 5, y))
    with hands.holding("Shift"):
        hands.click((x + 7, y))
    hands.look()
    hands.press("Escape")
    hands.click(centre(mislabelled))
    hands.press("2")
    steps.add_by_clicks(hands, [("red", missed)])
    lost = []

    def lose_the_first_reply(route):
        reply = route.fetch()
        lost.append(reply.status)
        route.fulfill(response=reply) if lost[1:] else route.abort()

    page.route("**/mend", lose_the_first_reply)
    steps.save(hands)
    assert lost == [200, 200]
    page.unroute("**/mend")

    page.get_by_role("button", name="blue 5").click()
    expect(page.locator(".tile strong")).to_have_text(["blue"] * 5)
    for action in ("Remove: blue #801", "Put back: blue #801", "Remove: blue #804"):
        page.get_by_role("button", name=action).click()
    expect(page.locator("#masks")).to_have_text("8")
    page.get_by_label("By image").check()
    expect(page.locator(".tile .hint")).to_have_text(["2 blue, 2 red"] * 2)

    mended = json.loads(steps.export(page, "COCO JSON").read_text())
    kept = {each["id"]: each for each in mended["annotations"] if each["image_id"] != 99}
    found = steps.coco_objects(mended | {"annotations": list(kept.values())})
    found = {PurePosixPath(name).name: objects for name, objects in found.items()}
    assert_match(found["a.png"], truth["a.png"], least=0.9)
    assert_match(found["b.png"], truth["b.png"], least=1)
    assert (kept[700]["note"], kept[701]["segmentation"]) == ("mine", rle.encode(mislabelled))
    assert status()["spent_seconds"] == 0


def write_labels(folder, layout, truth):
    for name, objects in truth.items():
        stem = name.removesuffix(".png")
        if layout == "yolo":
            (folder / "labels").mkdir(exist_ok=True)
            (folder / "data.yaml").write_text("names: [red, blue]")
            (folder / f"labels/{stem}.txt").write_text("1 0.25 0.25 0.5 0.25 0.5 0.5 0.25 0.5")
        else:
            labels = sum(number * mask for number, (_, mask) in enumerate(objects, 1))
            path = f"masks/{name}" if layout == "masks" else f"images/{stem}_masks.png"
            save(folder / path, labels.astype(np.uint8))


@pytest.mark.parametrize(
    ("layout", "place"),
    [
        ("masks", "set/masks"),
        pytest.param("yolo", "set/data.yaml", marks=pytest.mark.slow),
        pytest.param("cellpose", "set/images", marks=pytest.mark.slow),
    ],
)
def test_annotations_are_told_from_the_images_that_they_come_with(
    server, operator, tmp_path, layout, place
):
    page, truth = operator, discs.write_photos(tmp_path / "set/images", "a")
    write_labels(tmp_path / "set", layout, truth)
    begin(page, tmp_path / "set", images=1)
    expect(page.get_by_label("Annotations")).to_have_value(place)
    page.get_by_label("Class", exact=True).fill("disc")
    page.get_by_role("button", name="Upload and continue").click()
    status = status_of(server, page)
    wait_for(lambda: not status()["counts"]["pending"])
    true = [("disc", mask) for _, mask in truth["a.png"]]
    if layout == "yolo":
        true = [("blue", np.pad(np.ones((24, 40), bool), ((24, 48), (40, 80))))]
    assert_match(steps.coco_objects(steps.export(page, "COCO JSON"))["images/a.png"], true, least=1)


@pytest.mark.slow
def test_every_export_follows_the_split(server, operator):
    names = [f"{letter}.png" for letter in "abcde"]
    images = [server.upload(discs.picture(discs.discs(0)), name) for name in names]
    mask = rle.encode(discs.discs(0)[0][1])
    request = {"images": images, "annotations": [{"image": id, "mask": mask} for id in images]}
    batch = server.http.post("/v1/batches", json=request | {"budget": {"seconds": 0}}).json()
    page = operator
    page.goto(f"/batches/{batch['id']}")
    expect(page.locator("#state")).to_have_text("Done")
    page.get_by_role("button", name="Export").click()
    page.get_by_label("Split the images").check()
    page.get_by_label("Test").fill("30")
    expect(page.get_by_label("Train, %")).to_have_value("50")
    links = page.locator("#export-dialog a").all()
    assert len(links) == 9
    for link in links:
        assert link.get_attribute("href").endswith("split=50%2F20%2F30")
        assert steps.download(page, link).stat().st_size
    rows = csv.DictReader(steps.export(page, "CSV").read_text("utf-8-sig").splitlines())
    sides = {row["name"]: row["split"] for row in rows}
    assert sides == {name: side_of(name, (0.5, 0.2, 0.3)) for name in names}


@pytest.mark.slow
def test_people_add_what_a_file_lacks_and_more_annotations_join(server, operator, tmp_path):
    page, truth = operator, discs.write_photos(tmp_path / "set/images", "a")
    discs.write_examples(tmp_path / "set/coco.json", {"a.png": truth["a.png"][1:]})
    begin(page, tmp_path / "set", images=1)
    page.get_by_label("Let people also look for objects that it lacks").check()
    page.get_by_role("button", name="Upload and continue").click()
    status = status_of(server, page)
    batch, address = status()["id"], page.url
    wait_for(lambda: status()["state"] == "planned")
    server.http.post(f"/v1/batches/{batch}/start", json={"budget": {"seconds": 120}})
    wait_for(lambda: status()["tasks"]["open"])
    page.goto(f"/batches/{batch}/annotate?worker=ana")
    hands = Hands(page, discs.SHAPE)
    assert hands.wait_for_task() == "find"
    hands.press("f")
    category, mask = truth["a.png"][0]
    hands.press(str(1 + status()["categories"].index(category)))
    hands.click(centre(mask))
    hands.look()
    hands.press("Enter")
    wait_for(lambda: status()["counts"]["objects"] == len(truth["a.png"]))

    more = discs.write_photos(tmp_path / "more/images", "ab")
    (tmp_path / "more/images/a.png").unlink()
    discs.write_examples(tmp_path / "more/coco.json", {"b.png": more["b.png"]})
    page.goto(address)
    page.get_by_role("link", name="Add images").click()
    expect(page.locator("#about")).to_contain_text("come from annotations")
    page.wait_for_load_state()
    drop(page, tmp_path / "more")
    expect(page.locator("#chosen-count")).to_contain_text("1 image")
    page.get_by_role("button", name="Upload and add").click()
    expect(page.locator("#batch")).to_be_visible()
    wait_for(lambda: status()["counts"]["images"] == 2 and not status()["counts"]["pending"])
    found = steps.coco_objects(steps.export(page, "COCO JSON"))
    found = {PurePosixPath(name).name: objects for name, objects in found.items()}
    assert_match(found["a.png"], truth["a.png"], least=0.8)
    assert_match(found["b.png"], more["b.png"], least=1)
