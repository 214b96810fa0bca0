import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from maskwright.segmenter.networks.batcher import Batcher


def test_images_that_arrive_during_a_run_share_the_next():
    sizes, release = [], threading.Event()

    def double(images):
        sizes.append(len(images))
        release.wait(60)
        return [2 * images]

    batcher = Batcher(double, most=4)
    with ThreadPoolExecutor(7) as threads:
        results = [threads.submit(batcher.run, np.full((1, 2), n)) for n in range(7)]
        while sum(sizes) + len(batcher._waiting) < 7:
            time.sleep(0.01)
        release.set()
    assert [result.result()[0].tolist() for result in results] == [[[2 * n] * 2] for n in range(7)]
    assert sum(sizes) == 7
    assert len(sizes) <= 3
    assert max(sizes) <= 4


def test_a_failure_reaches_the_caller_and_the_next_batch_runs():
    batcher = Batcher(lambda images: [images * (1 // int(images.sum()))], most=4)
    with pytest.raises(ZeroDivisionError):
        batcher.run(np.zeros((1, 1)))
    assert batcher.run(np.ones((1, 1)))[0] == 1
