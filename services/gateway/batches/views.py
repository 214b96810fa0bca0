"""Turns a batch's stored items and images into replies."""

from collections import Counter
from typing import NamedTuple

from ...allocator.model.items import Answer, Item, MaskVersion, Task
from ...allocator.model.surveys import FindAnswer, FindTask, Survey
from ...allocator.store.batches import BatchRecords
from ...allocator.store.forms import (
    find_id,
    is_removed,
    item_id,
    task_id,
    traits_of,
)
from ...allocator.store.items import ItemRecords, StoredImage, version_of
from ...allocator.store.leases import TaskRecords
from ...common.formats.datasets.model import worst_status
from ...common.imaging.picture import fit_within
from ...common.masks import rle
from ...common.masks.geometry import surroundings
from ...common.masks.patch import MaskPatch, extent
from ...common.storage.image_records import ImageRecord
from ..context import backend
from ..images.urls import crop_url, image_url
from .item_schemas import (
    AnswerRecord,
    FindRecord,
    ItemReply,
    Member,
    MemberDetails,
    TaskRecord,
    VersionReply,
)


def records_of(batch_id: str) -> ItemRecords:
    return ItemRecords(backend(), BatchRecords(backend()).get(batch_id))


class Replies(NamedTuple):
    """With masks of one size."""

    records: ItemRecords
    mask_side: int = 0

    def mask(self, key: str) -> rle.Rle:
        return self._runs(self.records.masks.get(key))

    def _runs(self, patch: MaskPatch) -> rle.Rle:
        if not self.mask_side:
            return rle.encode(patch)
        shape = fit_within(patch.image_shape, self.mask_side)
        return rle.encode_crop(rle.Crop(*patch.render_part(shape)), shape)

    def item(self, item: Item) -> ItemReply:
        current, task, batch = item.result, item.open_task, self.records.batch
        assert item.status != "dropped"
        patch = self.records.masks.get(current.mask) if current else None
        boxes = [patch and extent(patch), item.hint and item.hint.box]
        view = surroundings([box for box in boxes if box], item.shape) if item.image else None
        return ItemReply(
            id=item_id(batch.id, item.index),
            image=item.image or None,
            category=item.category or batch.options.category,
            annotation=item.annotation,
            hint=item.hint,
            problem=item.problem,
            name=item.name,
            width=item.shape[1],
            height=item.shape[0],
            url=image_url(item.image) if item.image else None,
            thumbnail_url=image_url(item.image, "thumbnail") if item.image else None,
            status=item.status,
            error=item.error,
            source=current.source if current else "auto",
            origin=current.origin if current else None,
            worker=(", ".join(current.workers) or None) if current else None,
            quality=self.records.correction.stated(item) if current else None,
            quality_basis=item.quality_basis,
            mask=self._runs(patch) if patch else None,
            score=item.chance if batch.options.objects == "all" and current else None,
            removed=is_removed(item),
            view=view,
            crop_url=view and crop_url(item.image, view),
            version=len(item.versions),
            accepted=item.accepted,
            gold=item.offered_as_gold,
            review=item.review,
            confirmed_by=current.confirmed_by if current else [],
            doubted=bool(current and current.doubtful and not item.accepted),
            requested=bool(item.requested or (task and task.requested)),
            waiting=item.requested or (task.kind if task and task.purpose != "gold" else None),
        )

    def version(self, version: MaskVersion) -> VersionReply:
        stated = float(self.records.correction.apply(version.evidence, version.quality))
        shift = stated - version.quality
        return VersionReply(
            **version.model_dump(include={"source", "origin", "workers"}),
            quality=stated,
            low=min(max(version.low + shift, 0), stated),
            high=max(min(version.high + shift, 1), stated),
            mask=self.mask(version.mask),
        )

    def task(self, item: Item, task: Task) -> TaskRecord:
        name = task_id(batch_id := self.records.batch.id, item, task)
        counted = [self.answer(task.answer, set_aside=task.set_aside)] if task.answer else []
        kept = TaskRecords(backend()).late_answers(batch_id, item, task)
        late = [self.answer(answer, late=True) for answer in kept]
        return TaskRecord(
            id=name, kind=task.kind, purpose=task.purpose, state=task.state, answers=counted + late
        )

    def answer(
        self, answer: Answer, *, late: bool = False, set_aside: bool = False
    ) -> AnswerRecord:
        mask = self.mask(answer.mask) if answer.mask else None
        return AnswerRecord(
            **answer.model_dump(exclude={"mask"}), mask=mask, late=late, set_aside=set_aside
        )

    def member(self, image: StoredImage, record: ImageRecord) -> Member:
        survey, items, batch = image.survey, image.listed, self.records.batch
        present = Counter(i.category or batch.options.category for i in items if i.is_present)
        statuses = {item.status for item in items} | {survey.status if survey else "ok"}
        errors = [
            survey.error if survey else None,
            *(i.error for i in items if i.status == "failed"),
        ]
        member = Member(
            **record.model_dump(exclude={"error"}),
            digest=record.digest,
            split=image.entries[0].split,
            items=len(items),
            url=image_url(image.id),
            thumbnail_url=image_url(image.id, "thumbnail"),
            status=worst_status(statuses),
            error=next(filter(None, errors), None),
            objects=present.total(),
            by_category=dict(sorted(present.items())),
            version=version_of(items),
        )
        if survey:
            member.missed = self.records.missed(survey)
            member.unlike_examples = "unlike" in traits_of(survey)
            member.example, member.looked_over = survey.is_example, survey.is_looked_over
            workers = {task.worker for task in survey.tasks if task.is_finished}
            member.looked_over_by = sorted(workers - {""})
        return member

    def details(self, image: StoredImage) -> MemberDetails:
        survey = image.survey
        finds = [f for task in survey.tasks for f in self._finds(survey, task)] if survey else []
        return MemberDetails(
            **dict(self.member(image, backend().images.get(image.id))),
            rows=[self.item(item) for item in image.listed],
            finds=finds,
        )

    def _finds(self, survey: Survey, task: FindTask) -> list[FindRecord]:
        name = find_id(self.records.batch.id, survey.number, task)

        def record(answer: FindAnswer) -> FindRecord:
            return FindRecord(
                id=name,
                view=task.view,
                purpose=task.purpose,
                worker=answer.worker,
                by_operator=task.requested,
                late=answer is not task.answer,
                set_aside=task.set_aside and answer is task.answer,
                removed=len(answer.remove),
                relabelled=len(answer.relabel),
                added=len(answer.add),
                unfinished=answer.unfinished,
            )

        answers = [task.answer, *TaskRecords(backend()).late_finds(name)]
        return [record(answer) for answer in answers if answer]
