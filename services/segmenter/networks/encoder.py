"""Runs an image encoder on the best engine at hand, and remembers its recent results."""

import ctypes
import hashlib
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial

import cv2
import numpy as np
from cachetools import LRUCache

from ... import __version__
from ...common.arrays import Singles
from ...common.imaging.picture import Pixels, shrink
from ...common.settings import Settings
from .batcher import Batcher
from .cache import feature_cache
from .tensors import Engine, Tensor

Features = Sequence[Singles]  # an encoder's outputs for one image, each with a batch axis of one

REMEMBERED = 8  # images, at up to 4 MB each

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None] * 255
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None] * 255


class Encoder:
    def __init__(
        self, definition: Callable[..., Sequence[Tensor]], engine: Engine, model: str = ""
    ) -> None:
        """`definition` takes the side of its square images, the Ops, and the images.

        `model` tells its results from any other encoder's in the cache.
        """
        self._name = f"{__version__} {model} {engine.precision}"
        self._definition, self._engine = definition, engine
        self._batchers: dict[int, Batcher] = {}
        self._recent: LRUCache[str, Features] = LRUCache(REMEMBERED)
        self._lock = threading.Lock()

    def encode(self, pixels: Pixels, side: int) -> Features:
        """Squeeze an image into a square and encode it. Many threads may call this at once."""
        squeezed = square(pixels, side)
        key = hashlib.sha1(squeezed.data, usedforsecurity=False).hexdigest()
        with self._lock:
            features = self._recent.get(key)
        features = features or feature_cache().load(f"{self._name} {key}")
        if not features:
            features = self._batcher(side).run(standardise(squeezed))
            feature_cache().save(f"{self._name} {key}", features)
        with self._lock:
            self._recent[key] = features
        return features

    def forget(self) -> None:
        """Drop the recent results that are held in memory."""
        with self._lock:
            self._recent.clear()

    def _batcher(self, side: int) -> Batcher:
        with self._lock:
            if side not in self._batchers:
                program = self._engine.compile(
                    partial(self._definition, side), (None, 3, side, side)
                )
                self._batchers[side] = Batcher(program, self._engine.batch_size)
            return self._batchers[side]


def square(pixels: Pixels, side: int) -> Pixels:
    pixels = shrink(pixels, 2 * side)  # beyond a factor of two, interpolation would alias
    return np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_LINEAR))


def standardise(pixels: Pixels) -> Singles:
    """Lay an image out as (1, 3, rows, columns), on the scale that the networks were trained on."""
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    return np.asarray((planes[None] - _MEAN) / _SPREAD)


@cache
def load_engine() -> Engine:
    """CUDA where there is a GPU that PyTorch can use, otherwise the CPU."""
    if _has_cuda():
        from .torch_engine import TorchEngine

        return TorchEngine()
    from .onnx_engine import OnnxEngine

    return OnnxEngine(Settings().threads)


def _has_cuda() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")  # far quicker than importing PyTorch to ask
        import torch
    except (OSError, ImportError):
        return False
    return bool(torch.cuda.is_available())
