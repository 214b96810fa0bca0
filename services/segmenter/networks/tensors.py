"""The few tensor operations that the networks are written in, so that each is written once.

`onnx_engine` records them as a graph for the CPU, and `torch_engine` runs them on a GPU.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from ...common.arrays import Singles

Tensor = Any  # an engine's own type, which supports +, *, @ and `permute`


class Ops(Protocol):
    """Channels come last. Weights are NumPy arrays, laid out as PyTorch lays them out."""

    def constant(self, values: Singles) -> Tensor: ...

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        """A 0 keeps that axis as it is, and a -1 takes what is left."""

    def part(self, x: Tensor, axis: int, start: int, stop: int) -> Tensor: ...

    def join(self, parts: Sequence[Tensor], axis: int) -> Tensor: ...

    def pad(self, grid: Tensor, extra: int) -> Tensor:
        """Add zero rows below and zero columns to the right of (batch, rows, columns, channels)."""

    def largest(self, x: Tensor, axis: int) -> Tensor: ...

    def linear(self, x: Tensor, weight: Singles, bias: Singles, *, exact: bool = False) -> Tensor:
        """Unless `exact`, the engine may compute this in eight bits."""

    def convolve(
        self,
        planes: Tensor,
        weight: Singles,
        stride: int,
        padding: int,
        bias: Singles | None = None,
    ) -> Tensor:
        """Here and in `pool`, channels come first."""

    def pool(self, planes: Tensor) -> Tensor:
        """The largest value in each 3 x 3 square, at every second row and column."""

    def normalise(self, x: Tensor, scale: Singles, shift: Singles, epsilon: float) -> Tensor: ...

    def activate(self, x: Tensor, function: Literal["gelu", "relu", "sigmoid"]) -> Tensor: ...

    def softmax(self, x: Tensor, axis: int) -> Tensor: ...

    def attend(self, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
        """Multi-head attention over (batch, tokens, channels)."""


Definition = Callable[..., Sequence[Tensor]]  # takes the Ops, then one tensor for each input
Program = Callable[..., list[Singles]]  # takes one array for each input
InputShape = tuple[int | None, ...]  # None where the size may vary


class Engine(Protocol):
    @property
    def batch_size(self) -> int:
        """How many images are worth encoding together."""

    @property
    def precision(self) -> str:
        """Engines that agree in this give the same results."""

    def compile(self, definition: Definition, *inputs: InputShape) -> Program: ...
