import json
from collections import Counter

import cv2
import numpy as np
import pytest
from PIL import Image

from maskwright.cli.evaluate.annotations import evaluate_annotations
from maskwright.common.errors import InvalidInput
from maskwright.common.masks.overlap import jaccard
from maskwright.common.messages.findings import Finding
from maskwright.evaluation.annotations.label_errors import KINDS, choose_errors, plant
from maskwright.evaluation.annotations.photos import load_photos
from maskwright.evaluation.experiments.annotations import Planted, clustered_mean, in_worst_fifth
from tests.support.pictures import colour_scene

SHAPE = (200, 500)


@pytest.fixture
def data(tmp_path):
    """A photo of 16 ovals to score, and one of another split."""
    rings = [
        cv2.ellipse2Poly((35 + 60 * (n % 8), 50 + 100 * (n // 8)), (22, 15), 10 * n, 0, 360, 20)
        for n in range(16)
    ]
    pixels = colour_scene(cv2.fillPoly(np.zeros(SHAPE, np.uint8), rings, 1) > 0)
    images, annotations = [], []
    for split in ("val2017", "train2017"):
        Image.fromarray(pixels).save(tmp_path / f"{split}.png")
        images.append({"id": len(images), "file_name": f"{split}.png", "split": split})
        for ring in rings:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": images[-1]["id"],
                    "category_id": 1,
                    "bbox": cv2.boundingRect(ring),
                    "segmentation": [(ring + 0.5).ravel().tolist()],
                }
            )
    categories = [{"id": 1, "name": "oval"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (tmp_path / "instances.json").write_text(json.dumps(document))
    return tmp_path


def test_one_annotation_in_five_gets_an_error_in_equal_parts():
    counts = [1] * 90 + [10] * 20
    errors = choose_errors(counts, np.random.default_rng(0))
    assert Counter(kind for own in errors for kind in own.values()) == dict.fromkeys(KINDS, 10)
    assert not any("another object's mask" in own.values() for own in errors[:90])


def test_each_error_changes_only_what_it_should(data):
    [photo] = load_photos(data, "val2017")
    originals = {label.id: label for label in photo.labels()}
    planted = plant(photo, dict(enumerate(KINDS)), ["oval", "brick"], seed=0)
    assert len(planted) == 17
    overlaps = {
        "shifted": (0.2, 0.85),
        "filled box": (0.6, 0.85),
        "half missing": (0.4, 0.6),
        "another object's mask": (0, 0),
        "duplicate": (0.75, 1),
    }
    for label in planted:
        original, (least, most) = originals[label.id], overlaps.get(label.error, (1, 1))
        assert least <= jaccard(label.mask, original.mask) <= most
        assert (label.category == "brick") == (label.error == "wrong class")
        assert label.box == original.box or label.error == "duplicate"


def test_only_the_worst_fifth_counts_and_either_of_a_pair_will_do():
    items = [Planted("a", id, "") for id in "0123456780"]
    findings = [Finding(quality=place / 10, low=0, high=1) for place in range(10)]
    assert np.flatnonzero(in_worst_fifth(items, findings)).tolist() == [0, 1, 9]


def test_copies_within_a_photo_do_not_shrink_the_standard_error():
    expected = pytest.approx((2, 1 / 3**0.5))
    assert clustered_mean([1, 2, 3], list("abc")) == expected
    assert clustered_mean([1, 2, 3] * 5, list("abc") * 5) == expected


def test_a_split_that_is_not_there_is_named(data):
    with pytest.raises(InvalidInput, match="test2017"):
        load_photos(data, "test2017")


@pytest.mark.parametrize("stock", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_command_reports_masks_and_errors(data, stock):
    evaluate_annotations(data, stock=stock, out=data / "out")
    results = json.loads((data / "out" / "annotations.json").read_text())
    boxes, errors = results["boxes"]["all"], results["label errors"]["with stated boxes"]
    assert boxes["n"] == 16
    assert boxes["Jaccard"][0] > 0.85
    assert boxes["stock"][0] > 0.85 if stock else "stock" not in boxes
    assert errors["another object's mask"]["mostly"] == "wrong object (1)"
    assert errors["untouched"]["given a problem"][0] == 0
