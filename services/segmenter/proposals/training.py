"""Fits the two networks of `objectness` to labelled objects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch
import typer
from torch import nn
from torch.nn import functional

from ...common.arrays import Singles
from ...common.formats.labelled import Sample, load_objects
from ...common.imaging.picture import Pixels
from ...common.masks.geometry import Mask, Shape, bounding_box
from ...common.messages.windows import SIZE_BANDS, ZOOM_STEP, Window, whole_image
from ...common.progress import progress
from ..networks.sam import Decoded, load_network
from .objectness import (
    DILATIONS,
    MEASURES,
    Weights,
    WindowFeatures,
    mask_inputs,
    object_density,
    raw_cells,
    soft_masks,
)
from .propose import cut_off, likely_centres

AXES = {256: 48, 512: 32, 896: 128}  # where each source's channels end, and how many axes it keeps
DENSITY_WIDTH, MASK_WIDTH = 40, 96
POINTS, BOXES = 36, 20  # prompts in each view
MATCH = (0.62, 0.88)  # the Dice scores between which a mask goes from no object to a whole one


@dataclass(frozen=True, eq=False)
class View:
    """A window of a labelled image."""

    image: Pixels
    objects: list[Mask]
    window: Window
    mirrored: bool = False

    @property
    def shape(self) -> Shape:
        return self.image.shape[0], self.image.shape[1]

    @property
    def zoomed(self) -> bool:
        return self.window != whole_image(self.shape)

    def crop(self, array: np.ndarray) -> np.ndarray:
        x, y, width, height = self.window
        return np.ascontiguousarray(array[y : y + height, x : x + width])

    def boxes(self) -> Singles:
        """The objects' boxes, in the window's pixels."""
        boxes = np.array([bounding_box(mask) for mask in self.objects], np.float32)
        return boxes - np.array([*self.window[:2], 0, 0], np.float32)


def train_objectness(data: Path, out: Path, split: str = "train2017") -> None:
    """Fit the prior to a COCO file. Whatever it leaves unlabelled counts as background."""
    torch.manual_seed(0)
    samples = [s for s in load_objects(data) if s.split in (split, "") and not s.is_crowd]
    images = [list(objects) for _, objects in groupby(samples, lambda sample: sample.group)]
    weights = fit_axes(images)
    weights |= fit_density(density_examples(images, weights))
    weights |= fit_chances(*mask_examples(images, weights))
    save(weights, out)


def save(weights: Weights, out: Path) -> None:
    with out.open("wb") as file:
        halves = {name: array.astype(np.float16) for name, array in weights.items()}
        np.savez_compressed(file, allow_pickle=False, **halves)


def views(images: Sequence[list[Sample]], description: str) -> Iterator[View]:
    """Each image whole, mirrored, and zoomed in near one of its smaller objects."""
    for samples in progress(images, description):
        pixels = samples[0].picture().pixels
        objects = [mask for sample in samples if (mask := sample.reference().mask).any()]
        if not objects:
            continue
        shape = objects[0].shape[0], objects[0].shape[1]
        yield View(pixels, objects, whole_image(shape))
        yield View(pixels[:, ::-1], [mask[:, ::-1] for mask in objects], whole_image(shape), True)

        rng = np.random.default_rng(list(samples[0].group.encode()))
        drawn = [objects[index] for index in rng.integers(len(objects), size=3)]
        corner, extent = np.reshape(bounding_box(min(drawn, key=np.count_nonzero)), (2, 2))
        size = np.minimum(round(max(shape) / ZOOM_STEP), shape[::-1])
        origin = corner + extent / 2 - size * rng.uniform(0.2, 0.8, 2)
        x, y = np.clip(origin, 0, shape[::-1] - size).astype(int).tolist()
        yield View(pixels, objects, (x, y, int(size[0]), int(size[1])))


def fit_axes(images: Sequence[list[Sample]]) -> Weights:
    """Principal axes for each source of features, partly whitened."""
    seen = [raw_cells(v.crop(v.image), v.zoomed)[1] for v in views(images[::4], "Finding axes")]
    rows = np.concatenate([cells.reshape(-1, cells.shape[2])[::5] for cells in seen])
    axes = np.zeros((rows.shape[1], sum(AXES.values())), np.float32)
    start = column = 0
    for stop, count in AXES.items():
        variances, vectors = np.linalg.eigh(np.cov(rows[:, start:stop].T))
        spreads = np.sqrt(variances[-count:])
        scales = np.sqrt(spreads * spreads.mean())
        axes[start:stop, column : column + count] = vectors[:, -count:] / scales
        start, column = stop, column + count
    return {"cell_mean": rows.mean(axis=0), "cell_axes": axes}


def density_examples(
    images: Sequence[list[Sample]], weights: Weights
) -> list[tuple[torch.Tensor, ...]]:
    """For each view, the network's input, the objects' blurred centres, and their extents."""
    examples = []
    for view in views(images, "Encoding"):
        inputs = WindowFeatures.of(view.crop(view.image), view.zoomed, weights).density_inputs()
        size, sides = 2 * len(inputs), np.array(view.window[2:])
        centres = np.zeros((SIZE_BANDS, size, size), np.float32)
        covered = np.zeros((SIZE_BANDS, size // 2, size // 2), np.float32)
        for box, mask in zip(view.boxes(), view.objects, strict=True):
            centre, extent = (box[:2] + box[2:] / 2) / sides * size, box[2:] / sides * size
            if centre.min() < 0 or centre.max() > size:
                continue
            band = np.clip(-np.log2(np.sqrt(box[2] * box[3]) / sides.max()), 0, SIZE_BANDS)
            in_band = _bell(band, 0.35, SIZE_BANDS)
            across, down = (
                _bell(middle, 0.4 + 0.08 * length, size)
                for middle, length in zip(centre, extent, strict=True)
            )
            centres += np.einsum("s,y,x->syx", in_band, down, across)
            covered += in_band[:, None, None] * _shrunk(view.crop(mask), size // 2)
        arrays = inputs.transpose(2, 0, 1), centres, np.minimum(covered, 1)
        examples.append(tuple(torch.from_numpy(array)[None] for array in arrays))
    return examples


def fit_density(examples: list[tuple[torch.Tensor, ...]], epochs: int = 12) -> Weights:
    """Poisson regression on the centres. Also predicting extents gives far more to learn from."""
    layers = nn.ModuleDict(
        {
            "density_in": nn.Conv2d(examples[0][0].shape[1], DENSITY_WIDTH, 1),
            "density_out": nn.Conv2d(DENSITY_WIDTH, 4 * SIZE_BANDS, 1),
            "extents": nn.Conv2d(DENSITY_WIDTH, SIZE_BANDS, 1),
        }
        | {
            f"density_mix{layer}": nn.Conv2d(DENSITY_WIDTH, DENSITY_WIDTH, 3, 1, gap, gap)
            for layer, gap in enumerate(DILATIONS)
        }
    )
    nn.init.constant_(layers["density_out"].bias, -8)
    nn.init.constant_(layers["extents"].bias, -3)

    def loss(batch: torch.Tensor) -> torch.Tensor:
        inputs, centres, covered = examples[int(batch)]
        hidden = layers["density_in"](functional.dropout2d(inputs, 0.15)).relu()
        for layer in range(len(DILATIONS)):
            hidden = hidden + layers[f"density_mix{layer}"](hidden).relu()
        logs = functional.pixel_shuffle(layers["density_out"](hidden), 2).clamp(max=2)
        extents = functional.binary_cross_entropy_with_logits(layers["extents"](hidden), covered)
        return torch.sum(logs.exp() - centres * logs) + 200 * extents

    _descend(layers, loss, len(examples), 1, epochs, rate=2e-3)
    return {name: array for name, array in _arrays(layers).items() if name.startswith("density")}


def mask_examples(images: Sequence[list[Sample]], weights: Weights) -> tuple[Singles, Singles]:
    """Masks from points as in a survey and from rough boxes as in growth, with their labels."""
    network, rng = load_network(), np.random.default_rng(0)
    rows, labels = [], []
    for view in views(images, "Prompting"):
        if view.mirrored:
            continue
        features = WindowFeatures.of(view.crop(view.image), view.zoomed, weights)
        centres = likely_centres(object_density(features, weights), 2 * POINTS) * view.window[2:]
        centres = rng.permutation(centres)
        decoded = [
            network.decode(features.embedding, points=centres[:POINTS]),
            network.decode(features.embedding, boxes=_rough_boxes(view, centres[POINTS:], rng)),
        ]
        both = Decoded(*map(np.concatenate, zip(*decoded, strict=True)))
        soft = soft_masks(both)
        usable = ~cut_off(soft, view.window, view.shape) & (soft.sum(axis=(1, 2)) > 0.1)
        rows.append(mask_inputs(features, both, soft)[usable])
        labels.append(np.interp(_best_dice(soft, view), MATCH, (0, 1))[usable])
    return np.concatenate(rows), np.concatenate(labels, dtype=np.float32)


def fit_chances(rows: Singles, labels: Singles, epochs: int = 7) -> Weights:
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-3
    spread[-MEASURES:] /= 3  # these few would be lost among hundreds of features
    inputs, targets = torch.from_numpy((rows - mean) / spread), torch.from_numpy(labels)
    first, last = nn.Linear(rows.shape[1], MASK_WIDTH), nn.Linear(MASK_WIDTH, 1)
    layers = nn.ModuleDict({"mask_in": first, "mask_out": last})

    def loss(batch: torch.Tensor) -> torch.Tensor:
        hidden = functional.dropout(first(functional.dropout(inputs[batch], 0.35)).relu(), 0.3)
        return functional.binary_cross_entropy_with_logits(last(hidden)[:, 0], targets[batch])

    _descend(layers, loss, len(rows), 256, epochs, rate=2e-3)
    return _arrays(layers) | {"mask_mean": mean, "mask_spread": spread}


def _descend(
    layers: nn.Module,
    loss: Callable[[torch.Tensor], torch.Tensor],
    examples: int,
    batch_size: int,
    epochs: int,
    rate: float,
) -> None:
    batches = [b for _ in range(epochs) for b in torch.randperm(examples).split(batch_size)]
    optimiser = torch.optim.AdamW(layers.parameters(), rate, weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, len(batches), pct_start=0.1)
    for batch in batches:
        optimiser.zero_grad()
        torch.autograd.backward(loss(batch))
        optimiser.step()
        schedule.step()


def _arrays(layers: nn.Module) -> Weights:
    return {name: tensor.numpy() for name, tensor in layers.state_dict().items()}


def _rough_boxes(view: View, elsewhere: Singles, rng: np.random.Generator) -> Singles:
    """Half near objects, as late in a session, and half anywhere likely, as early in one."""
    sides, boxes = np.array(view.window[2:]), view.boxes()
    boxes = boxes[((boxes[:, :2] >= 0) & (boxes[:, :2] + boxes[:, 2:] <= sides)).all(axis=1)]
    near = np.tile(rng.permutation(boxes), (2, 1))[: BOXES // 2]
    others = BOXES - len(near)
    centres = np.vstack([near[:, :2] + near[:, 2:] / 2, elsewhere[:others]])
    extents = np.vstack(
        [near[:, 2:], sides.max() * 2 ** -rng.uniform(1.5, 5, (others, 1)) * (1, 1)]
    )
    centres += rng.normal(0, 0.12, centres.shape) * extents
    extents *= rng.lognormal(0, 0.25, extents.shape)
    low, high = np.clip([centres - extents / 2, centres + extents / 2], 0, sides)
    return np.hstack([low, high - low])


def _best_dice(soft: Singles, view: View) -> Singles:
    """Each mask's Dice score with its best object, whose parts outside the window are missed."""
    size = soft.shape[1]
    objects = np.stack([_shrunk(view.crop(mask), size).ravel() for mask in view.objects])
    outside = [np.count_nonzero(m) - np.count_nonzero(view.crop(m)) for m in view.objects]
    areas = (objects**2).sum(axis=1) + np.array(outside) * size**2 / np.prod(view.window[2:])
    flat = soft.reshape(len(soft), -1)
    dice = 2 * flat @ objects.T / ((flat**2).sum(axis=1)[:, None] + areas + 1e-6)
    return np.asarray(dice.max(axis=1))


def _shrunk(mask: Mask, size: int) -> Singles:
    shares = cv2.resize(mask.view(np.uint8) * 255, (size, size), interpolation=cv2.INTER_AREA)
    return np.asarray(shares / np.float32(255))


def _bell(centre: float, spread: float, cells: int) -> Singles:
    heights = np.exp(-(((np.arange(cells) + 0.5 - centre) / spread) ** 2) / 2)
    return np.asarray(heights / heights.sum(), np.float32)


if __name__ == "__main__":
    typer.run(train_objectness)
