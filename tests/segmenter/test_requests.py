"""Orders through the real networks and the shipped predictor."""

import cv2
import numpy as np
import pytest
from skimage import data

from maskwright.common.errors import InvalidInput
from maskwright.common.imaging.loading import load_picture
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.segmentation import CandidateSet, MaskRequest
from maskwright.local.pipeline import run_request
from maskwright.predictor.learned.model import load_learned_model, rate
from maskwright.predictor.quality import rank
from maskwright.segmenter.requests import find_candidates
from tests.support.pictures import blob, colour_scene

SHAPE = (200, 250)
HORSE = np.pad(~data.horse()[::2, ::2], ((20, 16), (30, 20)))
LEFT, RIGHT = (
    np.hypot(*(np.indices(SHAPE) - np.reshape(centre, (2, 1, 1)))) < radius
    for centre, radius in (((100, 100), 60), ((45, 205), 34))
)


def textured(mask):
    noise = np.random.default_rng(0).integers(0, 14, (*mask.shape, 3), np.uint8)
    return Picture(colour_scene(mask) + noise)


HORSE_PICTURE, TWO_DISCS = textured(HORSE), textured(LEFT | RIGHT)


@pytest.fixture(scope="module")
def found():
    return run_request(HORSE_PICTURE, MaskRequest())


def test_a_plain_object_is_found_and_trusted(found):
    assert jaccard(found.best.mask.render(), HORSE) > 0.9
    assert found.best.quality > 0.8


def test_an_outcome_is_ranked_and_complete(found):
    qualities = [rated.quality for rated in found.ranked]
    assert qualities == sorted(qualities, reverse=True)
    assert all(0 <= rated.low <= rated.quality <= rated.high <= 1 for rated in found.ranked)
    assert found.shortlist[0] == 0
    assert 2 <= len(set(found.shortlist)) == len(found.shortlist) <= 4
    assert set(found.prospects) == {"pick", "box", "outline"}
    assert found.best.quality <= found.prospects["pick"] <= 1


def test_travelling_as_json_changes_nothing(found):
    travelled = CandidateSet.model_validate_json(
        find_candidates(HORSE_PICTURE, MaskRequest()).model_dump_json()
    )
    assert rank(travelled).model_dump_json() == found.model_dump_json()


@pytest.mark.parametrize("hint", [{"point": (205, 45)}, {"box": bounding_box(RIGHT)}])
def test_a_hint_says_which_object_is_meant(hint):
    assert jaccard(run_request(TWO_DISCS, MaskRequest(**hint)).best.mask.render(), RIGHT) > 0.9


def test_a_box_keeps_an_objects_hole():
    ring = LEFT & (np.hypot(*(np.indices(SHAPE) - 100)) > 32)
    ranking = run_request(textured(ring), MaskRequest(box=bounding_box(ring)))
    offered = [ranking.ranked[place].mask.render() for place in ranking.shortlist]
    assert max(jaccard(mask, ring) for mask in offered) > 0.9


@pytest.mark.parametrize("method", ["neural", "classic"])
@pytest.mark.parametrize("tool", ["sam", "grabcut"])
def test_a_rough_outline_is_improved(method, tool):
    rough = np.roll(LEFT, (6, -7), axis=(0, 1))
    request = MaskRequest(
        kind="refine", method=method, tool=tool, mask=MaskPatch.of(rough), primary=False
    )
    refined = run_request(TWO_DISCS, request).best.mask.render()
    assert jaccard(refined, LEFT) > jaccard(rough, LEFT) + 0.08


def test_refining_its_own_mask_does_not_make_the_computer_surer(found):
    refined = run_request(
        HORSE_PICTURE, MaskRequest(kind="refine", tool="sam", mask=found.best.mask)
    )
    doubtful = found.model_copy(update={"ranked": found.ranked[-1:]})
    capped = refined.no_surer_than(doubtful).best
    assert capped.mask is refined.best.mask
    assert capped.low <= capped.quality == doubtful.best.quality < refined.best.quality


def score(picture, mask, primary=True):
    ranking = run_request(
        picture, MaskRequest(kind="score", mask=MaskPatch.of(mask), primary=primary)
    )
    [rated] = ranking.ranked
    np.testing.assert_array_equal(rated.mask.render(), mask)
    return rated.quality


@pytest.mark.parametrize("primary", [True, False])
def test_scores_fall_with_damage(primary):
    shifts = [score(HORSE_PICTURE, np.roll(HORSE, n, axis=1), primary) for n in (0, 12, 70)]
    assert shifts[0] > 0.85
    assert shifts[0] > shifts[1] + 0.1 > shifts[2] + 0.1
    assert score(HORSE_PICTURE, np.zeros(SHAPE, bool), primary) == 0


def test_a_mask_of_everything_or_of_the_background_scores_low():
    assert score(HORSE_PICTURE, np.ones(SHAPE, bool)) < 0.5
    assert score(HORSE_PICTURE, ~HORSE) < 0.5


def test_a_lesser_object_scores_well_only_if_any_object_will_do():
    assert score(TWO_DISCS, RIGHT, primary=False) > max(0.7, score(TWO_DISCS, RIGHT) + 0.1)


def test_a_small_object_in_a_large_photo_gets_a_zoomed_pass():
    truth = np.zeros((1500, 2000), np.uint8)
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    star = np.c_[np.cos(angles), np.sin(angles)] * np.resize([130, 75], (14, 1)) + (900, 700)
    truth = cv2.fillPoly(truth, [star.astype(np.int32)], 1).view(bool)
    picture = Picture(colour_scene(truth))
    first = rank(find_candidates(picture, MaskRequest(point=(900, 700))))
    final = first.followed_by(rank(find_candidates(picture, first.follow_up)))
    before, after = (jaccard(ranking.best.mask.render(), truth) for ranking in (first, final))
    assert after > max(before, 0.95)
    assert final.follow_up is None
    assert final.best.quality == first.best.quality


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (60, 90)])
@pytest.mark.parametrize("hint", [{}, {"box": (0, 0, 1, 1)}, {"point": (0.5, 0.5)}])
def test_a_picture_of_nothing_gets_no_credit(shape, hint):
    pixels = np.full((*shape, 3), 200, np.uint8) if shape[0] > 1 else colour_scene(blob(shape))
    best = run_request(Picture(pixels), MaskRequest(**hint)).best
    assert best.quality == 0
    assert best.mask.render().shape == shape


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format": "maskwright-linear-1"}')
    with pytest.raises(InvalidInput, match="maskwright train"):
        run_request(HORSE_PICTURE, MaskRequest(box=(1, 1, 200, 150)), tmp_path / "model.json")


def test_the_claim_is_lowered_and_widened_on_a_new_kind_of_image():
    photo, new_kind = (load_picture(image) for image in (data.chelsea(), data.cell()))
    assert run_request(photo, MaskRequest()).unfamiliarity < 0.1

    candidates, model = find_candidates(new_kind, MaskRequest()), load_learned_model()
    wary = rate(candidates, model)
    naive = rate(candidates, model.model_copy(update={"familiarity": None}))
    assert wary.unfamiliarity > 0.5
    assert wary.best.quality < naive.best.quality
    assert wary.best.high - wary.best.low > naive.best.high - naive.best.low
