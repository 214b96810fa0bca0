"""What happens to one item. Each event edits it in place and says what the world must do next.

An event that comes twice, or too late, returns None and leaves the item as it was.
"""

from typing import NamedTuple

from ..common.choices import ACCEPTABLE, TaskKind
from ..common.errors import Conflict
from ..common.masks.geometry import Box
from ..common.masks.patch import extent
from ..common.messages.segmentation import MaskRequest, Ranking
from .model.expectations import MOST_AT_STAKE
from .model.items import Answer, Item, MaskStore, MaskVersion, Observation, Task
from .model.options import CAREFUL_DRAWING, BatchOptions
from .model.plan import Directive
from .quality_control.checks import SAME_SHAPE, examine
from .quality_control.consensus import consensus
from .versions import Versions, amend, rating, topic_of

_KEPT_EXTENTS = 12


class Change(NamedTuple):
    """To be committed in one step with the item."""

    request: MaskRequest | None = None  # its ranking comes back with `Item.job_number`
    urgent: bool = False  # the job follows a person's answer, so it must not queue behind bulk
    opened: Task | None = None  # reserve its price, or drop the whole change
    withdrawn: Task | None = None  # release its price; drop the change if it has been answered


class Events:
    def __init__(self, options: BatchOptions, masks: MaskStore) -> None:
        self.options = options
        self.masks = masks
        self._versions = Versions(options, masks)

    def begin(self, item: Item) -> Change:
        """Ask for a new item's first masks."""
        box, point = (item.hint.box, item.hint.point) if item.hint else (None, None)
        item.awaiting = "find"
        item.job_number += 1
        method = self.options.chosen_method
        return Change(MaskRequest(method=method, box=box, point=point, primary=item.hint is None))

    def ranking(self, item: Item, job_number: int, ranking: Ranking) -> Change | None:
        if job_number != item.job_number or not item.awaiting:
            return None
        item.revision += 1
        stage, item.awaiting, item.error = item.awaiting, None, None
        if stage == "find":
            return self._found(item, ranking)
        if stage == "refine":
            item.stand(self._versions.polished(item.versions[-1], ranking))
            return Change()
        task = item.tasks[item.settling]
        if stage == "answer":
            box = self._consensus(item, task).box
            self._conclude(item, task, self._versions.refined(item, task, box, ranking))
        elif doubted := self._versions.rescored(item, task, ranking.best.quality):
            item.stand(doubted)
        return Change()

    def failure(self, item: Item, job_number: int, cause: str) -> Change | None:
        """A request kept failing. An item that has a mask keeps it, and paid work is not redone."""
        if job_number != item.job_number or not item.awaiting:
            return None
        item.revision += 1
        stage, item.awaiting, item.error = item.awaiting, None, cause
        if item.current and stage != "score":
            prospects = item.current.prospects.copy()
            if stage == "answer":
                task = item.tasks[item.settling]
                if outline := self._consensus(item, task).mask:
                    self._conclude(item, task, self._versions.drawn(outline, "outline"))
                    return Change()
                prospects.pop(task.kind, None)
            item.stand(amend(item.current, rough=False, prospects=prospects))
        return Change()

    def answer(self, item: Item, number: int, answer: Answer) -> Change | None:
        task = item.tasks[number]
        if task.state != "open":
            return None
        item.revision += 1
        task.answer = answer
        if task.purpose == "audit":
            self._audited(item, task, answer)
            return Change()
        examine(item, task, answer, self.masks)
        return (
            Change() if task.purpose == "gold" else self._settle(item, item.tasks[task.first_task])
        )

    def accept(self, item: Item) -> Change:
        """The operator approves the standing mask, which can then serve as gold."""
        if not item.versions:
            raise Conflict("This image has no mask to accept.")
        item.accepted, item.requested, item.awaiting = True, None, None
        return self.withdraw(item)

    def send_to_person(self, item: Item, kind: TaskKind = "draw") -> Change:
        """The operator wants a person on this image. The next plan buys that first."""
        if not item.versions:
            raise Conflict("This image has no mask to improve.")
        item.revision += 1
        task = item.open_task
        is_under_way = task is not None and (task.kind, task.purpose) == (kind, "work")
        item.accepted, item.requested = False, None if is_under_way else kind
        return Change()

    def withdraw(self, item: Item) -> Change:
        """Take back the open task, if there is one."""
        item.revision += 1
        if task := item.open_task:
            task.withdrawn = True
        return Change(withdrawn=task)

    def follow(self, item: Item, directive: Directive) -> Change | None:
        if directive.revision != item.revision or not item.current:
            return None
        if directive.action == "withdraw":
            item.unstaffed = True
            return self.withdraw(item)
        item.revision += 1
        if directive.action == "refine":
            return self._refine_own(item)
        if directive.action == "distrust":
            return self._distrust(item, directive.workers)
        task = self._task(item, directive)
        item.tasks.append(task)
        if task.purpose == "work":
            item.requested = None
        return Change(opened=task)

    def _found(self, item: Item, ranking: Ranking) -> Change:
        if item.gold:
            item.stand(self._versions.known(item.gold))
            item.accepted = True
            return Change()
        item.extents = [extent(candidate.mask) for candidate in ranking.ranked[:_KEPT_EXTENTS]]
        item.stand(self._versions.automatic(ranking, rough=self.options.strategy != "adaptive"))
        return self._refine_own(item) if self.options.strategy == "fine" else Change()

    def _task(self, item: Item, directive: Directive) -> Task:
        number, about = len(item.tasks), len(item.versions) - 1
        first_task, kind, purpose = number, directive.kind, directive.purpose
        if directive.action == "repeat" and (first := item.last_first_task):
            first_task, kind, about = first.number, first.kind, first.about
        version = item.versions[about]
        candidates = []
        if kind == "pick":
            candidates = [candidate.mask for candidate in version.candidates or [version]]
        elif kind == "draw" and purpose != "audit":
            candidates = [version.mask]
        only = self.options.trusted_workers if purpose == "audit" else []
        excluded = set() if only else set(directive.workers)
        # Going on from one's own pick to a box needs no fresh pair of eyes.
        is_follow_on = purpose == "work" and self.options.chosen_control.redundancy == 1
        if purpose != "audit" and not is_follow_on:
            excluded.update(item.workers)
        return Task(
            number=number,
            kind=kind,
            purpose=purpose,
            price_ms=self.options.prices.ms(kind),
            candidates=candidates,
            excluded=sorted(excluded),
            only=only,
            first_task=first_task,
            about=about,
            audit=directive.audit,
            requested=bool(item.requested) or any(task.requested for task in item.tasks),
        )

    def _settle(self, item: Item, task: Task) -> Change:
        """Bring the mask up to date with the answers to the question that `task` began."""
        agreed = self._consensus(item, task)
        if agreed.no_object:
            self._conclude(item, task, self._versions.empty(item, task))
        elif task.kind == "pick":
            self._conclude(item, task, self._versions.picked(item, task, agreed.choice))
        elif task.kind == "draw" and agreed.mask:
            return self._drawn(item, task, agreed.mask)
        else:
            item.awaiting, item.settling = "answer", task.number
            return self._refine(item, agreed.mask, agreed.box)
        return Change()

    def _drawn(self, item: Item, task: Task, key: str) -> Change:
        """A drawing stands at once. If it is a surprise, the predictor has a look at it."""
        origin = "consensus" if len(item.answers_to(task.number)) > 1 else "person"
        drawing, before = self._versions.drawn(key, origin=origin), item.versions[task.about]
        self._conclude(item, task, amend(drawing, candidates=[rating(drawing), rating(before)]))
        if (
            not self.options.chosen_control.second_opinions
            or self.options.drawing_quality == 1
            or self._versions.agreement(key, before.mask) >= ACCEPTABLE
        ):
            return Change()
        item.awaiting, item.settling = "score", task.number
        item.job_number += 1
        method, mask = self.options.chosen_method, self.masks.get(key)
        return Change(
            MaskRequest(kind="score", method=method, mask=mask, primary=False), urgent=True
        )

    def _conclude(self, item: Item, task: Task, version: MaskVersion) -> None:
        workers = {answer.worker for answer in item.answers_to(task.number)}
        workers = (workers | set(version.workers)) - {""}
        version = amend(version, first_task=task.number, workers=sorted(workers))
        before = item.versions[task.about]
        if task.kind != "pick":
            change = 1 - self._versions.agreement(before.mask, version.mask)
            version = amend(version, at_stake=min(change, MOST_AT_STAKE))
        if not task.observations:
            task.observations = self._versions.observations(before, version, task)
        item.stand(version)

    def _audited(self, item: Item, task: Task, answer: Answer) -> None:
        """Measure the mask, and keep the auditor's drawing where it is surely the better one."""
        before = item.versions[task.about]
        drawing = (
            self._versions.drawn(answer.mask) if answer.mask else self._versions.empty(item, task)
        )
        agreement = self._versions.agreement(before.mask, drawing.mask)
        is_expert = bool(task.only) or (self.options.workforce_quality or 0) >= CAREFUL_DRAWING
        task.observations = [
            Observation(answer.worker, topic_of(before), before.quality, agreement, not is_expert)
        ]
        is_poor = max(agreement, before.quality) < SAME_SHAPE
        if (is_expert or is_poor) and not item.accepted:
            workers = [answer.worker] if answer.worker else []
            item.stand(amend(drawing, first_task=task.number, workers=workers, doubtful=False))
            if is_expert:
                item.audited_quality = max(drawing.quality, CAREFUL_DRAWING)
        else:
            item.audited_quality = agreement

    def _distrust(self, item: Item, workers: tuple[str, ...]) -> Change:
        first_task = item.versions[-1].first_task
        if first_task is None:
            return Change()
        for task in item.tasks:
            if task.first_task == first_task and task.answer and task.answer.worker in workers:
                task.distrusted = True
        first = item.tasks[first_task]
        if item.answers_to(first_task):
            return self._settle(item, first)
        item.stand(item.versions[first.about])
        return Change()

    def _consensus(self, item: Item, task: Task) -> Answer:
        return consensus(item.answers_to(task.number), item.versions[task.about].mask, self.masks)

    def _refine_own(self, item: Item) -> Change:
        item.awaiting = "refine"
        return self._refine(item, item.versions[-1].mask, None)

    def _refine(self, item: Item, mask: str | None, box: Box | None) -> Change:
        item.job_number += 1
        from_person = item.awaiting == "answer"
        request = MaskRequest(
            kind="refine",
            method=self.options.chosen_method,
            tool=self.options.chosen_tool,
            mask=self.masks.get(mask) if mask else None,
            box=box,
            primary=not from_person and item.hint is None,
        )
        return Change(request, urgent=from_person)
