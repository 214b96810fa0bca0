"""`segment` with examples, class names or a saved finder."""

import csv
import json
from pathlib import Path

import pytest
from pycocotools.coco import COCO

from maskwright.common.formats.mask_files import load_mask
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from maskwright.segmenter.detector import proposals
from maskwright.segmenter.detector.catalogue import describe_detector
from maskwright.segmenter.networks import cache
from tests.support import discs
from tests.support.detectors import ScriptedDetector
from tests.support.pictures import save

EXAMPLES = "--examples", "examples.json"


@pytest.fixture
def segment(command, monkeypatch):
    monkeypatch.setattr(cache, "_CACHE", cache.FeatureCache())

    def segment(*options, out="out"):
        return command("segment", "photos", "--out", out, *options)

    return segment


@pytest.fixture
def truth(tmp_path):
    truth = discs.write_photos(tmp_path / "photos")
    discs.write_examples(tmp_path / "examples.json", {"a.png": truth["a.png"]})
    return truth


@pytest.fixture
def by_colour(monkeypatch):
    return discs.find_by_colour(monkeypatch)


def table(name, out="out"):
    with Path(out, name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_examples_come_out_unchanged_and_the_rest_is_found(segment, truth, by_colour):
    code, said = segment(*EXAMPLES, "--format", "yolo")
    assert code == 0, said
    assert "Found 12 objects in 3 images: 6 red, 6 blue." in said
    assert "Probably not real: about 4. Probably missed: about 2." in said

    given, coco = json.loads(Path("examples.json").read_text()), COCO("out/coco.json")
    assert coco.dataset["categories"] == given["categories"]
    for annotation in given["annotations"]:
        assert annotation.items() <= coco.anns[annotation["id"]].items()
        assert "score" not in coco.anns[annotation["id"]]
    for image in coco.dataset["images"][1:]:
        found = coco.imgToAnns[image["id"]]
        assert (image["probably_missed"], image["unlike_examples"]) == (0.5, False)
        assert sorted(each["score"] for each in found) == [0.4, 0.4, 0.9, 0.9]
        assert {
            (coco.cats[a["category_id"]]["name"], a["segmentation"]["counts"]) for a in found
        } == {
            (category, rle.encode(mask)["counts"]) for category, mask in truth[image["file_name"]]
        }

    rows = table("results.csv")
    assert [row["quality_basis"] for row in rows] == ["example"] * 4 + ["predicted"] * 12
    assert {row["problem"] for row in rows if row["score"] == "0.4"} == {"may not be real"}
    assert all(load_mask(Path("out", row["mask"])).sum() == int(row["area"]) for row in rows)
    assert [row["count"] for row in table("counts.csv")] == ["2"] * 8
    assert len(list(Path("out/yolo/labels").rglob("*.txt"))) == 4


def test_images_unlike_the_examples_are_named_as_the_next_ones(segment, truth, by_colour):
    for name, shade in (("dark", 10), ("dark too", 11), ("<b>grey", 90), ("darker", 9)):
        save(Path("photos", f"{name}.png"), discs.picture([], shade))
    _, said = segment(*EXAMPLES)
    rows = {row["name"]: row for row in table("images.csv")}
    suggested = [name for name, row in rows.items() if row["example"] == "suggested"]
    assert len(suggested) == 3
    assert "<b>grey.png" in suggested
    assert all(rows[name]["unlike_examples"] == "yes" and name in said for name in suggested)
    assert list(rows["a.png"].values()) == ["a.png", "ok", "4", "", "", "", "given"]
    assert list(rows["b.png"].values()) == ["b.png", "ok", "4", "1.4", "0.5", "no", ""]
    assert "least to be trusted: 4 images" in said
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;grey.png" in page
    assert "<b>grey" not in page
    assert page.count("Every object, outlined") == 8


def test_running_again_searches_only_what_is_new(segment, truth, by_colour):
    lessons, calls = by_colour
    segment(*EXAMPLES)
    first = Path("out/coco.json").read_bytes()
    assert "12 kept from an earlier run" in segment(*EXAMPLES)[1]
    assert (len(lessons), calls["find"]) == (1, 3)
    assert Path("out/coco.json").read_bytes() == first

    save(Path("photos/b.png"), discs.picture(discs.discs(9, count=2)))
    segment(*EXAMPLES)
    assert (len(lessons), calls["find"]) == (1, 4)
    assert len(table("results.csv")) == len(list(Path("out/masks").iterdir())) == 14


def test_a_stopped_run_goes_on(segment, truth, by_colour, monkeypatch):
    find = discs.ColourFinder.find

    def stop_at_the_third(*given):
        if by_colour[1]["find"] == 2:
            raise KeyboardInterrupt
        return find(*given)

    monkeypatch.setattr(discs.ColourFinder, "find", stop_at_the_third)
    assert segment(*EXAMPLES, "--jobs", "1")[0] == 130
    monkeypatch.setattr(discs.ColourFinder, "find", find)
    assert segment(*EXAMPLES)[0] == 0
    assert (by_colour[1]["find"], len(table("results.csv"))) == (3, 16)


def test_new_examples_replace_the_old_results_but_not_an_edited_mask(segment, truth, by_colour):
    segment(*EXAMPLES)
    edited = Path("out/masks/b-4.png")
    edited.write_bytes(b"edited")
    discs.write_examples(Path("examples.json"), {"a.png": truth["a.png"]}, categories=("red",))
    segment(*EXAMPLES)
    assert {row["category"] for row in table("results.csv")} == {"red"}
    listed = {Path("out", row["mask"]) for row in table("results.csv")}
    assert set(Path("out/masks").iterdir()) == listed | {edited}


def test_a_saved_finder_needs_no_examples(segment, truth, by_colour):
    segment(*EXAMPLES)
    code, said = segment("--finder", "out/finder.maskwright", out="next")
    assert (code, len(by_colour[0])) == (0, 1)
    assert "Found 16 objects in 4 images" in said


def test_a_broken_image_or_example_fails_alone(segment, truth, by_colour):
    Path("photos/broken.png").write_bytes(b"not a picture")
    given = discs.write_examples(Path("examples.json"), dict(list(truth.items())[:2]))
    given["annotations"][0]["segmentation"] = {"size": [1, 1], "counts": [0, 1]}
    Path("examples.json").write_text(json.dumps(given))
    code, said = segment(*EXAMPLES)
    assert (code, "2 failed" in said, "Found 8 objects in 2 images" in said) == (1, True, True)
    # What its failed annotation marked must not be learned as background.
    assert [(len(each.objects), len(each.complete)) for each in by_colour[0][0]] == [(3, 0), (4, 1)]


def test_an_image_without_a_yolo_label_file_is_searched(segment, truth, by_colour):
    Path("photos").rename("images")
    Path("photos/labels").mkdir(parents=True)
    Path("images").rename("photos/images")
    Path("photos/labels/a.txt").write_text("0 0.1 0.1 0.2 0.1 0.2 0.3\n")
    Path("photos/labels/b.txt").write_text("")
    Path("photos/data.yaml").write_text("train: images\nval: images\nnames: [red]\n")
    code, said = segment("--examples", "photos/data.yaml")
    assert (code, "Found 4 objects in 2 images" in said) == (0, True), said
    assert "taught that nothing is there:\n  images/b.png" in said


def test_by_name_and_then_with_examples_detects_each_image_once(segment, truth, monkeypatch):
    detector = ScriptedDetector(
        Path("detector"), monkeypatch, lambda _: [("cat", 0.99, (8, 8, 40, 40))]
    )
    by_name = "--classes", "Cat, dog", "--detector", "detector"
    assert "Found 4 objects in 4 images." in segment(*by_name)[1]
    assert [each["name"] for each in COCO("out/coco.json").dataset["categories"]] == ["Cat", "dog"]

    proposals._recent.clear()
    code, said = segment(*by_name, *EXAMPLES)
    assert (code, "The examples mark red, blue, and none of the classes" in said) == (2, True)
    Path("examples.json").write_text(Path("examples.json").read_text().replace('"red"', '"cat"'))
    code, said = segment(*by_name, *EXAMPLES)
    assert (code, "does not name them:\n  2 blue" in said) == (0, True), said
    assert {row["category"] for row in table("results.csv")} == {"cat"}
    assert (detector.pictures, detector.masks) == (4, 4)

    Path("detector/model.safetensors").write_bytes(b"trained again")
    proposals._recent.clear()
    describe_detector.cache_clear()
    assert segment(*by_name, *EXAMPLES)[0] == 0
    assert detector.pictures == 8


@pytest.mark.parametrize(("marked", "named"), [("cat", "Cats"), ("cats", "cat")])
def test_examples_keep_a_class_in_the_plural_and_their_broken_annotations(
    segment, truth, monkeypatch, marked, named
):
    ScriptedDetector(Path("detector"), monkeypatch, lambda _: [("cat", 0.99, (8, 8, 40, 40))])
    text = Path("examples.json").read_text().replace('"red"', f'"{marked}"')
    examples = json.loads(text.replace('"blue"', '"dog"'))
    examples["annotations"].append({"id": 99, "image_id": examples["images"][0]["id"]})
    Path("examples.json").write_text(json.dumps(examples))
    code, said = segment("--classes", f"{named},dog", "--detector", "detector", *EXAMPLES)
    assert (code, "Left out of the examples" in said) == (1, False), said
    rows = [row for row in table("results.csv") if row["name"] == "a.png"]
    kept = sorted(row["category"] for row in rows if row["status"] == "ok")
    assert (kept, len(rows)) == ([marked, marked, "dog", "dog"], 5)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--objects", "all"], "--examples FILE with a few images labelled, --classes"),
        (["--classes", "unicorn"], "does not know 'unicorn'"),
        (["--classes", " , "], "Name 1 to 20,000 classes"),
        (["--detector", "x"], "--detector needs --classes"),
        (["--classes", "cat", "--objects", "one"], "Leave out --objects one"),
        ([*EXAMPLES, "--annotations", "examples.json"], "Give one of them"),
        ([*EXAMPLES, "--method", "classic"], "Leave out --method classic"),
        (["--finder", "examples.json"], "examples.json: This is not a saved finder"),
        (["--finder", "absent"], "Cannot read absent"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(segment, truth, options, reason):
    code, said = segment(*options)
    assert (code, reason in said) == (2, True), said
    assert not Path("out").exists()


def test_the_real_finder_learns_from_boxes(segment, tmp_path):
    truth = discs.write_photos(tmp_path / "photos", "abc")
    discs.write_examples(Path("examples.json"), dict(list(truth.items())[:2]), as_boxes=True)
    code, said = segment(*EXAMPLES)
    assert code == 0, said
    for name in ("a.png", "c.png"):
        rows = [row for row in table("results.csv") if row["name"] == name]
        found = [(row["category"], load_mask(Path("out", row["mask"]))) for row in rows]
        fits = [
            any(c == own and jaccard(m, mask) > 0.7 for c, m in found) for own, mask in truth[name]
        ]
        assert (fits, len(found)) == ([True] * 4, 4)
