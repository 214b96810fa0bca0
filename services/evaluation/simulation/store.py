"""Stands in for the records and the queues. Workers take turns, and machines take no time."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial

from ...allocator.items.change import Change
from ...allocator.items.events import Events
from ...allocator.model.items import Answer, Item, Task
from ...allocator.model.options import BatchOptions
from ...allocator.model.plan import Plan, Ruling, Situation
from ...allocator.model.summaries import summarise
from ...allocator.planning.planner import plan
from ...common.errors import InvalidInput
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest, Ranking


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


class SimulatedStore(ABC):
    def __init__(self, options: BatchOptions, workers: list[str]) -> None:
        self.options, self.masks = options, MemoryMasks()
        self.events = Events(options, self.masks)
        self.items: list[Item] = []
        self.budget_ms = self.committed_ms = 0
        self.workers_seen: list[str] = []
        self.rulings: dict[str, Ruling] = {}
        self._workers, self._turn = workers, 0
        self._summaries: dict[int, str] = {}
        # Open tasks in the order of release, each with the way to have a worker do it.
        self._waiting: dict[object, tuple[Task, Callable[[str], None]]] = {}
        self._cleared: set[str] = set()

    @abstractmethod
    def rank(self, item: Item, request: MaskRequest) -> Ranking:
        """The machine's work on an item."""

    @abstractmethod
    def ask(self, worker: str, item: Item, task: Task) -> Answer:
        """A person's."""

    def plans(self, budget_seconds: float) -> Iterator[Plan]:
        """Add to the budget, and work until the batch is done. Gives each plan, once followed."""
        self.budget_ms += round(budget_seconds * 1000)
        yield (latest := self._plan())
        while not latest.done:
            stalled = not self._work(latest)
            yield (latest := self._plan(stalled=stalled))
            if stalled and not (latest.directives or latest.survey_directives):
                raise InvalidInput("No simulated worker may take the tasks that are left.")

    def commit(self, item: Item, change: Change | None) -> None:
        while change:
            self._reserve(change.opened, change.withdrawn)
            if not change.request:
                break
            change = self.events.ranking(item, item.job_number, self.rank(item, change.request))
        self._summaries[item.index] = summarise(item)
        self._offer(item.index, item.open_task, partial(self._do, item))

    def decide(self, situation: Situation) -> Plan:
        return plan(self.options, situation, self._summaries.values())

    def follow(self, decided: Plan) -> None:
        for directive in decided.directives:
            item = self.items[directive.item]
            self.commit(item, self.events.follow(item, directive))

    def _reserve(self, opened: Task | None, withdrawn: Task | None) -> None:
        self.committed_ms += (opened.price_ms if opened else 0) - (
            withdrawn.price_ms if withdrawn else 0
        )

    def _offer(self, key: object, task: Task | None, do: Callable[[str], None]) -> None:
        if task:
            self._waiting[key] = task, do
        else:
            self._waiting.pop(key, None)

    def _do(self, item: Item, worker: str) -> None:
        task = item.tasks[-1]
        self.commit(item, self.events.answer(item, task.number, self.ask(worker, item, task)))

    def _plan(self, *, stalled: bool = False) -> Plan:
        situation = Situation(
            budget_ms=self.budget_ms,
            committed_ms=self.committed_ms,
            workers=self.workers_seen,
            rulings=self.rulings,
            stalled=stalled,
        )
        decided = self.decide(situation)
        self.follow(decided)
        self._cleared = set(decided.cleared)
        return decided

    def _work(self, latest: Plan) -> bool:
        """Answer tasks until the next plan is due. Returns False if nobody may take those left."""
        barred, refused = set(latest.report.barred), 0
        while len(self._waiting) > latest.replan_at:
            worker = self._workers[self._turn % len(self._workers)]
            self._turn += 1
            if worker not in self.workers_seen:
                self.workers_seen.append(worker)
            if worker not in barred and self._serve(worker):
                refused = 0
            elif (refused := refused + 1) == len(self._workers):
                return False
        return True

    def _serve(self, worker: str) -> bool:
        """The store's Lua has the same rules, and a test holds the two together."""
        offered = (each for each in self._waiting.values() if self._may_take(each[0], worker))
        if not (best := max(offered, key=lambda each: each[0].precedence, default=None)):
            return False
        task, do = best
        if task.purpose == "gold":
            self._cleared.add(worker)
        reserved_ms = task.price_ms
        do(worker)
        self.committed_ms += task.price_ms - reserved_ms
        return True

    def _may_take(self, task: Task, worker: str) -> bool:
        if task.only:
            return worker in task.only and worker not in task.excluded
        return worker not in task.excluded and not (
            task.purpose == "gold" and worker in self._cleared
        )
