import numpy as np
import pytest

from maskwright.common.errors import InvalidInput
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.segmentation import CandidateSet, MaskRequest
from maskwright.predictor.linear.model import LinearModel, assess_classic, load_linear_model
from maskwright.predictor.linear.regression import Regression

ROWS, COLUMNS = np.ogrid[:200, :200]
DISC = np.hypot(ROWS - 100, COLUMNS - 100) < 50
COMB = (ROWS < 4) | (COLUMNS % 20 == 0)


def candidates(request=None, **masks):
    patches = [MaskPatch.of(mask) for mask in masks.values()]
    return CandidateSet(request=request or MaskRequest(), masks=patches, origins=list(masks))


def test_m5_keeps_the_attributes_that_matter_and_drops_the_rest():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 5)) * [1, 100, 1, 1, 0]
    noise = rng.normal(size=500)
    noise -= features @ np.linalg.lstsq(features, noise)[0]  # so that no attribute explains it
    fitted = Regression.fit(features, 3 + features @ [2, -0.01, 0, 0, 0] + 0.1 * noise)
    assert fitted.weights[:2] == pytest.approx([2, -0.01], rel=0.01)
    assert fitted.weights[2:] == [0, 0, 0]
    assert fitted.intercept == pytest.approx(3, abs=0.02)


def test_one_of_two_collinear_attributes_goes():
    first, jitter = np.random.default_rng(0).normal(size=(2, 200))
    features = np.column_stack([first, first + 1e-3 * jitter])
    assert np.count_nonzero(Regression.fit(features, first + 0.1 * jitter).weights) == 1
    assert np.count_nonzero(Regression.fit(features, first + 0.1 * jitter, False).weights) == 2


def test_intervals_hold_nine_in_ten_fresh_masks():
    rng = np.random.default_rng(0)
    features = rng.uniform(0.1, 0.9, (6000, 9))
    truth = rng.normal(features[:, 2], 0.1 * features[:, 2]).clip(0, 1)
    model = LinearModel.fit(features[:4000], truth[:4000], np.ones(4000, bool))
    spreads = map(model.spread, model.predict(features[4000:]))
    held = [s.low <= true <= s.high for s, true in zip(spreads, truth[4000:], strict=True)]
    assert 0.9 < np.mean(held) < 0.97  # 0.943 ± 0.006: each bin's own width adds to its interval


def test_the_shipped_model_ranks_by_shape_and_offers_only_distinct_masks():
    found = candidates(none=DISC & False, comb=COMB, disc=DISC, twin=DISC, all=DISC | True)
    ranking = assess_classic(found)
    assert [rated.origin for rated in ranking.ranked[:2]] == ["disc", "twin"]
    assert ranking.best.quality > 0.6
    assert all(rated.quality < 0.3 for rated in ranking.ranked[2:])
    assert [ranking.ranked[index].origin for index in ranking.shortlist] == ["disc", "comb"]


def test_a_refined_outline_gets_the_quality_that_was_promised_for_it():
    promised = assess_classic(candidates(disc=DISC)).prospects
    request = MaskRequest(kind="refine", tool="grabcut", mask=MaskPatch.of(DISC), primary=False)
    assert assess_classic(candidates(request, disc=DISC)).best.quality == promised["outline"]
    assert assess_classic(candidates(request, none=DISC & False)).best.quality == 0
    assert promised["box"] < promised["outline"]


def test_a_model_file_is_read_again_when_it_changes(tmp_path):
    path = tmp_path / "model.json"
    for quality in (0.25, 0.75):
        flat = Regression(weights=[0] * 9, intercept=quality)
        load_linear_model().model_copy(update={"regression": flat}).save(path)
        assert assess_classic(candidates(disc=DISC), path).best.quality == quality


@pytest.mark.parametrize("content", [None, b"\x80\x04pickle", b'{"format": "other"}'])
def test_a_file_that_is_not_a_model_is_refused(tmp_path, content):
    if content:
        (tmp_path / "model").write_bytes(content)
    with pytest.raises(InvalidInput, match="not a classic quality model"):
        load_linear_model(tmp_path / "model")
