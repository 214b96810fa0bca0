"""Runs a network on a GPU with PyTorch, in half precision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add, matmul, mul
from typing import Any, Literal

import torch
from torch.nn import functional

from ...common.arrays import Singles
from .tensors import Definition, InputShape, Program


@dataclass(frozen=True)
class Slot:
    """A tensor that a tape will compute."""

    tape: "Tape"
    index: int

    def __add__(self, other: "Slot") -> "Slot":
        return self.tape.record(add, self, other)

    def __mul__(self, other: "Slot") -> "Slot":
        return self.tape.record(mul, self, other)

    def __matmul__(self, other: "Slot") -> "Slot":
        return self.tape.record(matmul, self, other)

    def permute(self, *axes: int) -> "Slot":
        return self.tape.record(lambda x: x.permute(axes), self)


class Tape:
    """Records `tensors.Ops` as PyTorch calls, so that weights move to the device only once."""

    def __init__(self, upload: Callable[[Singles], Any], inputs: int) -> None:
        self.upload = upload
        self.inputs = [Slot(self, index) for index in range(inputs)]
        self.calls: list[tuple[Callable[..., Any], list[int]]] = []
        self.last_use: dict[int, int] = {}

    def record(self, function: Callable[..., Any], *arguments: Slot) -> Slot:
        slot = Slot(self, len(self.inputs) + len(self.calls))
        self.calls.append((function, [argument.index for argument in arguments]))
        self.last_use |= {argument.index: slot.index for argument in arguments}
        return slot

    def play(self, *arrays: Singles) -> Any:
        """Run every call, freeing each tensor after its last use, and return the last result."""
        values = dict(enumerate(map(self.upload, arrays)))
        with torch.inference_mode():
            for index, (function, arguments) in enumerate(self.calls, len(arrays)):
                values[index] = function(*(values[argument] for argument in arguments))
                for spent in {a for a in arguments if self.last_use[a] == index}:
                    del values[spent]
        return values[index]

    def constant(self, values: Singles) -> Slot:
        tensor = self.upload(values)
        return self.record(lambda: tensor)

    def reshape(self, x: Slot, *shape: int) -> Slot:
        return self.record(lambda t: t.reshape([n or t.shape[i] for i, n in enumerate(shape)]), x)

    def part(self, x: Slot, axis: int, start: int, stop: int) -> Slot:
        return self.record(lambda t: t.narrow(axis, start, stop - start), x)

    def join(self, parts: Sequence[Slot], axis: int) -> Slot:
        return self.record(lambda *tensors: torch.cat(tensors, axis), *parts)

    def pad(self, grid: Slot, extra: int) -> Slot:
        return self.record(partial(functional.pad, pad=(0, 0, 0, extra, 0, extra)), grid)

    def largest(self, x: Slot, axis: int) -> Slot:
        return self.record(partial(torch.amax, dim=axis), x)

    def linear(self, x: Slot, weight: Singles, bias: Singles, *, exact: bool = False) -> Slot:
        return self.record(functional.linear, x, self.constant(weight), self.constant(bias))

    def convolve(
        self, planes: Slot, weight: Singles, stride: int, padding: int, bias: Singles | None = None
    ) -> Slot:
        convolve = partial(functional.conv2d, stride=stride, padding=padding)
        constants = [self.constant(each) for each in (weight, bias) if each is not None]
        return self.record(convolve, planes, *constants)

    def pool(self, planes: Slot) -> Slot:
        return self.record(
            partial(functional.max_pool2d, kernel_size=3, stride=2, padding=1), planes
        )

    def normalise(self, x: Slot, scale: Singles, shift: Singles, epsilon: float) -> Slot:
        shape, affine = scale.shape, (self.upload(scale), self.upload(shift))
        return self.record(lambda t: functional.layer_norm(t, shape, *affine, epsilon), x)

    def activate(self, x: Slot, function: Literal["gelu", "relu", "sigmoid"]) -> Slot:
        return self.record(getattr(functional, function), x)

    def softmax(self, x: Slot, axis: int) -> Slot:
        return self.record(partial(torch.softmax, dim=axis), x)

    def attend(self, query: Slot, key: Slot, value: Slot, heads: int) -> Slot:
        split = [self.reshape(x, 0, 0, heads, -1).permute(0, 2, 1, 3) for x in (query, key, value)]
        attended = self.record(functional.scaled_dot_product_attention, *split)
        return self.reshape(attended.permute(0, 2, 1, 3), 0, 0, -1)


@dataclass(frozen=True)
class TorchEngine:
    device: str = "cuda"
    dtype: Any = torch.float16
    batch_size: int = 16

    @property
    def precision(self) -> str:
        return f"{self.device} {self.dtype}"

    def compile(self, definition: Definition, *inputs: InputShape) -> Program:
        tape = Tape(
            lambda array: torch.tensor(array, device=self.device).to(self.dtype), len(inputs)
        )
        outputs = definition(tape, *tape.inputs)
        tape.record(lambda *tensors: [t.float().cpu().numpy() for t in tensors], *outputs)
        return tape.play
