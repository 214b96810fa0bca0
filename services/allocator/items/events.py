"""What happens to one item. Each event edits it in place and says what the world must do next.

An event that comes twice, or too late, returns None and leaves the item as it was.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...common.choices import ACCEPTABLE, TaskKind
from ...common.errors import Conflict, InvalidInput
from ...common.masks.geometry import Box
from ...common.masks.patch import extent
from ...common.messages.findings import Finding
from ...common.messages.segmentation import MaskRequest, Ranking
from ..model.expectations import MOST_AT_STAKE
from ..model.items import GIVEN, Answer, Item, MaskStore, MaskVersion, Observation, Task
from ..model.options import CAREFUL_DRAWING, BatchOptions
from ..model.plan import Directive
from ..quality_control import planted
from ..quality_control.checks import (
    ALIKE,
    SAME_OBJECT,
    cast_vote,
    compare_repeats,
    count_votes,
    refute_claims,
)
from ..quality_control.consensus import consensus
from .new_tasks import new_task
from .opinions import judged
from .versions import BY_HAND, MOST_CHOICES, Versions, amend, rating


class Change(NamedTuple):
    """To be committed in one step with the item."""

    request: MaskRequest | None = None  # its ranking comes back with `Item.job_number`
    annotations: Literal["entry", "own"] | None = None  # to mask and rate, in place of a request
    urgent: bool = False  # the job follows a person's answer, so it must not queue behind bulk
    opened: Task | None = None  # reserve its price, or drop the whole change
    withdrawn: Task | None = None  # release its price; drop the change if it has been answered


class Events:
    def __init__(self, options: BatchOptions, masks: MaskStore) -> None:
        self.options = options
        self.masks = masks
        self._versions = Versions(options, masks)

    def begin(self, item: Item, *, is_last: bool = True) -> Change:
        """Ask for a new item's first masks. An entry's last item brings the job for them all."""
        box, point = (item.hint.box, item.hint.point) if item.hint else (None, None)
        item.awaiting = "find"
        item.job_number += 1
        if item.imported:
            return Change(annotations="entry" if is_last else None)
        method = self.options.chosen_method
        return Change(MaskRequest(method=method, box=box, point=point, primary=item.hint is None))

    def retry(self, item: Item) -> Change | None:
        if item.status == "pending":
            return None
        if item.versions or item.imported == "fault":
            raise Conflict(
                "Only an item on which the computer failed can be retried. Send it to a person.",
                code="not_retriable",
            )
        item.revision += 1
        item.error = None
        change = self.begin(item)
        return Change(annotations="own") if item.imported else change

    def rating(
        self, item: Item, job_number: int, ranking: Ranking, finding: Finding
    ) -> Change | None:
        """An annotation's first ranking, once it has been held against the image's others."""
        if job_number != item.job_number or item.awaiting != "find":
            return None
        if not extent(ranking.best.mask)[2]:  # an empty mask would remove the user's annotation
            return self.failure(item, job_number, "The computer found no object there.")
        item.first_problem = finding.problem or None
        best = ranking.best.model_copy(
            update=finding.model_dump(include={"quality", "low", "high"})
        )
        ranked = [best, *ranking.ranked[1:]]
        return self.ranking(item, job_number, ranking.model_copy(update={"ranked": ranked}))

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
            ranking = ranking.on_unfamiliar_image(item.unfamiliarity)
            self._conclude(item, task, self._versions.refined(item, task, box, ranking))
        elif doubted := self._versions.rescored(item, ranking.best.quality):
            self._stand(item, amend(doubted, opposed_by=self._drawn_before(item, task)))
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
        task.price_ms = answer.price_ms(task.price_ms, self.options.prices.ms("pick"))
        if item.accepted and task.purpose != "gold":  # it could not be taken out of their hands
            task.set_aside = True
        elif task.purpose == "audit":
            self._audited(item, task, answer)
        elif answer.worker in task.excluded:  # a platform gave it to someone who had seen the image
            task.set_aside = True
        elif task.purpose == "gold":
            task.checks = [planted.mark(item, task, answer, self.masks)]
        elif task.opinion:
            task.vote = cast_vote(item, task, answer, self.masks)
            count_votes(item, task)
            self._judged(item, task)
        else:
            compare_repeats(item, task, self.masks)
            if not answer.is_refusal:
                refute_claims(item, task)
            return self._settle(item, item.tasks[task.first_task])
        return Change()

    def accept(self, item: Item, *, as_gold: bool = False, in_hand: bool = False) -> Change:
        """The operator approves the standing mask. Nothing is spent on it unless it is gold."""
        if not item.result:
            raise Conflict("This item has no mask to accept.")
        item.accepted, item.requested, item.awaiting = True, None, None
        item.offered_as_gold = as_gold and extent(self.masks.get(item.result.mask))[2] > 0
        return self.withdraw(item, in_hand=in_hand)

    def unaccept(self, item: Item, *, in_hand: bool = False) -> Change | None:
        if not item.accepted:
            return None
        item.accepted = item.offered_as_gold = False
        return self.withdraw(item, in_hand=in_hand)

    def put_back(self, item: Item, version: int, *, in_hand: bool = False) -> Change:
        """The operator prefers an earlier mask, such as one that was set aside or outvoted."""
        if not 0 <= version < len(item.versions):
            raise Conflict(f"This image has had {len(item.versions)} masks.", code="no_version")
        item.stand(amend(item.versions[version], doubtful=False))
        return self.accept(item, in_hand=in_hand)

    def send_to_person(
        self, item: Item, kind: TaskKind = "draw", *, in_hand: bool = False
    ) -> Change:
        """The operator wants a person on this image, in place of any task that nobody holds."""
        if kind not in self.options.kinds:
            raise InvalidInput(f"This batch buys only these: {', '.join(self.options.kinds)}.")
        if not item.result:
            self._start_blank(item, kind)
        item.accepted, item.offered_as_gold, item.sent_back = False, False, True
        task = item.open_task
        is_asked = task is not None and (task.kind, task.purpose) == (kind, "work")
        if task and (in_hand or (is_asked and task.requested)):
            item.revision += 1
            item.requested = None if is_asked else kind
            return Change()
        item.requested = kind
        return self.withdraw(item)

    def withdraw(self, item: Item, *, in_hand: bool = False) -> Change:
        """Take back the open task, if there is one and it need not stay with its worker."""
        item.revision += 1
        if task := None if in_hand else item.open_task:
            task.withdrawn = True
        return Change(withdrawn=task)

    def follow(self, item: Item, directive: Directive) -> Change | None:
        if directive.revision != item.revision or not item.current:
            return None
        if directive.action in ("withdraw", "give_up"):
            if directive.action == "give_up":
                item.unstaffed, item.unstaffed_at = True, directive.arrivals
            return self.withdraw(item)
        item.revision += 1
        if directive.action == "refine":
            return self._refine_own(item)
        if directive.action == "reconsider":
            return self._reconsider(item, directive.workers)
        task = new_task(item, directive, self._versions)
        item.tasks.append(task)
        if task.requested:
            item.requested = None
        return Change(opened=task)

    def _start_blank(self, item: Item, kind: TaskKind) -> None:
        if not item.image:
            raise Conflict("This item's image has no file, so nobody can work on it.")
        if kind == "pick" or not (item.versions or item.error):
            raise Conflict("This item has no mask yet.")
        item.error = None
        if not item.versions:
            item.stand(self._versions.blank(item))

    def _found(self, item: Item, ranking: Ranking) -> Change:
        if item.gold:
            item.stand(self._versions.known(item.gold))
            return self.accept(item, as_gold=True)
        item.unfamiliarity = ranking.unfamiliarity
        if item.imported == "mask":
            item.stand(self._versions.given(ranking, has_problem=bool(item.first_problem)))
            return Change()
        item.stand(self._versions.automatic(ranking, rough=self.options.strategy != "adaptive"))
        return self._refine_own(item) if self.options.strategy == "fine" else Change()

    def _settle(self, item: Item, task: Task) -> Change:
        """Bring the mask up to date with the answers to what `task` was the first to ask."""
        agreed, before = self._consensus(item, task), item.versions[task.about]
        if agreed.no_object:
            claim = self._versions.empty(item, task)
            self._conclude(item, task, claim, self._drawn_before(item, task) * claim.doubtful)
        elif agreed.unchanged:
            passed = self._versions.approved(before, before.mask, agreed.worker)
            # The operator would not have sent back a mask that needed nothing.
            self._conclude(item, task, amend(passed, doubtful=task.requested))
        elif task.kind == "pick" and agreed.choice is None:
            is_claim = before.origin == "no-object"
            self._conclude(
                item, task, self._versions.refused(item.before(before) if is_claim else before)
            )
        elif agreed.choice is not None:
            key = task.candidates[agreed.choice]
            self._conclude(item, task, self._versions.approved(before, key, task.worker))
        elif task.kind == "draw" and agreed.mask:
            return self._drawn(item, task, agreed.mask)
        else:
            item.awaiting, item.settling = "answer", task.number
            return self._refine(item, agreed.mask, agreed.box)
        return Change()

    def _drawn(self, item: Item, task: Task, key: str) -> Change:
        """A drawing stands at once. If it is a surprise, the predictor has a look at it."""
        before, answers = item.versions[task.about], item.answers_to(task.number)
        rivals = self._rival_drawings(item, task, key)
        if len(answers) == 1 and self._versions.is_touch(key, before):
            touched = self._versions.touched(before, key, answers[0].worker)
            self._conclude(item, task, amend(touched, doubtful=task.requested))
            return Change()
        origin = "consensus" if len(answers) - len(rivals) > 1 else "person"
        drawing = self._versions.drawn(key, origin=origin)
        shown = [drawing, *map(self._versions.drawn, rivals.values()), before][:MOST_CHOICES]
        drawing = amend(drawing, candidates=[rating(each) for each in shown])
        self._conclude(item, task, drawing, list(rivals))
        if (
            rivals
            or not self.options.chosen_control.second_opinions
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

    def _rival_drawings(self, item: Item, task: Task, key: str) -> dict[int, str]:
        """Those that show another object than `key`, by task, unless they are outvoted."""
        counting = item.counting(task.number)
        drawn = {t.number: t.answer.mask for t in counting if t.answer and t.answer.mask}
        rivals = {
            n: mask for n, mask in drawn.items() if self._versions.agreement(key, mask) < ALIKE
        }
        return rivals if 2 * len(rivals) >= len(drawn) else {}

    def _drawn_before(self, item: Item, task: Task) -> list[int]:
        """The tasks in which someone else drew the mask that `task` was asked about."""
        before = item.versions[task.about]
        if before.origin not in BY_HAND or not self.options.chosen_control.second_opinions:
            return []
        authors = set(before.workers) - {each.worker for each in item.counting(task.number)}
        drawings = (each for each in item.tasks if each.kind == "draw" and each.counts)
        return list(
            {each.worker: each.number for each in drawings if each.worker in authors}.values()
        )

    def _stand(self, item: Item, version: MaskVersion) -> None:
        item.stand(version)
        if version.opposed_by:
            item.stand(judged(item, len(item.versions) - 1, self._versions))

    def _judged(self, item: Item, opinion: Task) -> None:
        version = item.versions[opinion.about]
        result = judged(item, opinion.about, self._versions)
        if version.evidence == "approved" and result.evidence == "refused":
            first = item.tasks[version.first_task or 0]  # the predictor has been thought right
            first.observations = self._versions.observations(item.before(version), result, first)
        item.stand(result)

    def _conclude(
        self, item: Item, task: Task, version: MaskVersion, opposed_by: Sequence[int] = ()
    ) -> None:
        before, counting = item.versions[task.about], item.counting(task.number)
        authors = [each.worker for each in counting if each.number not in opposed_by]
        change = 1 - self._versions.agreement(before.mask, version.mask)
        version = amend(
            version,
            first_task=task.number,
            answers=[each.number for each in counting],
            opposed_by=list(opposed_by),
            judged=None,
            workers=sorted({*version.workers, *authors} - {""}),
            at_stake=max(min(change, MOST_AT_STAKE), version.at_stake),
        )
        backers = [check.worker for each in counting for check in each.checks if check.passed]
        if len(backers) > 1 and version.evidence != "refused" and not version.doubtful:
            version = amend(version, confirmed_by=backers[1:])
        if not task.observations:
            task.observations = self._versions.observations(before, version, task)
        self._stand(item, version)

    def _audited(self, item: Item, task: Task, answer: Answer) -> None:
        """Measure the mask, and keep the auditor's drawing where it is likely the better one."""
        before = item.versions[task.about]
        drawing = (
            self._versions.drawn(answer.mask) if answer.mask else self._versions.empty(item, task)
        )
        agreement = self._versions.agreement(before.mask, drawing.mask)
        is_expert = bool(task.only) or (self.options.workforce_quality or 0) >= CAREFUL_DRAWING
        task.observations = [
            Observation(answer.worker, before.evidence, before.quality, agreement, not is_expert)
        ]
        is_sound_import = before.origin == GIVEN and agreement >= ACCEPTABLE
        if is_sound_import or (not is_expert and agreement >= SAME_OBJECT):
            item.audited_quality = agreement
            return
        rivals = [rating(drawing), rating(before)] if answer.mask else drawing.candidates
        self._conclude(item, task, amend(drawing, candidates=rivals, doubtful=not is_expert))
        if is_expert:
            item.audited_quality = max(drawing.quality, CAREFUL_DRAWING)

    def _reconsider(self, item: Item, barred: tuple[str, ...]) -> Change:
        """Set aside barred workers' answers that nobody else has backed, and put back the rest."""
        item.barred, changed = sorted(barred), []
        for task in item.tasks:
            is_aside = task.worker in barred and not _is_backed(item, task)
            if task.answer and task.worker not in task.excluded and task.set_aside != is_aside:
                task.set_aside = is_aside
                changed.append(task)
        made = [v.first_task for v in item.versions if v.first_task is not None]
        latest = max((first for first in made if item.counting(first)), default=-1)
        changed = [task for task in changed if task.purpose != "gold"]
        if all(task.number < latest for task in changed):
            return Change()
        if requested := [task for task in changed if task.requested]:
            kind = requested[-1].kind
            if item.requested in (None, kind):  # or else the operator has asked for more since
                item.requested = kind if requested[-1].set_aside else None

        counting = [task.number for task in item.counting(latest)]
        for number, version in reversed(list(enumerate(item.versions))):
            if version.judged is None and version.answers == counting:
                judged_at = [
                    n
                    for n in range(number + 1)
                    if item.versions[n].answers == counting
                    and (item.opinions_on(n) or (n == number and version.opposed_by))
                ]
                result = judged(item, judged_at[-1], self._versions) if judged_at else version
                item.stand(self._versions.beside(result, item.versions[-1]))
                return Change()
        return self._settle(item, item.tasks[latest])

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


def _is_backed(item: Item, task: Task) -> bool:
    made = [
        number for number, version in enumerate(item.versions) if task.number in version.answers
    ]
    opinions = (each for each in item.tasks if each.opinion and each.about in made)
    return any(each.vote == "for" and each.worker not in item.barred for each in opinions)
