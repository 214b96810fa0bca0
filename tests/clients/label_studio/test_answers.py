"""Annotations recorded from Label Studio's own pages, and ones that no page would send."""

import numpy as np
import pytest

from maskwright.clients.label_studio.answers import answer_from
from maskwright.clients.label_studio.project import CUT_OUT, OBJECT, HeldTask
from maskwright.clients.label_studio.regions import MAX_REGIONS
from maskwright.common.errors import InvalidInput
from maskwright.common.formats import brush
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.clients.label_studio.stand_in import recorded
from tests.support.pictures import ring_and_dot
from tests.support.studio import EMAIL, box, choice, polygon

SHAPE = (60, 100)
RECORDED = recorded("annotations")


def answer(kind, annotation, shape=SHAPE, shown=SHAPE):
    held = HeldTask(
        task="t", lease="l", lease_seconds=1, kind=kind, shape=shape, shown=shown, linked_at=0
    )
    return answer_from(annotation, held, [], pytest.fail)


def made_of(*result, **fields):
    return RECORDED["draw"] | {"result": list(result)} | fields


def test_a_recorded_pick_names_its_worker_and_time():
    seconds = RECORDED["pick"]["lead_time"]
    expected = {"choice": 1, "lease": "l", "worker": EMAIL, "seconds": seconds}
    assert answer("pick", RECORDED["pick"]) == expected


def test_percents_are_of_the_whole_image_and_not_of_the_copy_shown():
    found = answer("box", RECORDED["box"], shape=(600, 1000))["box"]
    assert found == pytest.approx([100, 120, 600, 360], abs=3)
    outline = answer("outline", RECORDED["outline"], shape=(600, 1000))["mask"]
    assert rle.area_and_box(outline)[1] == pytest.approx(found, abs=3)


def test_a_recorded_drawing_keeps_its_hole_its_cut_and_its_soft_stroke():
    mask = rle.decode(answer("draw", RECORDED["draw"])["mask"])
    places = {"ring": (27, 60), "stroke": (9, 85), "hole": (27, 40), "cut": (27, 15)}
    assert [name for name, place in places.items() if mask[place]] == ["ring", "stroke"]


def test_no_object_outweighs_our_own_mask_left_in_place():
    assert "brushlabels" in [part["type"] for part in RECORDED["no_object"]["result"]]
    found = answer("draw", RECORDED["no_object"])
    assert (found["no_object"], "mask" in found) == (True, False)


def test_none_of_these_is_a_null_choice():
    assert answer("pick", made_of(choice("None of these")))["choice"] is None


def test_strokes_on_a_smaller_copy_are_scaled_up():
    drawn = made_of(brush.region(ring_and_dot((240, 400)), OBJECT))
    mask = rle.decode(answer("draw", drawn, shape=(720, 1200), shown=(240, 400))["mask"])
    assert jaccard(mask, ring_and_dot((720, 1200))) > 0.97


def test_polygons_add_and_cut_in_order_and_an_overlap_is_no_hole():
    regions = [polygon(0, 0, 60, 100), polygon(40, 0, 80, 100), polygon(10, 0, 30, 100, CUT_OUT)]
    regions += [{"type": "relation", "from_id": "a", "to_id": "b"}, polygon(15, 0, 20, 100)]
    mask = rle.decode(answer("draw", made_of(*regions))["mask"])
    assert (mask == np.isin(np.arange(100), np.r_[0:10, 15:20, 30:80])).all()


@pytest.mark.parametrize("seconds", [None, -1, 1e300])
def test_an_absurd_time_or_a_deleted_user_does_not_cost_the_answer(seconds):
    found = answer("pick", made_of(choice("Mask 1"), lead_time=seconds, completed_by=None))
    assert (found["choice"], found["seconds"], found["worker"]) == (0, None, None)


@pytest.mark.parametrize(
    ("kind", "result", "cause"),
    [
        ("pick", [], "one of its choices"),
        ("pick", [choice("Mask 0")], "one of its choices"),
        ("pick", [choice("Mask 1"), choice("Mask 2")], "one of its choices"),
        ("box", [polygon(0, 0, 50, 50)], "has 0"),
        ("box", [box(0, 0, 5, 5), box(9, 9, 5, 5)], "has 2"),
        ("box", [box(0, 0, 5, 5, rotation=30)], "rotation"),
        ("box", [box(0, None, 5, 5)], "rectanglelabels.y"),
        ("draw", [], "marks no pixel"),
        ("draw", [polygon(0, 0, 50, 50, CUT_OUT)], "marks no pixel"),
        ("draw", [polygon(0, 0, 1e308, 50)], "list of rings"),
        ("draw", [brush.region(ring_and_dot(), OBJECT)], "image is 100 x 60"),
        ("draw", [{"type": "brushlabels", "value": {"rle": "01111"}}], "not Label Studio brush"),
        ("draw", [{"type": "brushlabels"}], "malformed"),
        ("draw", [polygon(0, 0, 50, 50)] * (MAX_REGIONS + 1), "at most"),
        ("draw", ["text"], "malformed"),
        ("draw", None, "malformed"),
    ],
)
def test_unusable_work_is_refused_with_its_cause(kind, result, cause):
    with pytest.raises(InvalidInput, match=cause):
        answer(kind, RECORDED["draw"] | {"result": result})
