import json

import pytest

import maskwright
from maskwright.common.errors import InvalidInput
from maskwright.common.masks.overlap import jaccard
from tests.support import discs


@pytest.fixture
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return discs.write_photos(tmp_path / "photos")


def test_learn_find_save_and_load(truth, tmp_path, monkeypatch):
    discs.find_by_colour(monkeypatch)
    discs.write_examples(tmp_path / "examples.json", {"a.png": truth["a.png"]})
    maskwright.learn("photos", "examples.json").save("kept/discs.maskwright")
    finder = maskwright.load_finder("kept/discs.maskwright")
    assert finder.categories == ["red", "blue"]

    found = finder.find("photos/b.png")
    assert [(it.category, it.score) for it in found] == [("red", 0.9)] * 2 + [("blue", 0.4)] * 2
    assert any((found[0].mask == mask).all() for _, mask in truth["b.png"])
    assert (found[0].quality, found[0].interval) == (0.8, (0.6, 0.9))
    assert (found.missed, found.is_unlike_examples) == (0.5, False)
    nothing = finder.find(discs.picture([], background=5))
    assert (nothing, nothing.missed, nothing.is_unlike_examples) == ([], 0.5, True)


def test_examples_that_are_boxes_get_masks_first(truth, tmp_path, monkeypatch):
    lessons, _ = discs.find_by_colour(monkeypatch)
    discs.write_examples(tmp_path / "examples.json", {"a.png": truth["a.png"]}, as_boxes=True)
    maskwright.learn(["photos/a.png"], tmp_path / "examples.json")
    [[example]] = lessons
    for marked, (category, mask) in zip(example.objects, truth["a.png"], strict=True):
        assert marked.category == category
        assert jaccard(marked.mask.render(), mask) > 0.85  # the filled box has 0.79


def test_an_example_that_is_left_out_is_warned_of(truth, tmp_path, monkeypatch):
    discs.find_by_colour(monkeypatch)
    discs.write_examples(tmp_path / "examples.json", {"a.png": truth["a.png"], "gone.png": []})
    with pytest.warns(UserWarning, match="gone.png"):
        maskwright.learn("photos", "examples.json")


def test_examples_that_mark_nothing_are_refused(truth, tmp_path):
    (tmp_path / "examples.json").write_text(
        json.dumps({"images": [{"id": 1, "file_name": "a.png"}]})
    )
    with pytest.raises(InvalidInput, match="mark no object"):
        maskwright.learn("photos", "examples.json")


@pytest.mark.parametrize(
    "given",
    [
        {"classes": "cat"},
        {"classes": []},
        {"classes": ["cat"], "boxes": [(0, 0, 9, 9)]},
        {"classes": ["cat"], "method": "classic"},
        {"detector": "x", "boxes": [(0, 0, 9, 9)]},
    ],
)
def test_classes_that_make_no_sense_are_refused(given):
    with pytest.raises(InvalidInput, match=r"[Cc]lasses"):
        maskwright.segment_many(discs.picture([]), **given)
