"""From a folder to a training set with no code, with the real workers and models."""

import csv
import json
from pathlib import PurePosixPath

import numpy as np
import pytest
import skimage.data
from PIL import Image
from playwright.sync_api import expect

from maskwright.common.formats.datasets.splits import side_of
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from tests.browser.batches import Batch
from tests.browser.hands import Hands
from tests.browser.operate import steps
from tests.browser.operate.steps import assert_match, centre, check_both_sizes, drop
from tests.support import discs
from tests.support.pictures import save
from tests.support.system import wait_for


def begin(page, *paths, images):
    page.goto("/batches/new")
    drop(page, *paths)
    expect(page.locator("#chosen-count")).to_contain_text(f"{images} image")


def status_of(server, page):
    """A function that reads the batch whose page is about to be shown."""
    expect(page.locator("#batch")).to_be_visible()
    page.mouse.move(0, 0)
    path = f"/v1/batches/{page.locator('#batch').get_attribute('data-id')}"
    return lambda part="": server.http.get(path + part).raise_for_status().json()


def wait_for_finder(status, revision=1):
    def is_at_rest(finder):
        return finder["revision"] >= revision and not (finder["refitting"] or finder["searching"])

    wait_for(lambda: is_at_rest(status()["finder"]), seconds=300, pause=0.3)


@pytest.mark.slow
def test_a_folder_becomes_a_yolo_set_by_examples(server, operator, tmp_path, check_accessibility):
    page, truth = operator, discs.write_photos(tmp_path / "discs", "abcde")
    begin(page, tmp_path / "discs", images=5)
    page.get_by_label("Classes by example").check()
    page.get_by_label("Classes", exact=True).fill("red, blue,, red ")
    check_both_sizes(page, check_accessibility)
    page.get_by_role("button", name="Upload and continue").click()
    status = status_of(server, page)
    assert status()["categories"] == ["red", "blue"]
    expect(page.locator("#forecast")).to_contain_text("10 min would mark about 85 objects")
    check_both_sizes(page, check_accessibility)

    hands = steps.open_to_mend(page, page.get_by_role("link", name="Mend: a.png"))
    steps.add_by_clicks(hands, truth["a.png"])
    page.reload()
    hands.wait_for_task()
    expect(page.locator("#count")).to_have_text("4 objects")
    page.get_by_label("All of it is right").check()
    check_both_sizes(page, check_accessibility)
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.locator(".tile", has_text="a.png")).to_contain_text("Looked over")
    wait_for_finder(status)
    assert status()["spent_seconds"] == 0

    page.mouse.move(0, 0)
    expect(page.locator("#classes li")).to_contain_text(["10", "10"])
    expect(page.locator("#recall")).to_have_text(f"{status()['quality']['recall']:.2f}")
    expect(page.locator("#progress-chart svg")).to_be_visible()
    expect(page.locator(".tile", has_text="e.png")).to_contain_text("2 blue, 2 red")
    check_both_sizes(page, check_accessibility)

    page.get_by_role("button", name="Export").click()
    page.get_by_label("Split the images").check()
    page.get_by_label("Validation").fill("100")
    expect(page.locator("#export-dialog a[href]")).to_have_count(0)
    page.get_by_label("Validation").fill("50")
    check_both_sizes(page, check_accessibility)
    with steps.exported(page, "YOLO") as archive:
        found = steps.yolo_objects(archive)
        assert set(found) == {f"yolo/images/{side_of(name, (0.5, 0.5))}/{name}" for name in truth}
        assert {PurePosixPath(path).parent.name for path in found} == {"train", "val"}
        for path, objects in found.items():
            true = truth[PurePosixPath(path).name]
            assert np.array_equal(Image.open(archive.open(path)), discs.picture(true))
            assert_match(objects, true, least=0.8)

    finder = steps.download(page, page.get_by_role("link", name="Download the finder"))
    for start in ("batch", "saved"):
        begin(page, tmp_path / "discs/e.png", images=1)
        page.get_by_label("Classes by example").check()
        page.get_by_label("Start from").select_option(start)
        if start == "saved":
            page.get_by_label("Finder", exact=True).set_input_files(finder)
        else:
            page.get_by_label("Earlier batch").select_option(label="discs (red, blue)")
        page.get_by_role("button", name="Upload and continue").click()
        expect(page.locator("#masks")).to_have_text("4")
        found = steps.coco_objects(steps.export(page, "COCO JSON"))
        assert_match(found["e.png"], truth["e.png"], least=0.8)


