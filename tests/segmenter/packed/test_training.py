import numpy as np

from maskwright.common.masks.overlap import jaccard
from maskwright.segmenter.packed.box_filler import GRID, MAPS, forward
from maskwright.segmenter.packed.training import Example, fit_filler


def test_the_saved_filler_has_learned_which_map_to_believe(tmp_path):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(65, MAPS + 2, GRID, GRID)).astype(np.float16)
    inputs[:, MAPS:] = 30 * inputs[:, MAPS:] + 100  # a scale that the saved weights must undo
    fit_filler([Example(x, np.float16(x[2] > 0)) for x in inputs[1:]], tmp_path / "filler.npz")
    unseen = inputs[0].astype(np.float32)
    weights = forward(dict(np.load(tmp_path / "filler.npz")), unseen)
    logits = weights[MAPS] + (weights[:MAPS] * unseen[:MAPS]).sum(axis=0)
    assert jaccard(unseen[:MAPS].mean(axis=0) > 0, unseen[2] > 0) < 0.55
    assert jaccard(logits > 0, unseen[2] > 0) > 0.8
