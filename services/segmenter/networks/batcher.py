"""Gathers the images that several threads are waiting on into one batch."""

import threading
from collections import deque
from concurrent.futures import Future

import numpy as np

from ...common.arrays import Singles
from .tensors import Program


class Batcher:
    """Nobody waits for a batch to fill: it holds whatever arrived while the last one ran."""

    def __init__(self, program: Program, most: int) -> None:
        self._program, self._most = program, most
        self._waiting: deque[tuple[Singles, Future[list[Singles]]]] = deque()
        self._turn = threading.Lock()

    def run(self, image: Singles) -> list[Singles]:
        """The program's outputs for a batch of one image."""
        if self._most == 1:
            return self._program(image)  # side by side, each thread on its own core
        result: Future[list[Singles]] = Future()
        self._waiting.append((image, result))
        with self._turn:
            while not result.done():
                self._run_batch()
        return result.result()

    def _run_batch(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(self._most, len(self._waiting)))]
        try:
            outputs = self._program(np.concatenate([image for image, _ in batch]))
        except BaseException as error:  # each caller raises it for itself
            for _, result in batch:
                result.set_exception(error)
        else:
            for index, (_, result) in enumerate(batch):
                result.set_result([output[index : index + 1].copy() for output in outputs])
