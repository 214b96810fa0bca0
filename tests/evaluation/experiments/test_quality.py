import json

import numpy as np
import pytest
from typer.testing import CliRunner

from maskwright.cli.main import build
from maskwright.common.errors import InvalidInput
from maskwright.common.formats.labelled import Reference, load_samples
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from maskwright.common.messages.segmentation import MaskRequest
from maskwright.evaluation import held_out
from maskwright.evaluation.experiments.quality import boundary_jaccard, worst_first_share
from maskwright.local.pipeline import run_request
from maskwright.predictor.training.learned import choose_objects, train_neural
from maskwright.predictor.training.requests import flawed, off_centre
from maskwright.segmenter.requests import find_candidates
from tests.support.pictures import blob, colour_scene, grey_scene, save


def ellipse(seed):
    rng = np.random.default_rng(seed)
    offsets = np.indices((48, 64)) - rng.uniform((18, 22), (30, 42))[:, None, None]
    return np.hypot(*(offsets / rng.uniform(9, 15, (2, 1, 1)))) < 1


def labelled_set(folder, seeds):
    for seed in seeds:
        save(folder / "images" / f"{seed}.png", grey_scene(ellipse(seed), seed))
        save(folder / "masks" / f"{seed}.png", ellipse(seed) * np.uint8(255))
    return folder


def test_worst_first_share_runs_from_a_reversed_ranking_to_a_perfect_one():
    actual = [0.2, 0.5, 0.8]
    assert worst_first_share([1, 2, 3], actual) == pytest.approx(1)
    assert worst_first_share([2, 1, 3], actual) == pytest.approx(0.5)
    assert worst_first_share([3, 2, 1], actual) == pytest.approx(-1)


def test_boundary_jaccard_sees_an_error_that_area_hides():
    truth = np.pad(np.ones((80, 80), bool), 10)
    reference, shrunk = Reference(truth, np.ones_like(truth)), np.pad(truth[13:-13, 13:-13], 13)
    assert boundary_jaccard(truth, reference) == 1
    assert jaccard(shrunk, truth) > 0.85
    assert boundary_jaccard(shrunk, reference) == 0


def test_an_off_centre_crop_keeps_the_whole_object_under_its_mask():
    rng, truth = np.random.default_rng(0), blob()
    whole = Picture(colour_scene(truth)), Reference(truth, np.ones_like(truth))
    for _ in range(20):
        picture, reference = off_centre(*whole, rng)
        assert reference.mask.sum() == truth.sum()
        assert reference.mask.size < truth.size
        np.testing.assert_array_equal(picture.pixels[..., 0] > 128, reference.mask)


def test_flawed_masks_span_every_quality_and_are_never_empty():
    rng, speck = np.random.default_rng(0), np.pad(np.ones((1, 1), bool), 4)
    qualities = [jaccard(flawed(blob(), rng), blob()) for _ in range(150)]
    assert np.histogram(qualities, [0, 0.4, 0.6, 0.8, 0.99, 1])[0].min() >= 5
    assert all(flawed(speck, rng).any() for _ in range(50))


def test_the_largest_object_stands_in_for_the_primary_one_only_if_it_must(tmp_path):
    masks = [np.pad(np.ones((n, n), bool), ((0, 48 - n), (0, 64 - n))) for n in (5, 20, 9)]
    save(tmp_path / "coco" / "a.png", grey_scene(masks[1]))
    file = {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 48}],
        "categories": [{"id": 1, "name": "square"}],
        "annotations": [
            {"id": n, "image_id": 1, "category_id": 1, "segmentation": rle.encode(mask)}
            for n, mask in enumerate(masks)
        ],
    }
    (tmp_path / "coco" / "instances.json").write_text(json.dumps(file))
    objects = load_samples(tmp_path / "coco" / "instances.json")
    assert [s for s, primary in choose_objects(objects) if primary] == [objects[1]]
    folder = load_samples(labelled_set(tmp_path / "set", [0]))
    assert [s for s, primary in choose_objects(objects + folder) if primary] == folder


@pytest.mark.parametrize("split", ["groups", "sets"])
def test_no_image_is_run_with_a_model_that_saw_it(tmp_path, monkeypatch, split):
    class Remembers:
        def __init__(self, examples):
            self.groups = [example.group for example in examples]

        def save(self, path):
            path.write_text(json.dumps(self.groups))

    monkeypatch.setattr(held_out, "fit_model", Remembers)
    monkeypatch.setattr(held_out, "make_examples", lambda samples, cache: samples)
    for name in "ab":
        labelled_set(tmp_path / name, range(5))
    runner = held_out.HeldOut.read(tmp_path, tmp_path / "cache")
    for sample in runner.samples:
        seen = json.loads(runner.model(sample, split).read_text())
        assert sample.group not in seen
        assert len(seen) == (8 if split == "groups" else 5)
        assert split == "groups" or not any(group.startswith(sample.set) for group in seen)


def test_too_few_images_are_refused_before_any_work(tmp_path):
    with pytest.raises(InvalidInput, match="at least 6"):
        train_neural(
            load_samples(labelled_set(tmp_path, range(2))), tmp_path / "model.json", find_candidates
        )
    assert not (tmp_path / "model.json").exists()


def test_a_model_trained_on_a_folder_finds_such_objects(tmp_path):
    folder, model = labelled_set(tmp_path / "set", range(6)), tmp_path / "model.json"
    result = CliRunner().invoke(build(), ["train", str(folder), "--out", str(model)])
    assert result.exit_code == 0, result.exception
    truth = ellipse(99)
    picture = Picture(np.dstack([grey_scene(truth)] * 3))
    for request in MaskRequest(), MaskRequest(box=bounding_box(truth)):
        assert jaccard(run_request(picture, request, model).best.mask.render(), truth) > 0.85


@pytest.mark.slow
def test_the_evaluation_reports_every_trial(tmp_path):
    for name, seeds in (("a", range(6)), ("b", range(6, 12))):
        labelled_set(tmp_path / "data" / name, seeds)
    (tmp_path / "data" / "crowdseg").mkdir()
    (tmp_path / "data" / "crowdseg" / "humans.csv").write_text("id,worker,iou\nx,1,0.4\n")
    arguments = ["evaluate", "quality", str(tmp_path / "data"), "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(build(), arguments)
    assert result.exit_code == 0, result.exception
    results = json.loads((tmp_path / "out" / "quality.json").read_text())
    assert results["each set left out"]["pooled"]["Jaccard"] > 0.85
    assert results["score, grouped folds"]["pooled"]["n"] == 12
