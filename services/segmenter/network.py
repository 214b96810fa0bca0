"""SAM 2.1: encode an image once, then decode as many prompts as are wanted."""

import ctypes
import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..common.masks import Shape
from ..common.picture import Pixels, shrink
from . import sam_decoder, sam_encoder
from .checkpoint import Checkpoint
from .tensors import Engine, Floats, Program

LARGE_SIDE, SMALL_SIDE = 512, 256
REMEMBERED = 8  # embeddings, of at most 4 MB each
PROMPTS_AT_ONCE = 4  # for each image of an engine's batch; more would spill a CPU's cache
INSIDE, CORNERS = 1, [2, 3]

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None] * 255
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None] * 255


@dataclass(frozen=True, eq=False)
class Embedding:
    shape: Shape  # of the pixels that were encoded; prompts are in these pixels
    side: int  # they were squeezed into a square of this side
    features: Sequence[Floats]

    @property
    def cells(self) -> Floats:
        """The coarsest features, shaped (side / 16, side / 16, 256)."""
        return self.features[0].reshape(self.side // 16, self.side // 16, -1)


class Decoded(NamedTuple):
    """Four masks for each prompt: SAM's single answer, then its three alternatives."""

    logits: Floats  # (prompts, 4, side / 4, side / 4), spanning the pixels; positive is inside
    scores: Floats  # (prompts, 4), SAM's own estimate of each mask's Jaccard index
    tokens: Floats  # (prompts, 4, 256)


class Network:
    def __init__(self, model: Checkpoint, engine: Engine) -> None:
        self.engine = engine
        self.disk_cache: Path | None = None  # experiments set this to encode each image once
        self._model = model
        self._prompts = sam_decoder.PromptEncoder(model)
        self._encoder, self._decoder = cache(self._compile_encoder), cache(self._compile_decoder)
        self._recent: OrderedDict[str, Sequence[Floats]] = OrderedDict()
        self._lock = threading.Lock()

    def encode(self, pixels: Pixels, side: int | None = None) -> Embedding:
        """Encode RGB pixels at `side`, a multiple of 32, which by default suits their size."""
        return self.encode_all([pixels], side)[0]

    def encode_all(self, images: Sequence[Pixels], side: int | None = None) -> list[Embedding]:
        """Encode several images, in batches where the engine gains from that."""
        squares = [square(pixels, side or side_for(pixels)) for pixels in images]
        keys = [hashlib.sha1(pixels.data, usedforsecurity=False).hexdigest() for pixels in squares]
        with self._lock:
            found = {key: features for key in keys if (features := self._recall(key))}
            missing = {k: pixels for k, pixels in zip(keys, squares, strict=True) if k not in found}
            for size in {len(pixels) for pixels in missing.values()}:
                alike = [key for key, pixels in missing.items() if len(pixels) == size]
                for start in range(0, len(alike), self.engine.batch_size):
                    batch = alike[start : start + self.engine.batch_size]
                    levels = self._encoder(size)(standardise([missing[key] for key in batch]))
                    for index, key in enumerate(batch):
                        found[key] = [level[index : index + 1] for level in levels]
                        self._save(key, found[key])
            self._remember(found)
        return [
            Embedding((pixels.shape[0], pixels.shape[1]), len(squeezed), found[key])
            for pixels, squeezed, key in zip(images, squares, keys, strict=True)
        ]

    def decode(
        self, embedding: Embedding, boxes: ArrayLike | None = None, points: ArrayLike | None = None
    ) -> Decoded:
        """Decode one or more prompts, in the embedding's pixels.

        `boxes` is (prompts, 4) as x, y, width, height. `points` is (prompts, 2) as x, y, or
        (prompts, several, 2); they lie on the object. Given both, each box goes with its points.
        """
        parts, roles = [], []
        if boxes is not None:
            parts.append(np.asarray(boxes, np.float32).reshape(-1, 2, 2).cumsum(axis=1))
            roles += CORNERS
        if points is not None:
            marks = np.asarray(points, np.float32)
            parts.append(marks.reshape(len(marks), -1, 2))
            roles += [INSIDE] * parts[-1].shape[1]
        positions = np.concatenate(parts, axis=1) / np.array(embedding.shape[::-1], np.float32)
        prompts = self._prompts.tokens(positions, roles)
        decoder, step = self._decoder(embedding.side), PROMPTS_AT_ONCE * self.engine.batch_size
        batches = [
            decoder(prompts[start : start + step], *embedding.features)
            for start in range(0, len(prompts), step)
        ]
        logits, scores, tokens = map(np.concatenate, zip(*batches, strict=True))
        order = sam_decoder.raster_order(embedding.side // 16)
        return Decoded(np.take(logits, order, axis=2, mode="clip"), scores, tokens)

    def _compile_encoder(self, side: int) -> Program:
        definition = partial(sam_encoder.encode, self._model, side)
        return self.engine.compile(definition, (None, 3, side, side))

    def _compile_decoder(self, side: int) -> Program:
        cells = (side // 16) ** 2
        features = (1, cells, 256), (1, 4 * cells, 64), (1, 16 * cells, 32)
        definition = partial(sam_decoder.decode, self._model, side)
        return self.engine.compile(definition, (None, None, 256), *features)

    def _recall(self, key: str) -> Sequence[Floats] | None:
        if key in self._recent:
            return self._recent.pop(key)
        if self.disk_cache and (path := self.disk_cache / f"{key}.npz").exists():
            with np.load(path) as stored:
                return list(stored.values())
        return None

    def _remember(self, found: dict[str, Sequence[Floats]]) -> None:
        self._recent.update(found)
        while len(self._recent) > max(REMEMBERED, 2 * self.engine.batch_size):
            self._recent.popitem(last=False)

    def _save(self, key: str, features: Sequence[Floats]) -> None:
        if self.disk_cache:
            self.disk_cache.mkdir(parents=True, exist_ok=True)
            unfinished = self.disk_cache / f"{uuid4().hex}.npz"
            np.savez(unfinished, *features)
            unfinished.replace(self.disk_cache / f"{key}.npz")


def side_for(pixels: Pixels) -> int:
    return SMALL_SIDE if max(pixels.shape[:2]) <= SMALL_SIDE else LARGE_SIDE


def square(pixels: Pixels, side: int) -> Pixels:
    """Squeeze or stretch pixels into a square."""
    pixels = shrink(pixels, 2 * side)  # beyond a factor of two, interpolation would alias
    return np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_LINEAR))


def standardise(squares: Sequence[Pixels]) -> Floats:
    """Stack images as (batch, 3, side, side), on the scale that the networks were trained on."""
    planes = np.stack([pixels.transpose(2, 0, 1) for pixels in squares])
    return np.ascontiguousarray((planes - _MEAN) / _SPREAD, np.float32)


@cache
def load_engine() -> Engine:
    """CUDA where there is a GPU that PyTorch can use, otherwise the CPU."""
    from ..common.settings import Settings

    if _has_cuda():
        from .torch_engine import TorchEngine

        return TorchEngine()
    from .onnx_engine import OnnxEngine

    return OnnxEngine(Settings().threads)


def _has_cuda() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")  # far quicker than importing PyTorch to ask
    except OSError:
        return False
    import torch

    return bool(torch.cuda.is_available())


@cache
def load_network() -> Network:
    """The process's one network. Its weights are downloaded on first use."""
    from ..common.settings import Settings

    return Network(Checkpoint.open(Settings().sam_model, "MASKWRIGHT_SAM_MODEL"), load_engine())
