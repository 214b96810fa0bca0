import numpy as np
import pytest
from skimage import data, draw

from maskwright.allocator.model.options import BatchOptions
from maskwright.clients.client import Client
from maskwright.common.formats.labelled import load_samples
from maskwright.evaluation.experiments.allocation import experts
from maskwright.evaluation.simulation.batch import Simulation
from maskwright.evaluation.simulation.images import SampleImage
from maskwright.evaluation.simulation.served_batch import run_served
from maskwright.local.pipeline import run_request
from tests.support.pictures import save


@pytest.fixture
def images(tmp_path):
    """Red ellipses pasted on a cluttered photo, where thresholds often miss them."""
    rng = np.random.default_rng(0)
    for number in range(10):
        pixels, mask = data.astronaut()[::4, ::4].copy(), np.zeros((128, 128), bool)
        mask[draw.ellipse(*rng.uniform(40, 88, 2), *rng.uniform(12, 35, 2))] = True
        pixels[mask] = (200, 20 * number, 160)
        save(tmp_path / f"images/{number}.png", pixels)
        save(tmp_path / f"masks/{number}.png", mask)
    return [
        SampleImage(sample, lambda sample, request: run_request(sample.picture(), request))
        for sample in load_samples(tmp_path)
    ]


@pytest.mark.parametrize("strategy", ["adaptive", "coarse"])
def test_a_served_batch_ends_with_the_simulations_masks(server, images, strategy):
    options = BatchOptions(strategy=strategy, method="classic")
    simulated = Simulation(images, options, experts()).run(60)
    with Client(server.url, server.token) as client:
        served = run_served(client, images, options, experts(), 60)
    assert served.seconds == simulated.seconds > 50
    assert served.scores == pytest.approx(simulated.scores)
    assert simulated.quality > Simulation(images, options, experts()).run(0).quality + 0.1
