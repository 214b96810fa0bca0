"""Runs a batch in memory: the allocator's own events and plans, with simulated people."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...allocator.items.change import Change
from ...allocator.items.events import Events
from ...allocator.model.answers import is_unchanged
from ...allocator.model.items import Answer, Item, MaskStore, Purpose, Task
from ...allocator.model.options import BatchOptions
from ...allocator.model.plan import Plan, Report, Ruling, Situation
from ...allocator.model.summaries import summarise
from ...allocator.planning.planner import plan
from ...common.choices import TaskKind
from ...common.errors import InvalidInput
from ...common.masks.geometry import Mask, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest, Ranking
from .people import Person


class SimulatedImage(Protocol):
    """One labelled image, and the machine's work on it."""

    @property
    def name(self) -> str: ...

    @property
    def shape(self) -> Shape: ...

    def reference(self) -> Mask: ...

    def run(self, request: MaskRequest) -> Ranking: ...

    def score(self, mask: MaskPatch) -> float:
        """The mask's true Jaccard index."""


class MemoryMasks:
    def __init__(self) -> None:
        self._masks: dict[str, MaskPatch] = {}

    def put(self, mask: MaskPatch) -> str:
        key = fingerprint(mask)
        self._masks[key] = mask
        return key

    def get(self, key: str) -> MaskPatch:
        return self._masks[key]


def fingerprint(mask: MaskPatch) -> str:
    placement = repr((mask.window, mask.coverage.shape, mask.image_shape)).encode()
    return hashlib.sha256(placement + mask.coverage.tobytes()).hexdigest()[:24]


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

    def answer(
        self,
        worker: str,
        image: SimulatedImage,
        kind: TaskKind,
        candidates: Sequence[str],
        masks: MaskStore,
    ) -> Answer:
        person = self.people[worker]
        if person.habit == "no object":
            return Answer(worker=worker, no_object=True)
        if person.habit == "unchanged" and kind == "draw" and candidates:
            return Answer(worker=worker, mask=candidates[0], unchanged=True)
        occasion = (image.name, kind, person.skill)
        self._attempts[occasion] += 1
        entropy = repr((self.seed, occasion, self._attempts[occasion])).encode()
        rng = np.random.default_rng(list(hashlib.sha256(entropy).digest()))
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
    forecast: Report  # the first plan's, before any answer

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


class Simulation:
    """Stands in for the records and the queues. Workers take turns, and machines take no time."""

    def __init__(
        self, images: Sequence[SimulatedImage], options: BatchOptions, workforce: Workforce
    ) -> None:
        self.images, self.options, self.workforce = images, options, workforce
        self.masks = MemoryMasks()
        self.events = Events(options, self.masks)
        self.items = [
            Item(index=index, image=image.name, shape=image.shape)
            for index, image in enumerate(images)
        ]
        self.budget_ms = self.committed_ms = 0
        self._summaries: dict[int, str] = {}
        self._waiting: dict[int, Item] = {}  # with an open task, in the order of release
        self.workers_seen: list[str] = []
        self.rulings: dict[str, Ruling] = {}
        self._cleared: set[str] = set()
        self._turn = 0

    def run(self, budget_seconds: float) -> Result:
        """Add to the budget, and work until the batch is done."""
        self.budget_ms += round(budget_seconds * 1000)
        for item in self.items:
            if not item.job_number:
                self.commit(item, self.events.begin(item))
        first = latest = self._plan()
        while not latest.done:
            stalled = not self._work(latest)
            latest = self._plan(stalled=stalled)
            if stalled and not latest.directives:
                raise InvalidInput("No simulated worker may take the tasks that are left.")
        scores = [
            image.score(self.masks.get(item.current.mask)) if item.current else 0.0
            for image, item in zip(self.images, self.items, strict=True)
        ]
        return Result(self.items, scores, latest.report, first.report)

    def commit(self, item: Item, change: Change | None) -> None:
        while change:
            if change.withdrawn:
                self.committed_ms -= change.withdrawn.price_ms
            if change.opened:
                self.committed_ms += change.opened.price_ms
            if not change.request:
                break
            ranking = self.images[item.index].run(change.request)
            change = self.events.ranking(item, item.job_number, ranking)
        self._summaries[item.index] = summarise(item)
        if item.open_task:
            self._waiting[item.index] = item
        else:
            self._waiting.pop(item.index, None)

    def _plan(self, *, stalled: bool = False) -> Plan:
        situation = Situation(
            budget_ms=self.budget_ms,
            committed_ms=self.committed_ms,
            workers=self.workers_seen,
            rulings=self.rulings,
            stalled=stalled,
        )
        decided = plan(self.options, situation, self._summaries.values())
        for directive in decided.directives:
            item = self.items[directive.item]
            self.commit(item, self.events.follow(item, directive))
        self._cleared = set(decided.cleared)
        return decided

    def _work(self, latest: Plan) -> bool:
        """Answer tasks until the next plan is due. Returns False if nobody may take those left."""
        barred, refused = set(latest.report.barred), 0
        workers = list(self.workforce.people)
        while len(self._waiting) > latest.replan_at:
            worker = workers[self._turn % len(workers)]
            self._turn += 1
            if worker not in self.workers_seen:
                self.workers_seen.append(worker)
            if worker not in barred and self._serve(worker):
                refused = 0
            elif (refused := refused + 1) == len(workers):
                return False
        return True

    def _serve(self, worker: str) -> bool:
        """The store's Lua has the same rules, and a test holds the two together."""
        offered = (
            (item, task)
            for item in self._waiting.values()
            if (task := item.open_task) and self._may_take(task, worker)
        )
        if not (best := max(offered, key=lambda pair: pair[1].precedence, default=None)):
            return False
        item, task = best
        if task.purpose == "gold":
            self._cleared.add(worker)
        answer = self.workforce.answer(
            worker, self.images[item.index], task.kind, task.candidates, self.masks
        )
        reserved_ms = task.price_ms
        change = self.events.answer(item, task.number, answer)
        self.committed_ms += task.price_ms - reserved_ms
        self.commit(item, change)
        return True

    def _may_take(self, task: Task, worker: str) -> bool:
        if task.only:
            return worker in task.only and worker not in task.excluded
        return worker not in task.excluded and not (
            task.purpose == "gold" and worker in self._cleared
        )
