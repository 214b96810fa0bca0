"""Turns what people said of images into tiles to learn from, of which there are never too many."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.looks import covering
from ...common.masks.geometry import Box, Mask, Shape, check_mask_shape, clip_box, shared_box_area
from ...common.masks.patch import MaskPatch
from ...common.masks.rle import Crop
from ...common.messages.objects import Example, MarkedObject
from ..networks.sam import SIDE
from .canvas import Canvas, Tile

MOST_IMAGES = 120  # that are opened at all
MOST_COMPLETE, MOST_PARTIAL = 20, 6  # tiles with some of a complete view, and without
FEW = 5  # objects; a category that has fewer in those tiles is looked for in others
LEAST_AREA = 6  # pixels of a tile


class Drawn(NamedTuple):
    """A marked object on a tile."""

    crop: Crop
    marked: MarkedObject


class ExampleTile(NamedTuple):
    example: Example
    canvas: Canvas
    tile: Tile

    @property
    def view(self) -> Box:
        return self.canvas.in_image((*self.tile, SIDE, SIDE))

    def drawn(self, objects: Sequence[MarkedObject]) -> list[Drawn]:
        view = self.view
        parts = (
            Drawn(Crop(*each.mask.render_part((SIDE, SIDE), view)), each)
            for each in objects
            if shared_box_area(each.mask.window, view)
        )
        return [part for part in parts if np.count_nonzero(part.crop.mask) >= LEAST_AREA]

    def complete(self) -> Mask:
        """Where an object's centre would have been marked."""
        mask, whole = np.zeros((SIDE, SIDE), bool), np.ones((1, 1), bool)
        for view in self.example.complete:
            patch = MaskPatch.of(whole, self.canvas.image_shape, view)
            mask |= patch.render((SIDE, SIDE), self.view)
        return mask


def well_within(complete: Mask, object_size: float) -> Mask:
    """Where no unmarked object, centred beyond a complete view, is likely to reach."""
    distances = cv2.distanceTransform(complete.view(np.uint8), cv2.DIST_C, 3)
    return np.asarray(distances > min(0.6 * object_size, distances.max() / 2))


def object_size(objects: Sequence[MarkedObject]) -> float:
    """The root of a smallish one's area, in pixels of its image."""
    return float(np.sqrt(np.quantile([_area(each.mask) for each in objects], 0.4)))


def worth_opening(examples: Sequence[Example]) -> list[Example]:
    """Those that say the most, and some of every category."""
    telling = [each for each in examples if each.objects or each.removed or each.complete]
    ranked = sorted(telling, key=lambda e: (not e.complete, -len(e.objects) - len(e.removed)))
    complete = sum(bool(each.complete) for each in ranked)
    step = max(1, complete / (MOST_IMAGES - MOST_PARTIAL))  # spread evenly, down to the empty ones
    places = [*np.arange(0, complete, step).astype(int).tolist(), *range(complete, len(ranked))]
    places = places[:MOST_IMAGES]
    places += _of_rare_categories([each.objects for each in ranked], places)
    return [ranked[place] for place in places]


def choose_tiles(
    examples: Sequence[Example], canvases: Sequence[Canvas], looks: Singles
) -> tuple[list[ExampleTile], list[ExampleTile]]:
    """The tiles to learn everything from, and more that only show rare categories.

    The images take turns, in an order that covers their looks, each giving its best tile.
    """
    queues = [_tiles_of(examples[i], canvases[i]) for i in covering(looks, len(examples))]
    turns = [tile for turn in zip_longest(*queues) for tile in turn if tile]
    complete = [place for place, (_, share, _) in enumerate(turns) if share]
    partial = [place for place, (_, share, _) in enumerate(turns) if not share]
    partial.sort(key=lambda place: -len(turns[place][2]))
    places = complete[:MOST_COMPLETE]
    places += partial[: MOST_PARTIAL + (MOST_COMPLETE - len(places)) // 2]
    further = _of_rare_categories([objects for _, _, objects in turns], places)
    return [turns[place][0] for place in places], [turns[place][0] for place in further]


def check_shapes(example: Example, shape: Shape) -> Example:
    """Without the views and the masks that hold nothing of the image."""
    for each in (*example.objects, *example.removed):
        check_mask_shape(each.mask.image_shape, shape)
    return example.model_copy(
        update={
            "objects": [each for each in example.objects if _area(each.mask)],
            "complete": [box for view in example.complete if (box := clip_box(view, shape))],
        }
    )


def _tiles_of(
    example: Example, canvas: Canvas
) -> list[tuple[ExampleTile, float, list[MarkedObject]]]:
    """The tiles of which something is known, best first, with their complete share and objects."""
    tiles = []
    for tile in (ExampleTile(example, canvas, corner) for corner in canvas.tiles):
        view = tile.view
        objects, removed = (
            [
                each
                for each in marks
                if 2 * shared_box_area(each.mask.window, view) >= _size(each.mask.window)
            ]
            for marks in (example.objects, example.removed)
        )
        share = sum(shared_box_area(box, view) for box in example.complete) / _size(view)
        most = max((shared_box_area(box, view) / _size(box) for box in example.complete), default=0)
        share *= share > 0.2 or most > 0.2  # not the sliver of a view that a neighbour holds
        if share or objects or removed:
            tiles.append((len(objects) + 2 * len(removed) + 5 * share, (tile, share, objects)))
    return [tile for _, tile in sorted(tiles, key=lambda pair: -pair[0])]


def _of_rare_categories(
    contents: Sequence[Sequence[MarkedObject]], taken: Sequence[int]
) -> Iterator[int]:
    counts = Counter(each.category for place in taken for each in contents[place])
    for place in sorted(set(range(len(contents))) - set(taken)):
        if any(counts[each.category] < FEW for each in contents[place]):
            counts.update(each.category for each in contents[place])
            yield place


def _area(mask: MaskPatch) -> float:
    return np.count_nonzero(mask.coverage >= 128) * _size(mask.window) / max(mask.coverage.size, 1)


def _size(box: Box) -> float:
    return box[2] * box[3]
