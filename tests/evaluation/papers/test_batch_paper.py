import json

import cv2
import numpy as np
import pytest
from skimage import data as photos
from typer.testing import CliRunner

from maskwright.cli.main import build
from maskwright.common.errors import InvalidInput
from maskwright.common.formats.labelled import load_samples
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks import rle
from maskwright.evaluation.papers.folds import group_folds, held_out_models
from maskwright.evaluation.papers.systems import budget_curve
from maskwright.predictor.linear.model import load_linear_model
from maskwright.predictor.training.linear import fit_examples, make_examples, train_classic
from maskwright.segmenter.requests import find_candidates


def discs(root, repeats):
    """Two sets of noisy discs, from plain to invisible."""
    rng = np.random.default_rng(0)
    rows, columns = np.ogrid[:64, :64]
    for name, sign in (("bright", 1), ("dark", -1)):
        for number, contrast in enumerate([0, 0, 0, 0, 60, 80, 100, 120] * repeats):
            y, x, radius = rng.uniform((26, 26, 10), (38, 38, 16))
            mask = np.hypot(rows - y, columns - x) < radius
            grey = rng.normal(128 + sign * contrast * mask, 8).clip(0, 255)
            for part, array in (("images", grey), ("masks", 255 * mask)):
                (root / name / part).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(root / name / part / f"{number}.png"), array.astype(np.uint8))
    return root


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return discs(tmp_path_factory.mktemp("data"), repeats=1)


@pytest.fixture(scope="module")
def ample_data(tmp_path_factory):
    """Enough to judge a model by: one fitted to eight images can lose to chance."""
    return discs(tmp_path_factory.mktemp("ample"), repeats=3)


def evaluate(topic, data, out, *options):
    result = CliRunner().invoke(
        build(), ["evaluate", topic, str(data), "--out", str(out), *options]
    )
    assert result.exit_code == 0, result.exception
    assert (out / f"{topic}.png").read_bytes().startswith(b"\x89PNG")
    return json.loads((out / f"{topic}.json").read_text())


def test_the_budget_goes_to_the_lowest_ranked_first():
    assert budget_curve([0.8, 0.2], [1, 1], [0.7, 0.3]) == pytest.approx([0.5, 0.9, 1])
    assert budget_curve([0.8, 0.2], [1, 1], [0.3, 0.7]) == pytest.approx([0.5, 0.6, 1])
    assert budget_curve([0.8, 0.2], [1, 1], None) == pytest.approx([0.5, 0.75, 1])


def test_an_image_gives_eleven_masks_ending_with_the_reference_and_its_two_nudges(data):
    (example,) = make_examples(load_samples(data)[:1], find_candidates)
    assert example.features.shape == (11, 9)
    assert example.qualities[8] == 1
    radii = example.features[8:, 0]
    assert radii - radii[0] == pytest.approx([0, 3, -3], abs=0.5)


def test_no_image_is_scored_by_a_model_that_saw_its_set(data):
    examples = make_examples(load_samples(data), find_candidates)
    models = held_out_models(examples, [example.sample.set for example in examples])
    assert (models[0], models[-1]) == (fit_examples(examples[8:]), fit_examples(examples[:8]))
    with pytest.raises(InvalidInput, match="at least two"):
        group_folds([examples[0].sample] * 3)


def test_training_saves_a_model_that_loads(data, tmp_path):
    model = train_classic(load_samples(data), tmp_path / "model.json", find_candidates)
    assert load_linear_model(tmp_path / "model.json") == model
    assert model.after_person["lankton"]["outline"].mean > 0.5


def coco_file(path, samples, masks_of):
    images = [
        {"id": n, "file_name": sample.image_path.name, "width": 64, "height": 64, "split": "train"}
        for n, sample in enumerate(samples)
    ]
    objects = [(n, mask) for n, sample in enumerate(samples) for mask in masks_of(sample)]
    annotations = [
        {"id": id, "image_id": n, "category_id": 1, "segmentation": rle.encode(mask)}
        for id, (n, mask) in enumerate(objects)
    ]
    categories = [{"id": 1, "name": "disc"}]
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return path


def test_a_lesser_object_in_a_coco_file_is_not_taken_for_the_primary_one(data, tmp_path):
    samples, corner = load_samples(data / "bright"), np.pad(np.ones((5, 5), bool), (0, 59))
    file = coco_file(data / "bright/two.json", samples, lambda s: [corner, s.reference().mask])
    model = train_classic(load_samples(file), tmp_path / "model.json", find_candidates)
    assert model.regression == fit_examples(make_examples(samples, find_candidates)).regression


def test_training_refuses_empty_masks_and_a_misspelt_split(data, tmp_path):
    samples, out = load_samples(data / "dark"), tmp_path / "model.json"
    file = coco_file(data / "dark/empty.json", samples, lambda _: [np.zeros((64, 64), bool)])
    for split, cause in (("train", "masks show an object"), ("trian", "The data has: train.")):
        arguments = ["train", str(file), "--method", "classic", "--split", split, "--out", str(out)]
        error = CliRunner().invoke(build(), arguments).exception
        assert isinstance(error, InvalidInput)
        assert cause in str(error)
    assert not out.exists()


def test_quality_is_predicted_across_sets(ample_data, tmp_path):
    rows = evaluate("predictor", ample_data, tmp_path, "--cnn-images", "0")
    assert [row["set"] for row in rows] == ["bright", "dark", "bright", "dark", "all"]
    assert all(row["cc"] > 0.6 and row["mae"] < 0.25 for row in rows)


def test_worst_first_beats_chance_in_the_coarse_system(ample_data, tmp_path):
    for methods in evaluate("coarse", ample_data, tmp_path)["curves"].values():
        assert np.mean(methods["ours"]) > np.mean(methods["chance"])
        assert len({round(curve[-1], 9) for curve in methods.values()}) == 1


def test_worst_first_beats_chance_in_the_fine_system(tmp_path):
    data = discs(tmp_path / "data", repeats=8)  # its lead over chance varies the most
    curves = evaluate("fine", data, tmp_path)["curves"]["best predicted, expert"]
    ours, perfect, chance = (np.mean(curves[name]) for name in ("ours", "perfect", "chance"))
    assert perfect + 1e-9 >= ours > chance


def test_a_single_set_is_held_out_by_group(data, tmp_path):
    results = evaluate("fine", data / "bright", tmp_path, "--images", "3")
    assert len(results["images"]) == 3
    assert results["curves"]["hough-5, expert"]["ours"][-1] == pytest.approx(1)


@pytest.mark.slow
def test_the_baseline_network_recognises_a_cat():
    from maskwright.evaluation.papers.cnn import ResNetFeatures

    network, cat = ResNetFeatures(), Picture(photos.chelsea())
    (features,) = network(cat, [np.ones(cat.shape, bool)])
    logits = network._weights["fc.weight"].numpy() @ features + network._weights["fc.bias"].numpy()
    assert 281 <= logits.argmax() <= 285  # ImageNet's house cats
