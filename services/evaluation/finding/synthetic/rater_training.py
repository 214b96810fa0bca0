"""Fits the finder's shipped rater to the candidates of scenes that its head never saw."""

from collections.abc import Iterable

import numpy as np
import torch
from torch.nn import functional

from ....common.arrays import Floats, Singles
from ....common.masks.matching import overlapping
from ....segmenter.finder.candidates import propose
from ....segmenter.finder.canvas import Tile
from ....segmenter.finder.maps import from_cells
from ....segmenter.finder.regions import as_chances
from ....segmenter.finder.seen import Seen
from ....segmenter.networks.sam import load_network
from .scenes import Scene

HIDDEN, STEPS, BATCH = 32, 1500, 256


def judge(scene: Scene, asks_sam: bool) -> tuple[Singles, Floats]:
    """Each candidate's signs, and its Jaccard index with the object that it fits best."""
    maps = as_chances(from_cells(Seen(scene.pixels).maps))
    candidates = propose(
        maps, [Tile(0, 0)] * asks_sam, lambda _: load_network().encode(scene.pixels)
    )
    jaccards = np.zeros(len(candidates.regions))
    for place, _, index in overlapping([r.enlarged() for r in candidates.regions], scene.objects()):
        jaccards[place] = max(jaccards[place], index)
    return candidates.signs, jaccards


def train_rater(judged: Iterable[tuple[Singles, Floats]]) -> dict[str, Singles]:
    """The arrays of rater.npz. A crowded scene's candidates each count for less."""
    torch.manual_seed(0)
    signs, jaccards = zip(*judged, strict=True)
    odds = torch.tensor(
        np.concatenate([np.full(len(own), (len(own) + 30) ** -0.7) for own in signs])
    )
    table = np.concatenate(signs)
    mean, spread = table.mean(axis=0), table.std(axis=0) + np.float32(0.03)
    x = torch.tensor(np.clip((table - mean) / spread, -4, 4))
    index = torch.tensor(np.concatenate(jaccards)).float()
    targets = torch.stack([(index > 0.5).float(), (2 * index - 1).clamp(0, 1)], dim=1)
    weights = torch.stack([torch.ones(len(x)), 4 * targets[:, 0]], dim=1)
    widths = x.shape[1], HIDDEN, HIDDEN, 2
    layers = [torch.nn.Linear(*widths[place : place + 2]) for place in range(3)]
    model = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=STEPS)
    for batch in torch.multinomial(odds, STEPS * BATCH, replacement=True).view(STEPS, BATCH):
        guesses = model(x[batch] + 0.1 * torch.randn(BATCH, x.shape[1]))
        functional.binary_cross_entropy_with_logits(
            guesses, targets[batch], weights[batch]
        ).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    arrays = {"mean": mean, "spread": spread}
    for place, layer in enumerate(layers):
        arrays[f"weight{place}"] = layer.weight.detach().numpy().T
        arrays[f"bias{place}"] = layer.bias.detach().numpy()
    return arrays
