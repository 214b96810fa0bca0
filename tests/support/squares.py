"""Synthetic images for the allocator: a square object, and a machine whose errors are known."""

import numpy as np

from maskwright.allocator.model.options import BatchOptions
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.segmentation import Candidate, Ranking
from maskwright.evaluation.simulation.batch import Simulation, Workforce
from maskwright.evaluation.simulation.people import EXPERT, Person

SHAPE = (60, 100)
OBJECT = (10, 10, 40, 40)
ELSEWHERE = (60, 10, 30, 30)
CROWD = Person("crowd", np.array([0.75, 0.85, 0.9]))
CARELESS = Person("careless", np.array([0.2, 0.35]))


def rectangle(box):
    x, y, width, height = (round(side) for side in box)
    mask = np.zeros(SHAPE, bool)
    mask[y : y + height, x : x + width] = True
    return mask


def part_of_object(share):
    """A mask with this Jaccard index, to within a pixel."""
    mask = rectangle(OBJECT)
    mask.flat[np.flatnonzero(mask)[round(share * 1600) :]] = False
    return mask


def rated(mask, quality, origin="sam"):
    return Candidate(
        mask=MaskPatch.of(mask), origin=origin, quality=quality, low=quality**2, high=quality**0.5
    )


class Square:
    """The machine's favourite has the quality `true`, and is rated `predicted`."""

    shape = SHAPE

    def __init__(self, name, true, predicted=None, runner_up=None, prospects=None):
        self.name = str(name)
        self.requests = []
        predicted = true if predicted is None else predicted
        ranked = [rated(part_of_object(true) if true else rectangle(ELSEWHERE), predicted)]
        if runner_up:
            ranked.append(rated(part_of_object(runner_up), predicted * 0.9))
        ranked += [rated(rectangle(ELSEWHERE), 0.1), rated(rectangle(OBJECT), 0.05)]
        prospects = prospects or {"pick": max(predicted, runner_up or 0), "box": 0.9}
        shortlist = list(range(len(ranked) - 1))
        self.found = Ranking(ranked=ranked, shortlist=shortlist, prospects=prospects)

    def reference(self):
        return rectangle(OBJECT)

    def score(self, mask):
        return jaccard(mask.render(), self.reference())

    def run(self, request):
        self.requests.append(request)
        if request.kind == "find":
            return self.found
        mask = rectangle(request.box) if request.box else request.mask.render()
        quality = jaccard(mask, self.reference())
        # Like the real one, this predictor cannot tell that a box was put in the wrong place.
        return Ranking(ranked=[rated(mask, 0.9 if request.box else quality)], shortlist=[0])


def squares(qualities, **traits):
    return [Square(name, quality, **traits) for name, quality in enumerate(qualities)]


def team(experts=0, crowd=0, careless=0):
    counts = {
        "careless": (CARELESS, careless),
        "expert": (EXPERT, experts),
        "crowd": (CROWD, crowd),
    }
    return Workforce(
        {f"{name}{n}": person for name, (person, count) in counts.items() for n in range(count)}
    )


def simulation(images, workforce=None, **options):
    return Simulation(images, BatchOptions(**options), workforce or team(experts=1))
