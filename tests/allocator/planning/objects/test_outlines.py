from types import SimpleNamespace

import numpy as np
import pytest

from maskwright.allocator.model.summaries import AUTO
from maskwright.allocator.planning.objects.outlines import outline_correction

TRUSTING = SimpleNamespace(weight_of=lambda worker: 1)


def corrected(predicted, chance, refusals):
    rows = np.array(
        [(AUTO, chance, predicted)], [("evidence", int), ("chance", float), ("quality", float)]
    )
    observations = [("ann", "auto", predicted, 0, False, refused) for refused in refusals]
    table = SimpleNamespace(rows=rows, histories={0: SimpleNamespace(observations=observations)})
    return outline_correction(table, TRUSTING, false=1).apply("auto", predicted)


@pytest.mark.parametrize("predicted", [0.74, 0.92])
def test_checks_give_the_mean_of_skewed_outlines_whatever_was_predicted(predicted):
    indices = 0.5 + np.random.default_rng(0).beta(2.9, 1.4, 2000) / 2
    assert corrected(predicted, 1, indices < 0.7) == pytest.approx(indices.mean(), abs=0.015)


def test_refusals_of_false_masks_say_nothing_of_the_outlines():
    poor, false = np.arange(1000) < 120, np.arange(1000) % 10 == 0
    assert corrected(0.8, 0.86, poor | false) == pytest.approx(corrected(0.8, 1, poor), abs=0.01)
