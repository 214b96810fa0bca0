"""What a simulated person does with a task among many objects. They see only it and the labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ....allocator.model.budgets import PAID_CLICKS
from ....allocator.model.items import Answer, MaskStore
from ....common.choices import ACCEPTABLE, TaskKind, Verdict
from ....common.masks.geometry import Box, Mask, Shape, centre, holds
from ....common.masks.overlap import box_overlaps, mask_overlap
from ....common.masks.patch import MaskPatch, extent
from ....common.messages.clicks import ClickRequest
from ....common.messages.objects import MarkedObject
from ...simulation.batch import Workforce
from ...simulation.clicking import Clicked, click_object
from ..panoptic import is_in_crowd, match

POOR = 0.25  # below this Jaccard index, a mask shows no wanted object
CHECK_NOISE = 0.08
OVERLOOKED = 1 / 7  # of a view's errors, by a crowd worker

Assist = Callable[[ClickRequest], MaskPatch]


class Labelled(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def shape(self) -> Shape: ...

    @property
    def objects(self) -> list[MarkedObject]: ...

    @property
    def crowds(self) -> list[MarkedObject]: ...


class Marks(NamedTuple):
    """The answer to a `find`. Shown objects go by their places."""

    remove: list[int]
    relabel: dict[int, str]
    add: list[tuple[str, Clicked]]
    unfinished: bool


@dataclass(frozen=True)
class _Meant:
    """The one object that a task is about, as the released kinds of task know an image."""

    name: str
    mask: MaskPatch

    def reference(self) -> Mask:
        return self.mask.render()

    def score(self, mask: MaskPatch) -> float:
        return mask_overlap(mask, self.mask)


class Labeller:
    def __init__(self, workforce: Workforce, worker: str, image: Labelled, assist: Assist) -> None:
        self._workforce, self._worker, self._person = workforce, worker, workforce.people[worker]
        self._image, self._assist = image, assist

    def check(self, shown: MarkedObject) -> Verdict:
        meant, index = self._meant(shown)
        rng = self._chances(meant, "check")
        if self._person.habit:
            return "wrong" if self._person.habit == "no object" else "good"
        if self._person.skill == "careless":
            return ("good", "poor", "wrong")[rng.integers(3)]
        index = rng.normal(index, CHECK_NOISE if self._person.skill == "crowd" else 0)
        return "good" if index >= ACCEPTABLE else "poor" if index >= POOR else "wrong"

    def click(self, shown: MarkedObject) -> Clicked | None:
        """None if it shows no object."""
        meant, index = self._meant(shown)
        if meant is None or index < POOR or self._person.habit == "no object":
            return None
        if self._person.habit == "unchanged":
            return Clicked([], shown.mask, index)
        return self._click(meant, ClickRequest(mask=shown.mask))

    def other(
        self, category: str, hint: Box, kind: TaskKind, keys: Sequence[str], masks: MaskStore
    ) -> Answer:
        """A pick, box, outline or drawing, of the object at `hint`. `keys` are its masks."""
        fits = [
            (float(box_overlaps(hint, extent(each.mask))), place)
            for place, each in enumerate(self._image.objects)
            if each.category == category
        ]
        fit, meant = max(fits, default=(0, 0))
        if fit < POOR:
            return Answer(worker=self._worker, no_object=True)
        one = _Meant(f"{self._image.name} {meant}", self._image.objects[meant].mask)
        return self._workforce.answer(self._worker, one, kind, keys, masks)

    def find(
        self, view: Box, shown: Sequence[MarkedObject], clicks: int, side: float | None = None
    ) -> Marks:
        """Mend the view from the top down, for as long as the allowance of `clicks` lasts.

        `side` is the size that the task expects of an object. By default it is that of those in it.
        """
        marks = Marks([], {}, [], unfinished=False)
        if self._person.habit == "no object":
            return marks._replace(remove=list(range(len(shown))))
        if self._person.skill == "careless" or self._person.habit == "unchanged":
            return marks
        rng, true = self._chances(None, "find"), self._image.objects
        sides = [_side(each.mask) for each in shown]
        for _, place, meant in sorted(self._errors(view, shown), key=lambda error: error[0]):
            if self._person.skill == "crowd" and rng.random() < OVERLOOKED:
                continue
            if clicks < (1 if place is not None else PAID_CLICKS):
                return marks._replace(unfinished=True)
            if place is None:
                assert meant is not None
                known = [side] if side else sides or [_side(each.mask) for _, each in marks.add]
                clicked = self._click(meant, ClickRequest(object_side=_typical(known)))
                clicks -= len(clicked.clicks)
                if clicked.jaccard:
                    marks.add.append((true[meant].category, clicked))
                else:  # the clicks gave nothing to send, and yet they took time
                    marks.add.append((true[meant].category, self._stray(clicked)))
                continue
            clicks -= 1
            if meant is None:
                marks.remove.append(place)
            else:
                marks.relabel[place] = true[meant].category
        return marks

    def _errors(
        self, view: Box, shown: Sequence[MarkedObject]
    ) -> list[tuple[float, int | None, int | None]]:
        """Each one's height in the image, its place in `shown`, and the object that is meant."""
        true = self._image.objects
        near = [
            n for n, each in enumerate(true) if box_overlaps(_grown(view), extent(each.mask)) > 0
        ]
        right = {p: near[n] for p, (n, _) in match(shown, [true[n] for n in near]).items()}
        left = [n for n in near if n not in right.values()]
        wrong = [place for place in range(len(shown)) if place not in right]
        misnamed = match([_nameless(shown[p]) for p in wrong], [_nameless(true[n]) for n in left])
        errors: list[tuple[float, int | None, int | None]] = []
        for at, place in enumerate(wrong):
            x, y = centre(extent(shown[place].mask))
            meant = left[misnamed[at][0]] if at in misnamed else None
            if holds(view, (x, y)) and (
                meant is not None or not is_in_crowd(shown[place], self._image.crowds)
            ):
                errors.append((y, place, meant))
        for meant in set(left) - {left[at] for at, _ in misnamed.values()}:
            if holds(view, middle := centre(extent(true[meant].mask))):
                errors.append((middle[1], None, meant))
        return errors

    def _click(self, meant: int, start: ClickRequest) -> Clicked:
        return click_object(
            lambda clicks: self._assist(start.model_copy(update={"clicks": clicks})),
            self._image.objects[meant].mask,
            self._person.skill,
            self._chances(meant, "click"),
            start.mask,
        )

    def _stray(self, clicked: Clicked) -> Clicked:
        x, y, _ = clicked.clicks[0]
        dot = MaskPatch.of(np.ones((1, 1), bool), self._image.shape, (x // 1, y // 1, 1, 1))
        return clicked._replace(mask=dot)

    def _meant(self, shown: MarkedObject) -> tuple[int | None, float]:
        """The object of its category that a mask overlaps most, and their Jaccard index."""
        overlaps = [
            (mask_overlap(shown.mask, each.mask), place)
            for place, each in enumerate(self._image.objects)
            if each.category == shown.category and box_overlaps(shown.mask.window, each.mask.window)
        ]
        index, place = max(overlaps, default=(0, None))
        return place, index

    def _chances(self, meant: int | None, kind: TaskKind) -> np.random.Generator:
        return self._workforce.chances(f"{self._image.name} {meant}", kind, self._person)


def _nameless(marked: MarkedObject) -> MarkedObject:
    return MarkedObject(category="", mask=marked.mask)


def _grown(view: Box) -> Box:
    x, y, width, height = view
    return x - width, y - height, 3 * width, 3 * height


def _side(mask: MaskPatch) -> float:
    return float(np.sqrt(np.count_nonzero(mask.render_part()[0])))


def _typical(sides: Sequence[float]) -> float | None:
    """In steps, so that runs which differ a little ask the network the same things."""
    return float(2 ** (round(2 * np.log2(max(np.median(sides), 1))) / 2)) if sides else None
