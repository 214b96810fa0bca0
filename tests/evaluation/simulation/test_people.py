import numpy as np
import pytest
from skimage import data

from maskwright.common.errors import InvalidInput
from maskwright.common.masks.distortions import OUTLINE_VERTICES, deform, simplify
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from maskwright.evaluation.simulation.people import EXPERT, CrowdRecord, Person

HORSE = ~data.horse()
CROWD = Person("crowd", np.array([0.8]))
CARELESS = Person("careless", np.array([0.3]))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_an_expert_gives_the_reference(rng):
    assert EXPERT.box(HORSE, rng) == bounding_box(HORSE)
    assert np.array_equal(EXPERT.draw(HORSE, rng), HORSE)
    assert EXPERT.pick([0.75, 0.9, 0.2], rng) == 1
    assert EXPERT.pick([0.69, 0.2], rng) is None


def test_an_outline_has_twelve_corners_and_is_rough(rng):
    assert simplify(HORSE, OUTLINE_VERTICES).shape == (12, 2)
    assert 0.5 < jaccard(EXPERT.outline(HORSE, rng), HORSE) < 0.9


def test_a_one_pixel_object_can_be_boxed_and_outlined(rng):
    dot = np.zeros((5, 7), bool)
    dot[4, 6] = True
    assert CARELESS.box(dot, rng)[2] >= 1
    assert np.array_equal(EXPERT.outline(dot, rng), dot)


@pytest.mark.parametrize(("person", "slip"), [(CROWD, 0.03), (CARELESS, 0.25)])
def test_box_sides_slip_by_a_share_of_the_extent(person, slip, rng):
    square = np.zeros((300, 400), bool)
    square[130:170, 150:250] = True
    boxes = np.array([person.box(square, rng) for _ in range(400)])
    assert boxes[:, :2].std(axis=0) == pytest.approx([100 * slip, 40 * slip], rel=0.15)


def test_careless_picks_ignore_the_masks(rng):
    assert {CARELESS.pick([0.9, 0.1, 0.1], rng) for _ in range(50)} == {0, 1, 2}


@pytest.mark.parametrize("wanted", [0.1, 0.5, 0.8, 0.95])
def test_deforming_reaches_the_wanted_index(wanted, rng):
    assert jaccard(deform(HORSE, wanted, rng), HORSE) == pytest.approx(wanted, abs=0.01)


def test_the_record_leaves_out_the_mislabelled_object(tmp_path, rng):
    (tmp_path / "crowdseg").mkdir()
    rows = [f"obj01,{n % 2},{n / 10}" for n in range(1, 11)] + ["obj35,7,0.0"]
    (tmp_path / "crowdseg/humans.csv").write_text("\n".join(["id,worker,iou", *rows]))
    record = CrowdRecord.read(tmp_path)
    assert record.careless_worker().drawing_scores.tolist() == [0.1]
    assert len(record.crowd_worker(rng).drawing_scores) == 5
    assert jaccard(record.damage(HORSE, rng), HORSE) < 0.7


def test_a_missing_record_is_named(tmp_path):
    with pytest.raises(InvalidInput, match=r"humans\.csv"):
        CrowdRecord.read(tmp_path)
