"""Learns which object is meant from examples that show one an image, and finds it in others."""

import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from ..common.choices import ONE_OBJECT_MAGIC
from ..common.errors import InvalidInput
from ..common.formats.datasets.model import Image
from ..common.imaging.picture import Picture
from ..common.limits import MAX_ONE_OBJECT_EXAMPLES
from ..common.messages.objects import Found, FoundObject, Wanted
from ..common.messages.segmentation import MaskRequest
from ..common.settings import Settings
from ..common.values import Value
from ..predictor.adapted.adaptation import Adaptation
from ..predictor.quality import adapt
from ..segmenter.requests import find_candidates
from .examples import as_example, picture_of
from .pipeline import run_request


class OneObjectFinder(Value):
    wanted: Wanted  # one category
    adaptation: Adaptation

    @classmethod
    def learn(cls, images: Sequence[Image], wanted: Wanted, model: Path | None = None) -> Self:
        """What is found takes the examples' commonest category."""
        marked = [(image, each) for image in images for each in as_example(image, wanted).objects]
        [(category, _)] = Counter(each.category for _, each in marked).most_common(1) or [
            (wanted.categories[0], 0)
        ]
        step = -(-len(marked) // MAX_ONE_OBJECT_EXAMPLES) or 1
        searches = (
            (find_candidates(picture_of(image), MaskRequest()), each)
            for image, each in marked[::step]
        )
        adaptation = adapt(searches, model or Settings().model_for("neural"))
        return cls(wanted=Wanted(categories=[category]), adaptation=adaptation)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            return cls.model_validate_json(data.removeprefix(ONE_OBJECT_MAGIC))
        except (ValueError, TypeError, KeyError, zlib.error) as error:
            raise InvalidInput("This saved finder is damaged.", code="invalid_finder") from error

    def to_bytes(self) -> bytes:
        return ONE_OBJECT_MAGIC + self.model_dump_json().encode()

    def find(self, picture: Picture) -> Found:
        """Nothing is found only in a blank picture."""
        ranking = run_request(picture, MaskRequest(), adaptation=self.adaptation)
        offered = [ranking.ranked[place] for place in sorted(ranking.shortlist)]
        category = self.wanted.categories[0]
        return Found(
            objects=[FoundObject(category=category, real=1, ranked=offered)] * bool(offered)
        )


def check_one_each(images: Sequence[Image]) -> None:
    if crowded := next((image for image in images if image.items[1:]), None):
        raise InvalidInput(
            f"The example {crowded.name} marks {len(crowded.items)} objects. Mark one in each "
            "example, or ask for all objects."
        )
