import numpy as np
import pytest

from maskwright.segmenter.finder.gradients import Adam, Tape, Value


def network(weights, given):
    """Every kind of layer that the head has, and a value that is used twice."""
    tape = Tape(weights)
    first = tape.convolve("wide", Value(tape, given), 3, 8, 4)
    halved = tape.convolve("halve", tape.relu(first), 12, 2, 2)
    joined = first + tape.spread(halved, 3, 4)
    return tape, joined + tape.convolve("deepen", tape.relu(joined), 3, 3)


@pytest.mark.parametrize("seed", range(3))
def test_gradients_agree_with_finite_differences(seed):
    rng = np.random.default_rng(seed)
    kernels = {"wide": (8, 8, 2, 3), "halve": (2, 2, 3, 12), "deepen": (3, 3, 3, 3)}
    weights = {f"{name}.weight": rng.normal(size=shape) for name, shape in kernels.items()}
    weights |= {f"{name}.bias": rng.normal(size=shape[-1]) for name, shape in kernels.items()}
    given, slope = rng.normal(size=(2, 16, 24, 2)), rng.normal(size=(2, 4, 6, 3))
    tape, output = network(weights, given)
    gradients = tape.gradients(output, slope)
    for name, array in weights.items():
        nudge = 1e-7 * rng.normal(size=array.shape)
        moved = network(weights | {name: array + nudge}, given)[1].array
        change = ((moved - output.array) * slope).sum()
        assert (gradients[name] * nudge).sum() == pytest.approx(change, rel=1e-3)


def test_adam_finds_a_minimum():
    values = np.zeros(3, np.float32)
    adam = Adam([values], rate=0.1, steps=200)
    for _ in range(200):
        adam.step([values - (1, -2, 3)])
    assert values == pytest.approx((1, -2, 3), abs=0.02)
