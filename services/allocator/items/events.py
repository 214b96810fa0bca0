"""What happens to one item. Each event edits it in place and says what the world must do next.

An event that comes twice, or too late, returns None and leaves the item as it was.
"""

from ...common.choices import ITEM_KINDS, TaskKind
from ...common.errors import Conflict, InvalidInput
from ...common.masks.patch import extent
from ...common.messages.findings import Finding
from ...common.messages.segmentation import MaskRequest, Ranking
from ..model.items import Answer, Item, MaskStore
from ..model.options import CAREFUL_DRAWING, BatchOptions
from ..model.plan import Directive
from ..quality_control import planted
from ..quality_control.checks import (
    cast_vote,
    compare_repeats,
    count_votes,
    refute_claims,
)
from .change import Change
from .new_tasks import new_task
from .settlement import Settlement
from .versions import JUDGEMENTS, Versions, amend


class Events:
    def __init__(self, options: BatchOptions, masks: MaskStore) -> None:
        self.options = options
        self.masks = masks
        self._versions = Versions(options, masks)
        self._settlement = Settlement(self._versions)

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
        if stage == "search":
            return self._found_again(item, ranking)
        if stage == "refine":
            item.stand(self._versions.polished(item.versions[-1], ranking))
            return Change()
        task = item.tasks[item.settling]
        if stage == "answer":
            box = self._settlement.agreed(item, task).box
            ranking = ranking.on_unfamiliar_image(item.unfamiliarity)
            self._settlement.conclude(item, task, self._versions.refined(item, task, box, ranking))
        elif doubted := self._versions.rescored(item, ranking.best.quality):
            self._settlement.stand(
                item, amend(doubted, opposed_by=self._settlement.drawn_before(item, task))
            )
        return Change()

    def failure(self, item: Item, job_number: int, cause: str) -> Change | None:
        """A request kept failing. An item that has a mask keeps it, and paid work is not redone."""
        if job_number != item.job_number or not item.awaiting:
            return None
        item.revision += 1
        stage, item.awaiting, item.error = item.awaiting, None, cause
        if stage == "search":  # the mask that it has is as good as it was
            item.error = None
        elif item.current and stage != "score":
            prospects = item.current.prospects.copy()
            if stage == "answer":
                task = item.tasks[item.settling]
                if outline := self._settlement.agreed(item, task).mask:
                    self._settlement.conclude(item, task, self._versions.drawn(outline, "outline"))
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
            self._settlement.take_audit(item, task, answer)
        elif answer.worker in task.excluded:  # a platform gave it to someone who had seen the image
            task.set_aside = True
        elif task.purpose == "gold":
            task.checks = [planted.mark(item, task, answer, self.masks)]
        elif task.opinion:
            task.vote = cast_vote(item, task, answer, self.masks)
            count_votes(item, task)
            self._settlement.count_opinion(item, task)
        else:
            compare_repeats(item, task, self.masks)
            if not answer.is_refusal:
                refute_claims(item, task)
            return self._settlement.settle(item, item.tasks[task.first_task])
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

    def mend(self, item: Item, key: str | None, *, in_hand: bool = False) -> Change:
        """The operator gives the mask, or says that there is no object."""
        version = self._versions.drawn(key) if key else self._versions.removed(item, "draw")
        item.error = None
        item.stand(amend(version, evidence="particular", quality=CAREFUL_DRAWING))
        return self.accept(item, in_hand=in_hand)

    def send_to_person(
        self, item: Item, kind: TaskKind = "draw", *, in_hand: bool = False
    ) -> Change:
        """The operator wants a person on this image, in place of any task that nobody holds."""
        if kind not in (kinds := [each for each in self.options.kinds if each in ITEM_KINDS]):
            raise InvalidInput(f"For an item, this batch buys only these: {', '.join(kinds)}.")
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
        if directive.action == "search":
            item.awaiting, item.finder = "search", directive.finder
            item.job_number += 1
            return Change(MaskRequest())
        if directive.action == "reconsider":
            return self._settlement.reconsider(item, directive.workers)
        task = new_task(item, directive, self._versions)
        item.tasks.append(task)
        if task.requested:
            item.requested = None
        return Change(opened=task)

    def _start_blank(self, item: Item, kind: TaskKind) -> None:
        if not item.image:
            raise Conflict("This item's image has no file, so nobody can work on it.")
        if kind in JUDGEMENTS or not (item.versions or item.error):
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
        if self.options.objects == "one" and not item.imported:
            item.first_problem = ranking.problem or None
            item.finder = 0 if ranking.is_adaptable else None
        item.stand(self._versions.automatic(ranking, rough=self.options.strategy != "adaptive"))
        return self._refine_own(item) if self.options.strategy == "fine" else Change()

    def _found_again(self, item: Item, ranking: Ranking) -> Change:
        """The operator may have had a say meanwhile."""
        if item.is_untouched:
            item.first_problem = ranking.problem or None
            item.stand(self._versions.automatic(ranking, rough=False))
        return Change()

    def _refine_own(self, item: Item) -> Change:
        item.awaiting = "refine"
        return self._settlement.refine(item, item.versions[-1].mask, None)
