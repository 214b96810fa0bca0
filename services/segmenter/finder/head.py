"""A small shipped U-Net that maps any distinct objects, from pixels and SAM's features.

It knows no categories. What it computes on the way is what `adapter` learns from, and `tuning`
trains it further.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.imaging.picture import Pixels
from ..networks.encoder import load_engine
from ..networks.sam import SIDE, load_network
from ..networks.sam_decoder import raster_order
from ..networks.tensors import Ops, Program, Tensor
from .maps import OUTPUTS

SHIPPED_HEAD = Path(__file__).parent / "models" / "head.npz"

INPUTS = {
    "pixels": (1, 3),
    "fine": (4, 32),
    "middle": (8, 64),
    "coarse": (16, 256),
}  # stride, width
WIDTHS = {4: 48, 8: 64, 16: 96, 32: 96}  # by stride
LAYERS_DOWN = {4: 1, 8: 1, 16: 2, 32: 3}
LAYERS_UP = {16: 1, 8: 2, 4: 2}
_TRAINED = ".weight", ".bias"


class Inputs(NamedTuple):
    """Of one tile, each shaped (rows, columns, channels)."""

    pixels: Pixels
    fine: Singles
    middle: Singles
    coarse: Singles


class Layers(Protocol):
    """The head is written in these, to be trained, tuned and run."""

    def convolve(
        self, name: str, x: Tensor, width: int, kernel: int, stride: int = 1
    ) -> Tensor: ...

    def relu(self, x: Tensor) -> Tensor: ...

    def spread(self, x: Tensor, width: int, stride: int) -> Tensor:
        """Deal 4 x `width` channels out to each cell's quarters, which have this stride."""


def define(layers: Layers, pixels: Tensor, *features: Tensor) -> list[Tensor]:
    """The maps of each 4 x 4 cell's quarters, then the last values at strides 4, 8 and 16."""

    def deepen(name: str, x: Tensor, stride: int, count: int) -> Tensor:
        for step in range(count):
            x = x + layers.convolve(f"{name}{stride}.{step}", layers.relu(x), WIDTHS[stride], 3)
        return x

    given = dict(zip((4, 8, 16), features, strict=True))
    levels: dict[int, Tensor] = {}
    x = layers.convolve("pixels", pixels, WIDTHS[4], 8, 4)
    for stride, count in LAYERS_DOWN.items():
        if levels:
            x = layers.convolve(f"halve{stride}", layers.relu(x), WIDTHS[stride], 2, 2)
        if stride in given:
            x = x + layers.convolve(f"features{stride}", given[stride], WIDTHS[stride], 1)
        levels[stride] = x = deepen("down", x, stride, count)
    for stride, count in LAYERS_UP.items():
        quarters = layers.convolve(f"double{stride}", layers.relu(x), 4 * WIDTHS[stride], 1)
        x = levels[stride] + layers.spread(quarters, WIDTHS[stride], stride)
        levels[stride] = x = deepen("up", x, stride, count)
    return [layers.convolve("maps", layers.relu(x), OUTPUTS, 1), *(levels[s] for s in given)]


def inputs_of(pixels: Pixels) -> Inputs:
    """Encode a tile, which is SIDE pixels square."""
    embedding, order = load_network().encode(pixels), raster_order(SIDE // 16)
    middle = embedding.features[1][0, order[::2, ::2] // 4]
    return Inputs(pixels, embedding.fine, middle, embedding.cells)


def standardised(constant: Callable[[Singles], Tensor], name: str, x: Tensor) -> Tensor:
    mean, spread = (_stored()[f"{name}.{part}"] for part in ("mean", "spread"))
    return (x + constant(-mean)) * constant(np.reciprocal(spread))


@dataclass(frozen=True)
class Head:
    weights: Mapping[str, NDArray[Any]]

    def run(self, inputs: Inputs) -> list[Singles]:
        """What `define` gives, each shaped (rows, columns, channels)."""
        arrays = (each[None].astype(np.float32, copy=False) for each in inputs)
        return [output[0] for output in self._program(*arrays)]

    @cached_property
    def _program(self) -> Program:
        weights = {name: array.astype(np.float32) for name, array in self.weights.items()}
        shapes = [(1, SIDE // stride, SIDE // stride, width) for stride, width in INPUTS.values()]
        return load_engine().compile(partial(_definition, weights), *shapes)


@cache
def shipped_head() -> Head:
    return Head({name: each for name, each in _stored().items() if name.endswith(_TRAINED)})


@dataclass(frozen=True)
class _Compiled:
    ops: Ops
    weights: Mapping[str, Singles]

    def convolve(self, name: str, x: Tensor, width: int, kernel: int, stride: int = 1) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        x = self.ops.convolve(x, weight, stride, (kernel - stride) // 2)
        return x + self.ops.constant(bias[:, None, None])

    def relu(self, x: Tensor) -> Tensor:
        return self.ops.activate(x, "relu")

    def spread(self, x: Tensor, width: int, stride: int) -> Tensor:
        side = SIDE // stride
        x = self.ops.reshape(x, width, 2, 2, side // 2, side // 2).permute(0, 3, 1, 4, 2)
        return self.ops.reshape(x, 1, width, side, side)


def _definition(weights: Mapping[str, Singles], ops: Ops, *inputs: Tensor) -> list[Tensor]:
    given = (standardised(ops.constant, *pair) for pair in zip(INPUTS, inputs, strict=True))
    outputs = define(_Compiled(ops, weights), *(x.permute(0, 3, 1, 2) for x in given))
    return [output.permute(0, 2, 3, 1) for output in outputs]


@cache
def _stored() -> dict[str, Singles]:
    with np.load(SHIPPED_HEAD) as stored:
        return {name: array.astype(np.float32) for name, array in stored.items()}
