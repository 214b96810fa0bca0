"""Images of many square objects, and a stand-in machine whose finder gets better with examples."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from maskwright.allocator.model.options import BatchOptions
from maskwright.common.choices import KINDS
from maskwright.common.masks.geometry import holds
from maskwright.common.masks.patch import MaskPatch, extent
from maskwright.common.messages.objects import Found, FoundObject, MarkedObject
from maskwright.common.messages.segmentation import Candidate, Ranking
from maskwright.evaluation.finding.loop.batch import ObjectSimulation
from maskwright.evaluation.simulation.batch import Workforce
from maskwright.evaluation.simulation.people import EXPERT

CELL, SIDE = 30, 20


def square(shape, x, y, width=SIDE):
    return MaskPatch.of(np.ones((SIDE, width), bool), shape, (x, y, width, SIDE))


@dataclass
class Dots:
    name: str
    shape: tuple
    objects: list
    empty: list  # corners where there is no object
    look: int = 0
    crowds: list = field(default_factory=list)


def dots(number, count=12, look=0):
    across = int(np.ceil(np.sqrt(2 * count)))
    shape = across * CELL, across * CELL
    places = np.random.default_rng(number).permutation(across**2).tolist()
    corners = [(place % across * CELL + 5, place // across * CELL + 5) for place in places]
    objects = [MarkedObject(category="dot", mask=square(shape, *at)) for at in corners[:count]]
    return Dots(f"dots{number}", shape, objects, corners[count:], look)


class DotMachine:
    """It errs less with each example, and finds little in a look that it has no example of.

    It expects only `modesty` times the errors that it makes.
    """

    def __init__(self, images, modesty=1.0):
        self.images, self.modesty, self.taught = {each.name: each for each in images}, modesty, []

    def look(self, image):
        noise = np.random.default_rng(zlib.crc32(image.encode())).normal(0, 0.05, 4)
        return np.eye(4, dtype=np.float32)[self.images[image].look] + noise

    def learn(self, wanted, examples):
        self.taught.append(examples)
        return str(len(self.taught) - 1)

    def find(self, finder, name):
        image, examples = self.images[name], self.taught[int(finder)]
        alike = sum(len(e.objects) for e in examples if self.images[e.image].look == image.look)
        errs = 0.9 if not alike else 0.12 + 3 / (alike + 8)
        rng = np.random.default_rng([int(finder), zlib.crc32(name.encode())])
        corners = [extent(each.mask)[:2] for each in image.objects if rng.random() > errs]
        corners += [at for at in image.empty[: len(image.objects)] if rng.random() < errs / 2]
        objects = []
        for corner in corners:
            width = int(rng.integers(15, SIDE + 1))
            mask, quality = square(image.shape, *corner, width), width / SIDE
            best = Candidate(mask=mask, origin="finder", quality=quality, low=0.6, high=1)
            real = 1 - self.modesty * errs / 2 / (1 - errs / 2)
            objects.append(FoundObject(category="dot", real=max(real, 0.1), ranked=[best]))
        missed = self.modesty * errs * len(image.objects)
        return Found(objects=objects, missed=missed, unfamiliarity=float(not alike))

    def assist(self, name, request):
        image, (x, y, _) = self.images[name], request.clicks[0]
        boxes = [box for each in image.objects if holds(box := extent(each.mask), (x, y))]
        return square(image.shape, *(boxes[0][:2] if boxes else (0, 0)), 17)

    def rank(self, name, request):
        image = self.images[name]
        mask = request.mask or square(image.shape, *np.round(request.box[:2]).tolist(), 17)
        return Ranking(ranked=[Candidate(mask=mask, origin="sam", quality=0.85, low=0.7, high=1)])


def simulate(images, people=None, seed=0, machine=None, **options):
    options = BatchOptions(
        objects="all", learns=True, seed=seed, **{"kinds": list(KINDS)} | options
    )
    workforce = Workforce(people or {"ann": EXPERT}, seed)
    return ObjectSimulation(images, ["dot"], machine or DotMachine(images), options, workforce)


def finish(simulation, seconds):
    return list(simulation.plans(seconds))[-1].report
