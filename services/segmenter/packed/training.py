"""Fits the box filler. It needs PyTorch, which using the result does not."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ...common.files import replacing
from ...common.imaging.picture import Picture
from ...common.masks.geometry import Box, Mask
from ...common.masks.patch import MaskPatch
from ...common.progress import progress
from ..prompted.hinted import answer_box
from .box_filler import DILATIONS, GRID, LOGIT_UNIT, MAPS, frame_of, inputs_for
from .sheets import BOX_MARGIN, Target, views_of

WIDTH, BATCH, PASSES, RATE, DECAY = 20, 16, 10, 0.006, 0.05


class Example(NamedTuple):
    inputs: NDArray[np.float16]
    truth: NDArray[np.float16]  # how much of each cell the object covers


def examples_from(
    picture: Picture, masks: Sequence[Mask], boxes: Sequence[Sequence[Box]]
) -> Iterator[Example]:
    """An example for each of an object's `boxes`, all in the view of its first."""
    targets = {item: Target(own[0], BOX_MARGIN) for item, own in enumerate(boxes)}
    for item, encoded in views_of(picture, targets):
        for box in boxes[item]:
            inputs = inputs_for(encoded, box, answer_box(encoded, box))
            truth = MaskPatch.of(masks[item]).render((4 * GRID, 4 * GRID), frame_of(box))
            shares = truth.reshape(GRID, 4, GRID, 4).mean(axis=(1, 3))
            yield Example(inputs.astype(np.float16), shares.astype(np.float16))


class _Network(nn.Module):  # type: ignore[misc]
    """As `box_filler.forward`, and then the weighted sum of the maps."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.last = nn.Conv2d(channels, WIDTH, 1), nn.Conv2d(WIDTH, MAPS + 1, 1)
        self.layers = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=step, dilation=step) for step in DILATIONS
        )
        self.last.weight.data.zero_()  # it starts as the plain mean of the maps
        self.last.bias = nn.Parameter(torch.tensor([1 / MAPS] * MAPS + [0.0]))

    def forward(self, standardised: Any, maps: Any) -> Any:
        x = self.first(standardised)
        for layer in self.layers:
            x = x + layer(x.relu())
        weights = self.last(x.relu())
        return LOGIT_UNIT * (weights[:, MAPS] + (weights[:, :MAPS] * maps).sum(1))


def fit_filler(examples: Sequence[Example], out: Path) -> None:
    torch.manual_seed(0)
    inputs, truths = (torch.from_numpy(np.array(column)) for column in zip(*examples, strict=True))
    sample = inputs[:: 1 + len(inputs) // 256].float()
    mean, spread = sample.mean((0, 2, 3), keepdim=True), sample.std((0, 2, 3), keepdim=True) + 1e-3
    network = _Network(inputs.shape[1])
    batches = [rows for _ in range(PASSES) for rows in torch.randperm(len(inputs)).split(BATCH)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, len(batches))
    for step, rows in enumerate(progress(batches, "Fitting the box filler")):
        mirror = [-1] * (step % 2)
        batch, truth = inputs[rows].flip(mirror).float(), truths[rows].flip(mirror).float()
        standardised = ((batch - mean) / spread).contiguous(memory_format=torch.channels_last)
        optimiser.zero_grad()
        _loss(network(standardised, batch[:, :MAPS]), truth).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()

    model = network.state_dict()
    model["first.weight"] = model["first.weight"] / spread
    model["first.bias"] = model["first.bias"] - (model["first.weight"] * mean).sum((1, 2, 3))
    with replacing(out) as file:
        np.savez(file, **{name: values.numpy() for name, values in model.items()})


def _loss(logits: Any, truth: Any) -> Any:
    """Cross-entropy, and a smooth Jaccard loss so that a thin object counts as much as any."""
    chances = logits.sigmoid()
    shared = (chances * truth).sum((1, 2))
    overlap = shared / ((chances + truth).sum((1, 2)) - shared + 1e-3)
    return nn.functional.binary_cross_entropy_with_logits(logits, truth) + (1 - overlap.mean()) / 2
