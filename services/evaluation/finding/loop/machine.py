"""The real finder and clicks, for simulated batches. Runs share whatever work they repeat."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

from ....common.arrays import Singles
from ....common.masks.patch import MaskPatch
from ....common.messages.clicks import ClickRequest
from ....common.messages.objects import Example, Found, Wanted
from ....common.messages.segmentation import MaskRequest, Ranking
from ....local.pipeline import run_request
from ....segmenter.clicks.masks import mask_from_clicks
from ....segmenter.finding import Finder, learn, look_of
from ...simulation.store import fingerprint
from ..sets import LabelledSet


class RealMachine:
    def __init__(self, labelled: LabelledSet) -> None:
        self._picture = lru_cache(maxsize=256)(labelled.picture_of)
        self._looks: dict[str, Singles] = {}
        self._finders: dict[str, Finder] = {}
        self._found: dict[tuple[str, str], Found] = {}
        self._clicked: dict[tuple[object, ...], MaskPatch] = {}

    def look(self, image: str) -> Singles:
        if image not in self._looks:
            self._looks[image] = look_of(self._picture(image))
        return self._looks[image]

    def learn(self, wanted: Wanted, examples: Sequence[Example]) -> str:
        told = "".join(each.model_dump_json() for each in (wanted, *examples))
        if (name := hashlib.sha256(told.encode()).hexdigest()) not in self._finders:
            self._finders[name] = learn(wanted, examples, self._picture)
        return name

    def find(self, finder: str, image: str) -> Found:
        if (finder, image) not in self._found:
            self._found[finder, image] = self._finders[finder].find(self._picture(image))
        return self._found[finder, image]

    def assist(self, image: str, request: ClickRequest) -> MaskPatch:
        start = request.mask and fingerprint(request.mask)
        if (key := (image, *request.clicks, start, request.object_side)) not in self._clicked:
            self._clicked[key] = mask_from_clicks(self._picture(image), request)
        return self._clicked[key]

    def rank(self, image: str, request: MaskRequest) -> Ranking:
        return run_request(self._picture(image), request)
