"""Runs the head's layers in NumPy, and backwards too, so that tuning it needs no PyTorch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...common.arrays import Singles

Back = Callable[[Singles], None]  # hands the slope of a value on to those that it came from


@dataclass
class Value:
    """Shaped (batch, rows, columns, channels). An input has no slope."""

    tape: "Tape"
    array: Singles
    back: Back | None = None
    slope: Singles | None = None

    def __add__(self, other: "Value") -> "Value":
        def back(slope: Singles) -> None:
            self.receive(slope)
            other.receive(slope)

        return self.tape.record(self.array + other.array, back)

    def receive(self, slope: Singles) -> None:
        self.slope = slope if self.slope is None else self.slope + slope


@dataclass
class Tape:
    """`head.Layers` for one step. Kernels are shaped (rows, columns, inputs, outputs)."""

    weights: Mapping[str, Singles]
    _values: list[Value] = field(default_factory=list)
    _gradients: dict[str, Singles] = field(default_factory=dict)

    def record(self, array: Singles, back: Back) -> Value:
        self._values.append(Value(self, array, back))
        return self._values[-1]

    def gradients(self, output: Value, slope: Singles) -> dict[str, Singles]:
        """Of the weights, given the slope of the loss at the output. It uses the tape up."""
        output.slope = slope
        while self._values:
            value = self._values.pop()
            if value.back and value.slope is not None:
                value.back(value.slope)
        return self._gradients

    def convolve(self, name: str, x: Value, width: int, kernel: int, stride: int = 1) -> Value:
        weight, margin = self.weights[f"{name}.weight"], (kernel - stride) // 2
        padding = (0, 0), (margin, margin), (margin, margin), (0, 0)
        padded = np.pad(x.array, padding) if margin else x.array
        windows = sliding_window_view(padded, (kernel, kernel), (1, 2))[:, ::stride, ::stride]
        batch, rows, columns = windows.shape[:3]
        patches = windows.transpose(0, 1, 2, 4, 5, 3).reshape(batch * rows * columns, -1)

        def back(slope: Singles) -> None:
            slope = slope.reshape(-1, width)
            self._gradients[f"{name}.weight"] = (patches.T @ slope).reshape(weight.shape)
            self._gradients[f"{name}.bias"] = slope.sum(axis=0)
            if x.back:
                spread = np.zeros_like(padded)
                for down, across in np.ndindex(kernel, kernel):
                    own = spread[:, down::stride, across::stride][:, :rows, :columns]
                    own += (slope @ weight[down, across].T).reshape(own.shape)
                x.receive(spread[:, margin : -margin or None, margin : -margin or None])

        result = patches @ weight.reshape(-1, width) + self.weights[f"{name}.bias"]
        return self.record(result.reshape(batch, rows, columns, width), back)

    def relu(self, x: Value) -> Value:
        return self.record(np.maximum(x.array, 0), lambda slope: x.receive(slope * (x.array > 0)))

    def spread(self, x: Value, width: int, stride: int) -> Value:
        batch, rows, columns, _ = shape = x.array.shape

        def back(slope: Singles) -> None:
            quarters = slope.reshape(batch, rows, 2, columns, 2, width)
            x.receive(quarters.transpose(0, 1, 3, 5, 2, 4).reshape(shape))

        quarters = x.array.reshape(batch, rows, columns, width, 2, 2).transpose(0, 1, 4, 2, 5, 3)
        return self.record(quarters.reshape(batch, 2 * rows, 2 * columns, width), back)


class Adam:
    """Moves the weights in place. scikit-learn's networks take no offset, and mix no losses."""

    def __init__(self, weights: list[Singles], rate: float, steps: int, decay: float = 0) -> None:
        self._weights, self._rate, self._steps, self._decay = weights, rate, steps, decay
        self._moments = [(np.zeros_like(each), np.zeros_like(each)) for each in weights]
        self._step = 0

    def step(self, gradients: list[Singles]) -> None:
        self._step = step = self._step + 1
        rate = self._rate * min(step / 10, 1 - step / (self._steps + 1))
        moved = zip(self._weights, gradients, self._moments, strict=True)
        for values, gradient, (mean, square) in moved:
            mean += 0.1 * (gradient - mean)
            square += max(0.02, 1 / step) * (gradient**2 - square)
            values -= rate * (mean / (np.sqrt(square) + 1e-6) + self._decay * values)
