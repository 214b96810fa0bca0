"""A click worker in this process, and a picture of touching discs to click on."""

import threading
from contextlib import contextmanager

import cv2
import numpy as np

from maskwright.segmenter.click_worker import ClickWorker
from tests.support.system import wait_for

RADIUS = 14
CENTRES = [(30, 40), (56, 44), (98, 70)]  # the first two touch


def discs(shape=(96, 128), centres=CENTRES):
    """RGB pixels, and each disc's mask."""
    rows, columns = np.indices(shape) + 0.5
    distances = np.array([np.hypot(columns - x, rows - y) for x, y in centres], np.float32)
    nearest = distances.min(axis=0)
    shade = np.where(nearest < RADIUS, 230 - 0.4 * nearest**2, 25).astype(np.uint8)
    masks = [(each < RADIUS) & (each == nearest) for each in distances]
    return cv2.cvtColor(shade, cv2.COLOR_GRAY2RGB), masks


@contextmanager
def clicks_served(backend, take=None):
    """Gives the list of what the worker has been sent."""
    take, taken, is_over = take or ClickWorker(backend).take, [], threading.Event()

    def listen():
        for assist in backend.clicks.listen(0.02):
            if assist:
                taken.append(assist)
                take(assist)
            if is_over.is_set():
                return

    before = len(backend.clicks.workers())
    thread = threading.Thread(target=listen)
    thread.start()
    try:
        wait_for(lambda: len(backend.clicks.workers()) > before, pause=0.005)
        yield taken
    finally:
        is_over.set()
        thread.join()
