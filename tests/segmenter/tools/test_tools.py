import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from maskwright.common.masks.overlap import jaccard
from maskwright.segmenter.tools.grabcut import STEPS, grabcut
from maskwright.segmenter.tools.level_sets import _level_set, chan_vese, lankton
from maskwright.segmenter.tools.min_cut import min_cut

TOOLS = [grabcut, chan_vese, lankton]


def disc(radius, y=80, x=100):
    rows, columns = np.ogrid[:160, :200]
    return np.hypot(rows - y, columns - x) <= radius


def paint(mask, inside=(200, 200, 200), outside=(60, 60, 60), noise=10):
    clean = np.where(mask[..., None], inside, outside)
    return np.random.default_rng(0).normal(clean, noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("start", [disc(46), disc(36), disc(40, 84, 103)])
def test_a_rough_start_moves_to_the_edge(tool, start):
    given = start.copy()
    assert jaccard(tool(paint(disc(40)), given), disc(40)) > 0.98
    assert np.array_equal(given, start)


@pytest.mark.parametrize("tool", TOOLS)
def test_colours_of_the_same_brightness_are_told_apart(tool):
    pixels = paint(disc(40), inside=(200, 60, 100), outside=(60, 131, 100))
    assert jaccard(tool(pixels, disc(46)), disc(40)) > 0.98


@pytest.mark.parametrize("tool", TOOLS)
def test_an_empty_start_stays_empty(tool):
    assert not tool(paint(disc(40)), np.zeros((160, 200), bool)).any()


def test_chan_vese_grows_a_seed_and_splits_a_box():
    assert jaccard(chan_vese(paint(disc(60)), disc(5)), disc(60)) > 0.98
    pair = disc(25, x=50) | disc(25, x=150)
    assert (
        jaccard(chan_vese(paint(pair), np.pad(np.ones((80, 180), bool), [[40], [10]])), pair) > 0.98
    )


def test_lankton_follows_uneven_light_where_chan_vese_cannot():
    grey = np.linspace(0, 160, 200) + 70 * disc(60)
    pixels = np.dstack([grey] * 3).astype(np.uint8)
    assert jaccard(lankton(pixels, disc(66)), disc(60)) > 0.97
    assert jaccard(chan_vese(pixels, disc(66)), disc(60)) < 0.8


def test_lankton_with_a_window_over_the_whole_image_is_chan_vese():
    pixels, start = paint(disc(40), noise=40)[::4, ::4].copy(), disc(55)[::4, ::4]
    assert np.array_equal(_level_set(pixels, start, radius=50), chan_vese(pixels, start))


def test_grabcut_never_leaves_a_box():
    box = np.zeros((160, 200), bool)
    box[30:130, 50:120] = True
    assert jaccard(grabcut(paint(disc(40)), box, slack=0), disc(40) & box) > 0.99


def test_grabcut_learns_the_background_from_the_border_when_the_box_is_everything():
    assert jaccard(grabcut(paint(disc(40)), np.ones((160, 200), bool), slack=0), disc(40)) > 0.98


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_costs_exactly_the_maximum_flow(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 25, 2)
    nodes = np.arange(rows * columns)
    framed = np.pad(nodes.reshape(rows, columns), 1, constant_values=-1)
    neighbours = np.stack([np.roll(framed, -step, (0, 1))[1:-1, 1:-1].ravel() for step in STEPS], 1)
    capacity = rng.integers(0, 2 + seed, neighbours.shape) * (neighbours >= 0)
    neighbours = np.where(neighbours < 0, nodes[:, None], neighbours)
    excess = rng.integers(-20, 21, len(nodes))

    graph = np.zeros((len(nodes) + 2,) * 2, np.int32)
    graph[nodes[:, None], neighbours] = capacity
    graph[-2, nodes], graph[nodes, -1] = excess.clip(0), (-excess).clip(0)
    flow = maximum_flow(csr_array(graph), len(nodes), len(nodes) + 1).flow_value

    found = min_cut(excess.astype("f4"), neighbours.astype("i4"), capacity.astype("f4"))
    source_side = np.append(found, [True, False])
    assert graph[source_side][:, ~source_side].sum() == flow
