"""What the objects that a batch's finder has found say about one that it missed."""

from collections.abc import Sequence

import numpy as np

from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch, extent
from ...common.messages.windows import SIZE_BANDS, WindowCandidates, WindowRequest, whole_image

_CELLS = 32
_EXPECTED = 30  # objects, which outweighs the usual prior many times
_SIZE_SPREAD = 0.7  # octaves


def sibling_prior(shape: Shape, view: Box, found: Sequence[MaskPatch]) -> WindowCandidates:
    """No masks, and a density: the object lies in the view, and is about as large as the others."""
    sides = np.array([np.sqrt(max(w * h, 1)) for _, _, w, h in map(extent, found)])
    bands = np.log2(max(shape) / sides)[:, None] - (np.arange(SIZE_BANDS) + 0.5)
    largest = np.log2(max(shape) / max(view[2:]))
    sizes = np.exp(-((bands / _SIZE_SPREAD) ** 2) / 2).sum(axis=0)
    sizes += 0.2 * (np.arange(SIZE_BANDS) + 1 > min(largest, SIZE_BANDS - 1))
    edges = np.arange(_CELLS + 1) / _CELLS
    x, y, width, height = view
    across = np.diff(np.clip(edges * shape[1], x, x + width))
    down = np.diff(np.clip(edges * shape[0], y, y + height))
    density = np.einsum("s,y,x->syx", sizes, down, across)
    request = WindowRequest(turn=0, window=whole_image(shape), boxes=[view])
    return WindowCandidates.of(
        request, [], [], (_EXPECTED * density / density.sum()).astype(np.float32)
    )
