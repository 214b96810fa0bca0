"""What the frozen networks make of a tile. Each part is computed when it is first asked for."""

from functools import cached_property

import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Pixels
from ..networks.dino import GRID, dino_features
from .head import inputs_of, shipped_head
from .maps import IS_ODDS

LEVEL_WIDTHS = (100, 128, 352, 384)
SUREST = 6  # log odds; the head is never so sure that examples cannot overrule it


class Seen:
    def __init__(self, pixels: Pixels) -> None:
        self.inputs = inputs_of(pixels)

    @property
    def maps(self) -> Singles:
        """The shipped head's, shaped (CELLS, CELLS, OUTPUTS)."""
        return self._from_head[0]

    @cached_property
    def levels(self) -> list[Singles]:
        """Features shaped (rows, columns, channels), at strides 4, 8, 16 and 32."""
        patches = dino_features(self.inputs.pixels).patches
        return [*self._from_head[1:], patches.reshape(GRID, GRID, -1)]

    @cached_property
    def _from_head(self) -> list[Singles]:
        maps, fine, *others = shipped_head().run(self.inputs)
        maps = np.where(IS_ODDS, SUREST * np.tanh(maps / SUREST), maps)
        levels = (np.dstack(pair) for pair in zip(others, self.inputs[2:], strict=True))
        return [maps, np.dstack([fine, self.inputs.fine, maps]), *levels]
