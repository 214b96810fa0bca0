"""Runs a batch in memory: the allocator's own events and plans, with simulated people."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...allocator.model.answers import is_unchanged
from ...allocator.model.items import Answer, Item, MaskStore, Purpose, Task
from ...allocator.model.options import BatchOptions
from ...allocator.model.plan import Report
from ...common.choices import TaskKind
from ...common.masks.geometry import Mask, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest, Ranking
from .people import Person
from .store import SimulatedStore


class Reference(Protocol):
    """The object that a task is about, as a simulated person knows it."""

    @property
    def name(self) -> str: ...

    def reference(self) -> Mask: ...

    def score(self, mask: MaskPatch) -> float:
        """The mask's true Jaccard index."""


class SimulatedImage(Reference, Protocol):
    """One labelled image, and the machine's work on it."""

    @property
    def shape(self) -> Shape: ...

    def run(self, request: MaskRequest) -> Ranking: ...


class Workforce:
    """Named people whose slips depend on the image and the attempt, not on the order of work.

    So runs that differ only in budget or settings meet the same answers, and compare fairly.
    """

    def __init__(self, people: Mapping[str, Person], seed: int = 0) -> None:
        self.people, self.seed = people, seed
        self._attempts: Counter[tuple[str, str, str]] = Counter()

    def afresh(self) -> "Workforce":
        """The same people, with no memory of earlier batches."""
        return Workforce(self.people, self.seed)

    def chances(self, subject: str, kind: TaskKind, person: Person) -> np.random.Generator:
        occasion = (subject, kind, person.skill)
        self._attempts[occasion] += 1
        entropy = repr((self.seed, occasion, self._attempts[occasion])).encode()
        return np.random.default_rng(list(hashlib.sha256(entropy).digest()))

    def answer(
        self,
        worker: str,
        image: Reference,
        kind: TaskKind,
        candidates: Sequence[str],
        masks: MaskStore,
    ) -> Answer:
        person = self.people[worker]
        if person.habit == "no object":
            return Answer(worker=worker, no_object=True)
        if person.habit == "unchanged" and kind == "draw" and candidates:
            return Answer(worker=worker, mask=candidates[0], unchanged=True)
        rng = self.chances(image.name, kind, person)
        if kind == "pick":
            scores = [image.score(masks.get(key)) for key in candidates]
            return Answer(worker=worker, choice=person.pick(scores, rng))
        if kind == "box":
            return Answer(worker=worker, box=person.box(image.reference(), rng))
        trace = person.outline if kind == "outline" else person.draw
        mask = MaskPatch.of(trace(image.reference(), rng))
        unchanged = kind == "draw" and any(is_unchanged(mask, masks.get(key)) for key in candidates)
        return Answer(worker=worker, mask=masks.put(mask), unchanged=unchanged)


@dataclass(frozen=True)
class Result:
    items: list[Item]
    scores: list[float]  # each final mask's true Jaccard index
    report: Report

    @property
    def quality(self) -> float:
        return float(np.mean(self.scores))

    @property
    def answered(self) -> Counter[tuple[TaskKind, Purpose]]:
        tasks = (task for item in self.items for task in item.tasks if task.answer)
        return Counter((task.kind, task.purpose) for task in tasks)

    @property
    def seconds(self) -> float:
        tasks = (task for item in self.items for task in item.tasks if task.answer)
        return sum(task.price_ms for task in tasks) / 1000


class Simulation(SimulatedStore):
    """A batch of one object an image."""

    def __init__(
        self, images: Sequence[SimulatedImage], options: BatchOptions, workforce: Workforce
    ) -> None:
        super().__init__(options, list(workforce.people))
        self.images, self.workforce = images, workforce
        self.items = [
            Item(index=index, image=image.name, shape=image.shape)
            for index, image in enumerate(images)
        ]

    def run(self, budget_seconds: float) -> Result:
        """Add to the budget, and work until the batch is done."""
        for item in self.items:
            if not item.job_number:
                self.commit(item, self.events.begin(item))
        *_, last = self.plans(budget_seconds)
        scores = [
            image.score(self.masks.get(item.current.mask)) if item.current else 0.0
            for image, item in zip(self.images, self.items, strict=True)
        ]
        return Result(self.items, scores, last.report)

    def rank(self, item: Item, request: MaskRequest) -> Ranking:
        return self.images[item.index].run(request)

    def ask(self, worker: str, item: Item, task: Task) -> Answer:
        image = self.images[item.index]
        return self.workforce.answer(worker, image, task.kind, task.candidates, self.masks)
