"""Fits the finder's head to encoded scenes. It needs PyTorch, which using the head does not."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ....segmenter.finder.head import INPUTS, define
from ....segmenter.finder.maps import DEPTH, EDGE, FLOW, INSIDE, MAPS, STRIDE
from ....segmenter.networks.sam import SIDE

Arrays = Mapping[str, NDArray[Any]]  # a scene's `INPUTS` and its "maps"

MATRIX_RATE, BIAS_RATE = 4e-3, 3e-3
DROPPED = 0.08  # of the channels of SAM's features
AVERAGED = 4  # of the last snapshots, which are a hundred steps apart
WHOLE_EVERY = 4  # steps, between which scenes are cut in quarters for more variety


class Trained:
    """`head.Layers` whose weights are made when first used. They are matrices, for Muon's sake."""

    def __init__(self) -> None:
        self.weights: dict[str, Any] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}

    def convolve(self, name: str, x: Any, width: int, kernel: int, stride: int = 1) -> Any:
        if name not in self.shapes:
            count = x.shape[1] * kernel**2
            gain = 0.1 if name == "maps" else 0.5 if kernel == 3 else 0.8
            self.shapes[name] = width, x.shape[1], kernel, kernel
            self.weights[f"{name}.weight"] = torch.randn(width, count) * gain / count**0.5
            self.weights[f"{name}.bias"] = torch.zeros(width)
        weight = self.weights[f"{name}.weight"].view(self.shapes[name])
        bias = self.weights[f"{name}.bias"]
        return functional.conv2d(x, weight, bias, stride, (kernel - stride) // 2)

    def relu(self, x: Any) -> Any:
        return functional.relu(x)

    def spread(self, x: Any, width: int, stride: int) -> Any:
        return functional.pixel_shuffle(x, 2)

    def arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {name: weight.detach().numpy().copy() for name, weight in self.weights.items()}
        for name, shape in self.shapes.items():
            arrays[f"{name}.weight"] = arrays[f"{name}.weight"].reshape(shape)
        return arrays


def train_head(
    scenes: Sequence[Arrays], steps: int, report: Callable[[int, float], None]
) -> Arrays:
    """The arrays of head.npz. `report` is told the step and the recent loss."""
    torch.manual_seed(0)
    rng, layers, scales = np.random.default_rng(0), Trained(), _scales(scenes[:100])
    _loss(layers, *_batch(rng, scenes, scales, SIDE // 2, 1))
    weights = [weight.requires_grad_() for weight in layers.weights.values()]
    matrices, biases = ([w for w in weights if w.ndim == axes] for axes in (2, 1))
    optimisers = [
        torch.optim.Muon(matrices, MATRIX_RATE, 0.03, 0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(biases, BIAS_RATE),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda n: min((n + 1) / 30, 1, 1.4 - 1.12 * n / steps)
        )
        for each in optimisers
    ]

    losses, snapshots = [], []
    for step in range(1, steps + 1):
        side, count = (SIDE // 2, 8) if step % WHOLE_EVERY else (SIDE, 2)
        loss = _loss(layers, *_batch(rng, scenes, scales, side, count))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        losses.append(loss.item())
        if step % 100 == 0:
            report(step, float(np.mean(losses[-100:])))
            snapshots.append(layers.arrays() | scales)
    last = snapshots[-AVERAGED:]
    return {name: np.mean([each[name] for each in last], 0, "f4").astype("f2") for name in last[0]}


def _scales(scenes: Sequence[Arrays]) -> dict[str, NDArray[Any]]:
    scales = {}
    for name in INPUTS:
        values = np.concatenate([scene[name][::3, ::3] for scene in scenes], dtype=np.float64)
        scales[f"{name}.mean"] = values.mean(axis=(0, 1)).astype(np.float16)
        scales[f"{name}.spread"] = values.std(axis=(0, 1)).astype(np.float16)
    return scales


def _batch(
    rng: np.random.Generator, scenes: Sequence[Arrays], scales: Arrays, side: int, count: int
) -> tuple[list[Any], Any]:
    chosen = [scenes[place] for place in rng.integers(len(scenes), size=count)]
    corners = rng.integers(SIDE // side, size=(count, 2)) * side

    def cut(name: str, stride: int) -> Any:
        size = side // stride
        parts = [
            scene[name][top : top + size, left : left + size]
            for scene, (top, left) in zip(chosen, corners // stride, strict=True)
        ]
        return torch.from_numpy(np.stack(parts)).float()

    inputs = []
    for name, (stride, width) in INPUTS.items():
        gain = torch.tensor(1 / scales[f"{name}.spread"]).float()
        if name == "pixels":
            gain = gain * torch.exp(0.15 * torch.randn(count, 1, 1, 1))
        else:
            gain = gain * functional.dropout(torch.ones(count, 1, 1, width), DROPPED)
        x = cut(name, stride).sub_(torch.tensor(scales[f"{name}.mean"]).float()).mul_(gain)
        inputs.append(x.permute(0, 3, 1, 2))
    return inputs, cut("maps", STRIDE)


def _loss(layers: Trained, inputs: Sequence[Any], true: Any) -> Any:
    with torch.autocast("cpu", torch.bfloat16):
        quarters = define(layers, *inputs)[0]
    count, _, cells, _ = quarters.shape
    maps = quarters.permute(0, 2, 3, 1).reshape(count, cells, cells, 2, 2, MAPS).float()
    maps = maps.permute(5, 0, 1, 3, 2, 4).reshape(MAPS, count, 2 * cells, 2 * cells)
    true = true.permute(3, 0, 1, 2).contiguous()
    odds = functional.binary_cross_entropy_with_logits(
        maps[INSIDE : EDGE + 1], true[INSIDE : EDGE + 1], reduction="none"
    )
    # Depth and flow are hardly tied down outside objects, where examples may yet ask for them.
    shape = 3 * (maps[DEPTH] - true[DEPTH]) ** 2 + 1.5 * ((maps[FLOW] - true[FLOW]) ** 2).sum(0)
    return ((odds.sum(0) + shape * (0.1 + 0.9 * true[INSIDE])) * true[MAPS]).mean()
