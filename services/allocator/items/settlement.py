"""Which mask stands once people have answered, or their answers have been set aside."""

from collections.abc import Sequence

from ...common.choices import ACCEPTABLE, MOST_CHOICES
from ...common.masks.geometry import Box
from ...common.messages.segmentation import MaskRequest
from ..model.expectations import MOST_AT_STAKE
from ..model.items import GIVEN, NO_OBJECT, Answer, Item, MaskVersion, Observation, Task
from ..model.options import CAREFUL_DRAWING
from ..quality_control.checks import ALIKE, SAME_OBJECT
from ..quality_control.consensus import consensus
from .change import Change
from .opinions import judged
from .versions import BY_HAND, JUDGEMENTS, Versions, amend, beyond, rating

_OTHER_OBJECT = 0.5


class Settlement:
    def __init__(self, versions: Versions) -> None:
        self.options, self.masks, self._versions = versions.options, versions.masks, versions

    def settle(self, item: Item, task: Task) -> Change:
        """Bring the mask up to date with the answers to what `task` was the first to ask."""
        agreed, before = self.agreed(item, task), item.versions[task.about]
        if agreed.no_object:
            claim = self._versions.empty(item, task)
            self.conclude(item, task, claim, self.drawn_before(item, task) * claim.doubtful)
        elif agreed.unchanged:
            passed = self._approved(before, before.mask, task, agreed.worker)
            # The operator would not have sent back a mask that needed nothing.
            self.conclude(item, task, amend(passed, doubtful=task.requested))
        elif task.kind in JUDGEMENTS and agreed.choice is None:
            is_claim = before.origin == NO_OBJECT
            self.conclude(
                item, task, self._versions.refused(item.before(before) if is_claim else before)
            )
        elif agreed.choice is not None:
            key = task.candidates[agreed.choice]
            self.conclude(item, task, self._approved(before, key, task, task.worker))
        elif task.kind == "click" and agreed.mask:
            self.conclude(item, task, self._clicked(item, task, agreed))
        elif task.kind == "draw" and agreed.mask:
            return self._drawn(item, task, agreed.mask)
        else:
            item.awaiting, item.settling = "answer", task.number
            return self.refine(item, agreed.mask, agreed.box)
        return Change()

    def _approved(self, before: MaskVersion, key: str, task: Task, worker: str) -> MaskVersion:
        version = self._versions.approved(before, key, worker)
        if task.kind in ("check", "click") and version.source == "pick" != before.source:
            version = amend(version, source="check")
        # Someone who could have clicked saw no need to, or has now twice seen no need to draw.
        is_repeat = (
            task.kind == "draw" and worker in before.workers and before.evidence == "approved"
        )
        if task.kind == "click" or is_repeat:
            version = amend(version, prospects=beyond(task.kind, version.prospects))
        return version

    def _clicked(self, item: Item, task: Task, agreed: Answer) -> MaskVersion:
        """Clicks that leave little of a likely object are a surprise."""
        assert agreed.mask
        before, clicked = (
            item.versions[task.about],
            self._versions.clicked(agreed.mask, agreed.clicks),
        )
        is_surprise = (
            item.real * before.quality >= ACCEPTABLE
            and self._versions.agreement(before.mask, clicked.mask) < ALIKE
        )
        return amend(clicked, candidates=[rating(clicked), rating(before)], doubtful=is_surprise)

    def _drawn(self, item: Item, task: Task, key: str) -> Change:
        """A drawing stands at once. If it is a surprise, the predictor has a look at it."""
        before, answers = item.versions[task.about], item.answers_to(task.number)
        rivals = self._rival_drawings(item, task, key)
        if len(answers) == 1 and self._versions.is_touch(key, before):
            touched = self._versions.touched(before, key, answers[0].worker)
            self.conclude(item, task, amend(touched, doubtful=task.requested))
            return Change()
        origin = "consensus" if len(answers) - len(rivals) > 1 else "person"
        drawing = self._versions.drawn(key, origin=origin)
        shown = [drawing, *map(self._versions.drawn, rivals.values()), before][:MOST_CHOICES]
        drawing = amend(drawing, candidates=[rating(each) for each in shown])
        self.conclude(item, task, drawing, list(rivals))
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

    def drawn_before(self, item: Item, task: Task) -> list[int]:
        """The tasks in which someone else drew the mask that `task` was asked about."""
        before = item.versions[task.about]
        if before.origin not in BY_HAND or not self.options.chosen_control.second_opinions:
            return []
        authors = set(before.workers) - {each.worker for each in item.counting(task.number)}
        drawings = (each for each in item.tasks if each.kind == "draw" and each.counts)
        return list(
            {each.worker: each.number for each in drawings if each.worker in authors}.values()
        )

    def stand(self, item: Item, version: MaskVersion) -> None:
        item.stand(version)
        if version.opposed_by:
            item.stand(judged(item, len(item.versions) - 1, self._versions))

    def count_opinion(self, item: Item, opinion: Task) -> None:
        version = item.versions[opinion.about]
        result = judged(item, opinion.about, self._versions)
        if version.evidence == "approved" and result.evidence == "refused":
            first = item.tasks[version.first_task or 0]  # the predictor has been thought right
            first.observations = self._versions.observations(item.before(version), result, first)
        item.stand(result)

    def conclude(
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
        # Other tasks go to a finder's worst masks, which say little of the rest.
        is_telling = not self.options.learns or task.spot_check
        if not task.observations and is_telling and (item.survey is None or change < _OTHER_OBJECT):
            task.observations = self._versions.observations(before, version, task)
        self.stand(item, version)

    def take_audit(self, item: Item, task: Task, answer: Answer) -> None:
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
        self.conclude(item, task, amend(drawing, candidates=rivals, doubtful=not is_expert))
        if is_expert:
            item.audited_quality = max(drawing.quality, CAREFUL_DRAWING)

    def reconsider(self, item: Item, barred: tuple[str, ...]) -> Change:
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
        return self.settle(item, item.tasks[latest])

    def agreed(self, item: Item, task: Task) -> Answer:
        return consensus(item.answers_to(task.number), item.versions[task.about].mask, self.masks)

    def refine(self, item: Item, mask: str | None, box: Box | None) -> Change:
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
