import json

import numpy as np
import pytest
from PIL import Image

from maskwright.common.errors import InvalidInput
from maskwright.common.formats.labelled import load_objects
from maskwright.common.masks import rle
from maskwright.evaluation.experiments.sessions import report_sessions
from maskwright.evaluation.simulation.session_runs import Condition, draw_objects, play_all
from maskwright.evaluation.simulation.session_users import STUCK_ON_YES, Device, WantedObject
from tests.support.talks import SHAPE, blob, bracket


@pytest.fixture
def data(tmp_path):
    """The same scene in two splits: two objects and a crowd."""
    masks = [blob(), bracket(), blob(30, 30)]
    images, annotations = [], []
    for number, split in enumerate(("train2017", "val2017")):
        Image.fromarray(np.any(masks, axis=0)).save(tmp_path / f"{split}.png")
        size = {"height": SHAPE[0], "width": SHAPE[1]}
        images.append({"id": number, "file_name": f"{split}.png", "split": split, **size})
        annotations += [
            {"id": 10 * number + index, "image_id": number, "category_id": 1}
            | {"iscrowd": int(index == 2), "segmentation": rle.encode(mask)}
            for index, mask in enumerate(masks)
        ]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "toy"}]}
    (tmp_path / "instances.json").write_text(json.dumps(coco))
    return tmp_path


def test_objects_come_from_one_split_without_crowds(data):
    drawn = draw_objects(load_objects(data), "val2017", 200)
    assert [(sample.split, sample.is_crowd) for sample in drawn] == [("val2017", False)] * 2
    with pytest.raises(InvalidInput, match="test2017"):
        draw_objects(load_objects(data), "test2017", 200)


def test_a_shared_session_scores_as_it_would_alone(data):
    samples = draw_objects(load_objects(data), "val2017", 2)
    short = Condition("geometry", Device(0.1, 0.1), objects=2, answers=10)
    long = Condition("geometry", Device(0.1, 0.1), objects=1, answers=20)
    shared, alone = play_all(samples, [short, long]), play_all(samples, [short])
    assert [run.f1[10] for run in shared[short]] == [run.f1[10] for run in alone[short]]
    assert [run.rank for run in shared[long]] == [0]


def test_confirmations_are_counted(data):
    samples = draw_objects(load_objects(data), "val2017", 2)
    working, stuck = (
        Condition("ellipse-low", device, 2, answers=45, rate_given=False, auto_finish=True)
        for device in (Device(), STUCK_ON_YES)
    )
    runs = play_all(samples, [working, stuck])
    # The bracket's best ellipse is not good enough for its user.
    assert sorted(bool(run.confirmed_after) for run in runs[working]) == [False, True]
    assert not any(run.confirmed_after for run in runs[stuck])


def test_the_papers_figures_are_reported(data, capsys):
    report_sessions(draw_objects(load_objects(data), "val2017", 1), "paper", data / "out")
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("ellipse-high, 5% errors", "n-questions", "toy"))
    assert len(json.loads((data / "out" / "sessions-paper.json").read_text())) == 9


def test_only_the_named_rows_are_played(data):
    samples = draw_objects(load_objects(data), "val2017", 1)
    report_sessions(samples, "all", data, only="ellipse-low, 20%")
    [played] = json.loads((data / "sessions.json").read_text())
    assert played["condition"]["device"]["meant_no"] == 0.2
    with pytest.raises(InvalidInput, match="No row"):
        report_sessions(samples, "devices", data, only="geometry")


@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (9, -4), (-35, 30), (300, 0), (0, -200)])
def test_a_shifted_object_touches_what_its_pixels_do(dx, dy):
    padded = np.pad(bracket(), 400)
    shifted = np.roll(padded, (dy, dx), axis=(0, 1))[400:-400, 400:-400]
    for x in range(5, 130, 12):
        for y in range(60, 150, 12):
            region = blob(x, y, 3, 3)
            assert WantedObject(bracket()).touches(region, dx, dy) == (region & shifted).any()


@pytest.mark.slow
def test_training_gives_a_model_of_the_shipped_form(data):
    from maskwright.segmenter.proposals.objectness import load_weights
    from maskwright.segmenter.proposals.training import train_objectness

    train_objectness(data, data / "prior.npz")
    with np.load(data / "prior.npz") as fitted:
        assert all(np.isfinite(array).all() for array in fitted.values())
        shapes = {name: array.shape for name, array in fitted.items()}
    assert shapes == {name: array.shape for name, array in load_weights().items()}