@pytest.mark.slow
def test_a_budget_buys_the_examples_from_people(server, operator, tmp_path):
    page, truth = operator, discs.write_photos(tmp_path / "discs", "abcde")
    begin(page, tmp_path / "discs", images=5)
    page.get_by_label("Classes by example").check()
    page.get_by_label("Classes", exact=True).fill("red, blue")
    page.get_by_role("button", name="Upload and continue").click()
    status = status_of(server, page)
    expect(page.locator("#amount")).to_have_value("10")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#spent-detail")).to_contain_text("of 10 min")
    names = {image["id"]: image["name"] for image in status("/images")["images"]}

    tasks, hands = {}, Hands(page, discs.SHAPE)

    def note(reply):
        if reply.url.endswith("/tasks/lease") and reply.status == 200:
            tasks[reply.json()["id"]] = reply.json()

    page.on("response", note)
    page.get_by_role("link", name="Do tasks").click()
    page.get_by_label("Your name").fill("ada")
    page.keyboard.press("Enter")
    marked = set()
    while not (status()["finder"]["refitting"] or status()["finder"]["revision"]):
        page.wait_for_timeout(300)
        if hands.editor.is_visible():
            assert hands.wait_for_task() == "find"
            task = tasks[hands.task_id]
            assert task["view"] == [0, 0, *discs.SHAPE[::-1]]
            marked.add(name := names[task["image"]["id"]])
            steps.add_by_clicks(hands, truth[name])
            hands.submit()
    assert len(marked) < len(truth)
    page.get_by_role("link", name="Back to the batch").click()
    wait_for_finder(status)
    expect(page.locator("#masks")).to_have_text("20")
    with steps.exported(page, "YOLO") as archive:
        found = steps.yolo_objects(archive)
    for name, true in truth.items():
        assert_match(found[f"yolo/images/train/{name}"], true, least=0.8)


@pytest.mark.slow
def test_examples_in_a_file_teach_it_and_later_images_are_searched_too(
    server, operator, tmp_path, check_accessibility
):
    page, truth = operator, discs.write_photos(tmp_path / "discs", "abc")
    discs.write_examples(tmp_path / "discs/marked.json", {n: truth[n] for n in ("a.png", "b.png")})
    begin(page, tmp_path / "discs", images=3)
    page.get_by_label("Classes by example").check()
    page.get_by_label("Start from").select_option("marked")
    expect(page.get_by_label("Annotations")).to_have_value("discs/marked.json")
    page.get_by_role("button", name="Upload and continue").click()
    status = status_of(server, page)
    wait_for_finder(status)
    page.get_by_label("What to show").select_option("example")
    expect(page.locator(".tile strong")).to_have_text(["a.png", "b.png"])

    truth["d.png"] = discs.discs(9)
    save(tmp_path / "discs/d.png", discs.picture(truth["d.png"]))
    stripes = np.indices(discs.SHAPE).sum(axis=0) % 16 * 15
    save(tmp_path / "discs/stripes.png", stripes.astype(np.uint8))
    (tmp_path / "discs/marked.json").unlink()
    page.get_by_role("link", name="Add images").click()
    expect(page.locator("#about")).to_contain_text("looks for the same classes")
    drop(page, tmp_path / "discs")
    expect(page.locator("#chosen-count")).to_have_text("5 images")
    check_both_sizes(page, check_accessibility)
    page.get_by_role("button", name="Upload and add").click()
    page.get_by_role("button", name="1 image unlike any example").click()
    expect(page.locator(".tile strong")).to_have_text(["stripes.png"])
    wait_for_finder(status)
    assert status()["counts"]["images"] == 5
    found = steps.coco_objects(steps.export(page, "COCO JSON"))
    for name, true in truth.items():
        assert_match(found[name], true, least=1 if name < "c" else 0.8)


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
def test_the_main_object_is_mended_on_the_spot_and_more_images_join(server, operator, tmp_path):
    page, (_, first), (_, second) = operator, *discs.discs(0)[:2]
    batch = Batch(server, [server.upload(discs.picture(discs.discs(0)), "a.png")])
    page.goto(f"/batches/{batch.id}")
    page.get_by_role("button", name="Look at a.png").click()
    hands = steps.open_to_mend(page, page.get_by_role("link", name="Mend it yourself"))
    page.get_by_role("button", name="Clear everything").click()
    hands.click(centre(second))
    steps.save(hands)
    expect(page.locator(".tile")).to_contain_text("Accepted")

    page.get_by_role("link", name="Add images").click()
    expect(page.locator("#about")).to_contain_text("the main object")
    drop(page, save(tmp_path / "b.png", discs.picture([("red", first)])))
    expect(page.locator("#chosen-count")).to_have_text("1 image")
    page.get_by_role("button", name="Upload and add").click()
    expect(page.locator("#masks")).to_have_text("2 of 2")
    found = steps.coco_objects(steps.export(page, "COCO JSON"))
    assert_match(found["a.png"], [("object", second)], least=0.9)
    assert_match(found["b.png"], [("object", first)], least=0.7)


@pytest.mark.slow
def test_classes_are_found_by_name(server, operator, tmp_path, check_accessibility):
    pytest.importorskip("transformers")
    page, photo = operator, save(tmp_path / "cat.png", skimage.data.chelsea())
    for classes in ("cat, nucleus", "cat"):
        begin(page, photo, images=1)
        page.get_by_label("Classes by name").check()
        page.get_by_label("Classes", exact=True).fill(classes)
        page.get_by_role("button", name="Upload and continue").click()
        if "nucleus" in classes:
            expect(page.locator("[data-code=refit_failed]")).to_contain_text("nucleus")
            assert "--" not in page.locator("#notices").inner_text()
            check_accessibility(page)
    wait_for_finder(status_of(server, page))
    [(category, mask)] = steps.coco_objects(steps.export(page, "COCO JSON"))["cat.png"]
    assert (category, mask[150, 225]) == ("cat", True)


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
