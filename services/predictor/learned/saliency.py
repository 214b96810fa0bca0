"""Where the primary object seems to be, and how well each candidate matches that."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from .features import Description

CUES = 26  # a patch's first numbers, which hold for any kind of picture; DINOv2's own follow
MAPS = 3


def patch_inputs(patches: NDArray[Any], general: bool) -> NDArray[Any]:
    """What a saliency head reads. A general one never sees what the patches are of."""
    cues = patches[:, :CUES]
    relative = (cues - cues.mean(axis=0, dtype=np.float32)).astype(patches.dtype)
    return np.hstack([relative, cues if general else patches])


def saliency_features(description: Description, learned: list[Singles]) -> Singles:
    """Match each candidate against the segmenter's own guess, and each learned map."""
    covers, patches = description.on_patches, description.patches
    if covers is None or patches is None:
        return np.full((len(description.features), 8 * MAPS), -1, np.float32)
    guess = np.clip(2 * patches[:, 0].astype(np.float32) - 0.5, 0, 1)
    return np.hstack([_match(covers, saliency) for saliency in (guess, *learned)], dtype=np.float32)


def _match(covers: Singles, saliency: Singles) -> Singles:
    areas, scaled = covers.sum(axis=1) + 1e-3, saliency / (saliency.max() + 1e-6)
    soft, firm = (
        np.minimum(covers, level).sum(axis=1) / (np.maximum(covers, level).sum(axis=1) + 1e-3)
        for level in (scaled, np.clip(2.5 * scaled - 0.75, 0, 1))
    )
    shared = covers @ saliency
    decisiveness = saliency @ saliency / (saliency.sum() + 1e-6)
    return np.column_stack(
        [
            soft,
            firm,
            soft - soft.max(),
            firm - firm.max(),
            shared / areas,
            shared / (saliency.sum() + 1e-6),
            ((1 - covers) * scaled).max(axis=1),
            np.full_like(soft, decisiveness),
        ]
    )
