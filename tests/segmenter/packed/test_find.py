"""An image's requests together, through the real networks and the shipped models."""

import cv2
import numpy as np
import pytest
from pydantic import TypeAdapter

from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.segmentation import CandidateSet, MaskRequest
from maskwright.local.pipeline import run_request, run_requests
from maskwright.predictor.learned.model import SHIPPED_MODEL, load_learned_model, rate
from maskwright.predictor.quality import rank
from maskwright.segmenter.networks.sam import Network
from maskwright.segmenter.requests import find_for_each
from tests.support.pictures import colour_scene

SHAPE = (600, 800)


def oval(x, y, across, down):
    return cv2.ellipse(np.zeros(SHAPE, np.uint8), (x, y), (across, down), 20, 0, 360, 1, -1) > 0


SMALL = [oval(60 + 70 * place, 50, 12 + place, 9) for place in range(8)]
OBJECTS = [*SMALL[:4], oval(250, 380, 190, 130), oval(650, 400, 60, 45), *SMALL[4:]]
NOISE = np.random.default_rng(0).integers(0, 14, (*SHAPE, 3), np.uint8)
PICTURE = Picture(colour_scene(np.any(OBJECTS, axis=0)) + NOISE)
BOXES = [MaskRequest(box=bounding_box(mask)) for mask in OBJECTS]


def to_score(mask):
    return MaskRequest(kind="score", mask=MaskPatch.of(mask), primary=False)


@pytest.fixture(scope="module")
def found():
    return find_for_each(PICTURE, BOXES)


def test_each_box_gets_its_own_objects_mask(found):
    for candidates, truth in zip(found, OBJECTS, strict=True):
        ranking = rank(candidates)
        assert jaccard(ranking.best.mask.render(), truth) > 0.85
        assert jaccard(candidates.masks[0].render(), truth) > 0.8  # the box filler's
        assert 0.7 < ranking.best.quality <= ranking.prospects["pick"]


def test_rankings_are_small_and_final(found):
    for ranking in map(rank, found):
        qualities = [candidate.quality for candidate in ranking.ranked]
        assert qualities == sorted(qualities, reverse=True)
        assert ranking.shortlist == list(range(len(qualities)))
        assert len(qualities) <= 4
        assert all(0 <= c.low <= c.quality <= c.high <= 1 for c in ranking.ranked)
        assert ranking.follow_up is None


def test_travelling_as_json_changes_nothing(found):
    adapter = TypeAdapter(list[CandidateSet])
    for there, here in zip(adapter.validate_json(adapter.dump_json(found)), found, strict=True):
        assert rank(there).model_dump_json() == rank(here).model_dump_json()


def test_ten_objects_take_two_encodings(monkeypatch):
    seen, encode = [], Network.encode
    monkeypatch.setattr(Network, "encode", lambda *given: seen.append(1) or encode(*given))
    find_for_each(PICTURE, BOXES)
    assert len(seen) == 2


def test_a_users_own_model_is_not_corrected(found, monkeypatch):
    monkeypatch.setenv("MASKWRIGHT_QUALITY_MODEL", str(SHIPPED_MODEL))
    [ranking] = run_requests(PICTURE, BOXES[:1], segment=lambda *_: found[:1])
    assert ranking.best.quality == rate(found[0], load_learned_model()).best.quality
    assert ranking.best.quality != rank(found[0]).best.quality


def test_kinds_of_request_can_be_mixed():
    truth = OBJECTS[5]
    half, moved = truth & (np.indices(SHAPE)[0] < 400), np.roll(truth, 30, axis=1)
    classic = MaskRequest(method="classic", box=bounding_box(truth))
    requests = [MaskRequest(point=(270, 50)), classic, *map(to_score, (truth, half, moved))]
    pointed, alone, whole, *damaged = run_requests(PICTURE, requests)
    assert jaccard(pointed.best.mask.render(), SMALL[3]) > 0.8
    assert alone.model_dump_json() == run_request(PICTURE, classic).model_dump_json()
    np.testing.assert_array_equal(whole.best.mask.render(), truth)
    assert whole.best.quality > 0.85
    assert all(ranking.best.quality < whole.best.quality - 0.15 for ranking in damaged)


def test_a_request_for_nothing_gets_no_credit_and_spoils_no_other():
    nothing = [
        MaskRequest(box=(900, 10, 50, 50)),
        MaskRequest(box=(10, 10, 0, 50)),
        MaskRequest(point=(-90, 5)),
        to_score(np.zeros(SHAPE, bool)),
    ]
    odd = [MaskRequest(box=box) for box in ((-40, 570, 90, 90), (5, 5, 0.2, 0.2), (0, 9, 800, 1))]
    *rankings, good = run_requests(PICTURE, [*nothing, *odd, BOXES[0]])
    assert [ranking.best.quality for ranking in rankings[:4]] == [0] * 4
    assert all(0 <= ranking.best.quality < good.best.quality for ranking in rankings)
    assert run_requests(PICTURE, []) == []
