"""SAM 2.1: encode an image once, then decode as many prompts as are wanted."""

from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...common.arrays import Singles
from ...common.imaging.picture import Pixels
from ...common.masks.geometry import Shape
from ...common.settings import Settings
from . import sam_decoder, sam_encoder
from .checkpoint import Checkpoint
from .encoder import Encoder, Features, load_engine
from .tensors import Engine, Program

TRAINED_SIDE = 1024
SIDE = TRAINED_SIDE // 2  # for a fifth of the work
PROMPTS_AT_ONCE = 4  # for each image of an engine's batch; more would spill a CPU's cache
INSIDE, CORNERS = 1, [2, 3]


@dataclass(frozen=True, eq=False)
class Embedding:
    shape: Shape  # of the pixels that were encoded; prompts are in these pixels
    side: int  # they were squeezed into a square of this side
    features: Features
    span: float = 1  # see `sam_decoder.PromptEncoder`

    @property
    def cells(self) -> Singles:
        """The coarsest features, shaped (side / 16, side / 16, 256)."""
        return self.features[0].reshape(self.side // 16, self.side // 16, -1)

    @property
    def grid(self) -> Shape:
        """That of the masks which it is decoded to."""
        return self.side // 4, self.side // 4

    @property
    def fine(self) -> Singles:
        """The finest features, shaped (*grid, 32)."""
        return np.asarray(self.features[2][0, sam_decoder.raster_order(self.side // 16)])

    def window(self, left: int, top: int, side: int, shape: Shape) -> "Embedding":
        """A square part, into which pixels of `shape` were squeezed. It is quicker to decode.

        Its cells are told positions as close together as those that SAM was trained on. Spread
        over the whole range, as a full image's are, so few would give far worse masks.
        """
        count, rows = self.side // 16, slice(top // 16, (top + side) // 16)
        columns = slice(left // 16, (left + side) // 16)
        features = [
            level.reshape(count, count, -1)[rows, columns].reshape(1, -1, level.shape[2])
            for level in self.features
        ]
        return Embedding(shape, side, features, side / TRAINED_SIDE)


class Decoded(NamedTuple):
    """Four masks for each prompt: SAM's single answer, then its three alternatives."""

    logits: Singles  # (prompts, 4, side / 4, side / 4), spanning the pixels; positive is inside
    scores: Singles  # (prompts, 4), SAM's own estimate of each mask's Jaccard index
    tokens: Singles  # (prompts, 4, 256)


class Network:
    def __init__(self, model: Checkpoint, engine: Engine) -> None:
        self.engine = engine
        self.encoder = Encoder(partial(sam_encoder.encode, model), engine, model.source)
        self._model = model
        self._prompts = sam_decoder.PromptEncoder(model)
        self._decoder = cache(self._compile_decoder)

    def encode(self, pixels: Pixels, side: int = SIDE) -> Embedding:
        """Encode RGB pixels, squeezed into a square whose side is a multiple of 32."""
        return Embedding(
            (pixels.shape[0], pixels.shape[1]), side, self.encoder.encode(pixels, side)
        )

    def decode(
        self,
        embedding: Embedding,
        boxes: ArrayLike | None = None,
        points: ArrayLike | None = None,
        on: ArrayLike = INSIDE,
        previous: Singles | None = None,
    ) -> Decoded:
        """Decode one or more prompts, in the embedding's pixels.

        `boxes` is (prompts, 4) as x, y, width, height. `points` is (prompts, 2) as x, y, or
        (prompts, several, 2). Given both, each box goes with its points. `on` broadcasts to
        (prompts, several), with 1 for a point on the object and 0 for one off it. `previous` holds
        the logits of an earlier mask for each prompt, as (prompts, side / 4, side / 4).
        """
        parts, roles = [], []
        if boxes is not None:
            parts.append(np.asarray(boxes, np.float32).reshape(-1, 2, 2).cumsum(axis=1))
            roles.append(np.broadcast_to(CORNERS, parts[-1].shape[:2]))
        if points is not None:
            marks = np.asarray(points, np.float32)
            parts.append(marks.reshape(len(marks), -1, 2))
            roles.append(np.broadcast_to(np.asarray(on, np.intp), parts[-1].shape[:2]))
        positions = np.concatenate(parts, axis=1) / np.array(embedding.shape[::-1], np.float32)
        inputs = [self._prompts.tokens(positions, np.hstack(roles), embedding.span)]
        order = sam_decoder.raster_order(embedding.side // 16)
        if previous is not None:
            inputs.append(np.empty((len(previous), order.size), np.float32))
            inputs[-1][:, order] = previous
        decoder = self._decoder(embedding.side, embedding.span, previous is not None)
        step = PROMPTS_AT_ONCE * self.engine.batch_size
        batches = [
            decoder(*(each[start : start + step] for each in inputs), *embedding.features)
            for start in range(0, len(positions), step)
        ]
        logits, scores, tokens = map(np.concatenate, zip(*batches, strict=True))
        return Decoded(np.take(logits, order, axis=2, mode="clip"), scores, tokens)

    def _compile_decoder(self, side: int, span: float, has_previous: bool) -> Program:
        cells = (side // 16) ** 2
        previous = [(None, 16 * cells)] if has_previous else []
        features = (1, cells, 256), (1, 4 * cells, 64), (1, 16 * cells, 32)
        decode = sam_decoder.decode_again if has_previous else sam_decoder.decode
        definition = partial(decode, self._model, side, span)
        return self.engine.compile(definition, (None, None, 256), *previous, *features)


@cache
def load_network() -> Network:
    """The process's one network. Its weights are downloaded on first use."""
    return Network(Checkpoint.open(Settings().sam_model, "MASKWRIGHT_SAM_MODEL"), load_engine())
