"""Describes each candidate by numbers that mean the same in any kind of picture."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...common.arrays import Singles
from ...common.imaging.picture import fit_within
from ...common.masks.geometry import Box, Mask, Shape, bounding_box
from ...common.masks.overlap import box_overlaps, overlaps, shared_areas
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import CandidateSet, MaskRequest
from ..shape import shape_features

HintKind = Literal["none", "hint", "mask"]  # what a request gives to say which object is meant

SIDE = 128  # masks are measured at this size at most
ORIGINS = (
    "sam-point",
    "sam-box",
    "sam-region",
    "sam-again",
    "sam-union",
    "sam-part",
    "sam-average",
    "sam-fenced",
    "sam-grown",
    "sam-blend",
    "otsu",
)
SCORE, VOTES = 0, 3  # columns of the segmenter's measures


@dataclass(frozen=True, eq=False)
class Description:
    """A candidate set as the model reads it, with one row for each candidate."""

    hint_kind: HintKind
    features: Singles
    packed_masks: NDArray[np.uint8]  # over the view, at `grid`
    grid: Shape
    eligible: NDArray[np.bool_]  # which candidates may be the answer
    patches: NDArray[np.float16] | None  # DINOv2's, if the primary object is wanted
    on_patches: Singles | None  # how much of each patch each mask covers
    view: Box
    picture: NDArray[np.uint8] | None  # compressed. Only a search has it, and the next
    candidates: list[MaskPatch]

    def masks(self, rows: NDArray[np.intp]) -> Mask:
        return np.unpackbits(self.packed_masks[rows], axis=2, count=self.grid[1]).view(bool)


def view_of(candidates: CandidateSet) -> Box:
    x, y, width, height = candidates.evidence["view"].tolist()
    return x, y, width, height


def grid_over(view: Box, side: int = SIDE) -> Shape:
    return fit_within((round(view[3]), round(view[2])), side)


def describe(candidates: CandidateSet) -> Description:
    request, view, evidence = candidates.request, view_of(candidates), candidates.evidence
    grid, measures = grid_over(view), evidence["measures"]
    masks = np.array([patch.render(grid, view) for patch in candidates.masks])
    shared = shared_areas(masks)
    columns: list[ArrayLike] = [
        [[name == origin for origin in ORIGINS] for name in candidates.origins],
        measures,
        [_geometry(mask) for mask in masks],
        _relations(shared, measures[:, SCORE], measures[:, VOTES]),
        _fit_to_hint(request, view, masks, shared),
    ]
    eligible = np.ones(len(masks), bool)
    if request.mask:  # prominent regions are only there for comparison
        eligible = np.array([name != "sam-region" for name in candidates.origins])
        eligible[1:] &= request.kind != "score"
    patches = evidence.get("patches")
    return Description(
        hint_kind="mask" if request.mask else "hint" if request.box or request.point else "none",
        features=np.hstack(columns, dtype=np.float32),
        packed_masks=np.packbits(masks, axis=2),
        grid=grid,
        eligible=eligible,
        patches=patches,
        on_patches=None if patches is None else _on_patches(candidates, len(patches)),
        view=view,
        picture=evidence.get("picture"),
        candidates=candidates.masks if "picture" in evidence else [],
    )


def shares_of_cells(mask: Mask, count: int) -> Singles:
    """How much a mask covers of each cell, when `count` of them tile it in a square."""
    size = round(count**0.5)
    return np.ravel(cv2.resize(np.float32(mask), (size, size), interpolation=cv2.INTER_AREA))


def _on_patches(candidates: CandidateSet, count: int) -> Singles:
    return np.array([shares_of_cells(mask.render((64, 64)), count) for mask in candidates.masks])


def _geometry(mask: Mask) -> list[float]:
    radius, wobble, extent, solidity, roundness, x, y, area, box_area = shape_features(mask)
    rows, columns = mask.shape
    _, _, width, height = bounding_box(mask)
    sides = sorted(side.mean() for side in (mask[0], mask[-1], mask[:, 0], mask[:, -1]))
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    pieces = np.array([0, *(cv2.contourArea(contour, oriented=True) for contour in contours)])
    parts, holes = -pieces[pieces <= 0], pieces[pieces > 0]
    return [
        wobble / (radius + 1e-6),
        extent,
        solidity,
        roundness,
        np.hypot(x - 0.5, y - 0.5),
        area,
        box_area,
        max(width / columns, height / rows),
        min(width, height) / max(width, height, 1),
        *sides[1:],
        mask[rows // 3 : -(rows // 3) or None, columns // 3 : -(columns // 3) or None].mean(),
        len(parts),
        parts.max() / (parts.sum() + 1),
        holes.sum() / (parts.sum() + 1),
    ]


def _relations(shared: Singles, scores: Singles, votes: Singles) -> Singles:
    """How each mask agrees with the others, and nests among them."""
    areas, others = np.maximum(shared.diagonal(), 1), ~np.eye(len(shared), dtype=bool)
    alike = overlaps(shared) * others
    within = (shared / areas[:, None] > 0.9) & (alike < 0.8) & others  # row within column
    apart = shared / np.minimum(areas, areas[:, None]) < 0.1
    trust = scores * votes
    return np.column_stack(
        [
            alike.max(axis=1),
            alike**2 @ trust / (trust.sum() + 1e-6),
            ((alike > 0.8) @ votes + votes) / votes.sum(),
            ((alike > 0.8) * scores).max(axis=1),
            (within * scores).max(axis=1),
            (within * scores * alike).max(axis=1),
            (within.T * scores).max(axis=1),
            (within.T * scores * alike).max(axis=1),
            (apart * scores).max(axis=1),
            (apart * scores * np.minimum(areas / areas[:, None], areas[:, None] / areas)).max(
                axis=1
            ),
            scores - scores.max(),
        ]
    )


def _fit_to_hint(request: MaskRequest, view: Box, masks: Mask, shared: Singles) -> Singles:
    """How each mask matches the request's mask or box, and how well the best other one does."""
    count, rows, columns = masks.shape
    areas = np.maximum(shared.diagonal(), 1)
    boxes = np.array([bounding_box(mask) for mask in masks], np.float32)
    if request.mask:
        hint_box, hint_area, inside, match = boxes[0], areas[0], shared[0], overlaps(shared)[0]
    elif request.box:
        scale = np.tile([columns / view[2], rows / view[3]], 2)
        hint_box = (np.array(request.box) - (view[0], view[1], 0, 0)) * scale
        left, top, right, bottom = (
            hint_box.reshape(2, 2).cumsum(axis=0).round().clip(0).astype(int).flat
        )
        inside = masks[:, top:bottom, left:right].sum(axis=(1, 2))
        hint_area, match = max(hint_box[2] * hint_box[3], 1), box_overlaps(boxes, hint_box)
    else:
        return np.full((count, 10 if request.point else 0), -1, np.float32)
    is_first, rest = np.arange(count) == 0, match[min(1, count - 1) :]
    is_unvouched = request.kind == "score" or request.seeks_primary  # no person gave the hint
    whole_set = (rest.max(), rest.mean(), is_unvouched, np.log(hint_area))
    return np.column_stack(
        [
            match,
            box_overlaps(boxes, hint_box),
            inside / areas,
            inside / hint_area,
            match - rest.max(),
            is_first,
            np.tile(whole_set, (count, 1)),
        ]
    )
