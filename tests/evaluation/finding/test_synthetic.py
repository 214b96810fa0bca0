import numpy as np
import pytest

from maskwright.evaluation.finding.synthetic.scenes import colonies, four_of, made_up
from maskwright.segmenter.finder import head
from maskwright.segmenter.finder.candidates import SIGNS


@pytest.mark.parametrize("seed", range(6))
def test_a_scene_is_fixed_by_its_seed_and_holds_objects(seed):
    first, second = (made_up(np.random.default_rng(seed), 128, (8, 16), []) for _ in range(2))
    assert np.array_equal(first.pixels, second.pixels)
    assert first.objects()


@pytest.mark.slow
def test_training_gives_files_like_the_shipped_ones():
    from maskwright.evaluation.finding.synthetic import head_training, rater_training, training

    rng, losses = np.random.default_rng(0), []
    scene = four_of(lambda side: colonies(rng, side))
    arrays = head_training.train_head([training.encode(scene)], 100, lambda *s: losses.append(s[1]))
    with np.load(head.SHIPPED_HEAD) as shipped:
        assert {n: a.shape for n, a in arrays.items()} == {n: a.shape for n, a in shipped.items()}
    assert np.isfinite(losses).all()
    rater = rater_training.train_rater([rater_training.judge(scene, asks_sam=False)])
    assert rater["weight0"].shape == (len(SIGNS), rater_training.HIDDEN)
