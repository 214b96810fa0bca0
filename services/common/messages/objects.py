"""What a finder is told of the objects that are wanted, and what it finds in an image."""

from ..masks.geometry import Box
from ..masks.patch import MaskPatch
from ..values import Value
from .segmentation import Candidate


class Wanted(Value):
    categories: list[str]
    detector: str | None = None  # a Hugging Face model that knows the categories by name


class MarkedObject(Value):
    category: str
    mask: MaskPatch
    quality: float = 1  # the Jaccard index that the mask is thought to have
    by_computer: bool = False  # a person kept the object, but the outline is a finder's own


class Example(Value):
    """What people have said of one image."""

    image: str  # its id or its name
    objects: list[MarkedObject] = []
    removed: list[MarkedObject] = []  # masks that show no object of that category
    complete: list[Box] = []  # views in which `objects` lists every object that is centred there

    @property
    def is_empty(self) -> bool:
        return not (self.objects or self.removed or self.complete)


class FoundObject(Value):
    category: str
    real: float  # the chance that an object of this category matches it, at over 0.5 Jaccard
    ranked: list[Candidate]  # at most four, best first. Qualities assume that it is real


class Found(Value):
    """The objects of one image that are worth keeping."""

    objects: list[FoundObject] = []
    missed: float = 0  # how many true objects probably match none of them
    unfamiliarity: float = 0  # from 0, like one of the examples, to 1

    @property
    def is_unlike_examples(self) -> bool:
        return self.unfamiliarity >= UNLIKE

    @property
    def quality_terms(self) -> tuple[float, float]:
        """Summed over images, the first over the second is the panoptic quality that it expects."""
        matches = sum(each.real for each in self.objects)
        summed = sum(each.real * each.ranked[0].quality for each in self.objects)
        return 2 * summed, len(self.objects) + matches + self.missed


UNLIKE = 0.5
