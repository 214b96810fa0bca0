"""Turns a stored session into replies."""

from functools import lru_cache

from pydantic import TypeAdapter

from ...common.masks import rle
from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch
from ...common.storage.image_records import ImageRecord
from ...lexicon.dialogue.sessions import SessionRecord
from ...lexicon.model.hints import marked_box
from ...lexicon.model.questions import Geometry, MaskArea
from ..images.urls import image_url
from .schemas import (
    Session,
    SessionEstimate,
    SessionImage,
    SessionObject,
    SessionQuestion,
    SessionSummary,
    SessionTask,
)

_GEOMETRY: TypeAdapter[Geometry] = TypeAdapter(Geometry)


def describe(record: SessionRecord) -> Session:
    setup, screen = record.setup, record.screen
    image, (height, width) = _pictured(record)
    return Session(
        id=record.id,
        state=record.state,
        turn=record.turn,
        question=_question(record),
        estimate=_estimate(record),
        outcome=record.outcome,
        image=SessionImage(id=image, url=image_url(image), width=width, height=height),
        lexicon=setup.options.lexicon,
        marked=_marked(record),
        answers=screen.answers,
        last_answer=screen.last_answer,
        progress=screen.progress,
        error_rates=screen.error_rates,
        can_undo=screen.can_undo and not record.is_final,
        notices=screen.notices,
        task=_task(record),
        objects=[
            SessionObject(
                category=kept.category, mask=_encoded(MaskArea(mask=kept.mask), setup.shape)
            )
            for kept in screen.objects
            if kept.mask
        ],
        categories=setup.categories,
    )


def summarise(record: SessionRecord, image: ImageRecord) -> SessionSummary:
    return SessionSummary(
        id=record.id,
        state=record.state,
        outcome=record.outcome,
        image=image.id,
        name=image.name,
        thumbnail_url=image_url(image.id, "thumbnail"),
        worker=record.setup.task.worker if record.setup.task else None,
        lexicon=record.setup.options.lexicon,
        answers=record.screen.answers,
        created_at=record.created_at,
    )


def _pictured(record: SessionRecord) -> tuple[str, Shape]:
    """A check goes from one image to another."""
    question = record.screen.question
    if question and question.image and isinstance(question.geometry, MaskArea):
        return question.image, question.geometry.mask.image_shape
    return record.setup.image, record.setup.shape


def _question(record: SessionRecord) -> SessionQuestion | None:
    question, cue, (_, shape) = record.screen.question, record.screen.cue, _pictured(record)
    if record.state != "asking" or question is None:
        return None
    if cue:
        return SessionQuestion(
            number=question.number,
            kind="practice",
            text=cue.text,
            region=rle.encode(MaskPatch.empty(shape)),
            view=(0, 0, shape[1], shape[0]),
            practice=cue,
        )
    # A large image's ellipse is kept at a smaller size, and an offer must show what yes selects.
    estimate = record.screen.estimate
    area = (
        MaskArea(mask=estimate.mask)
        if question.is_offer and estimate and question.letters
        else question.geometry
    )
    return SessionQuestion(
        number=question.number,
        kind=question.kind,
        text=question.text,
        region=_encoded(area, shape),
        view=question.view,
        letters=question.letters,
        alphabet=question.alphabet,
    )


def _estimate(record: SessionRecord) -> SessionEstimate | None:
    if (estimate := record.screen.estimate) is None:
        return None
    mask = _encoded(MaskArea(mask=estimate.mask), record.setup.shape)
    return SessionEstimate(mask=mask, confidence=estimate.confidence, letters=estimate.letters)


def _marked(record: SessionRecord) -> Box | None:
    hint, task = record.setup.options.hint, record.setup.task
    return task.hint if task else None if record.screen.objects else marked_box(hint)


def _task(record: SessionRecord) -> SessionTask | None:
    if (task := record.setup.task) is None:
        return None
    shown = task.model_dump(include={"id", "kind", "instruction", "category"})
    return SessionTask(marked=task.hint, status=record.task_status, **shown)


def _encoded(geometry: Geometry, shape: Shape) -> rle.Rle:
    return _encode_once(geometry.model_dump_json(), shape)


# Each of a session's watchers is sent the same masks, and large ones take a while to draw.
@lru_cache(maxsize=128)
def _encode_once(stored: str, shape: Shape) -> rle.Rle:
    geometry = _GEOMETRY.validate_json(stored)
    return rle.encode(geometry.mask if isinstance(geometry, MaskArea) else geometry.render(shape))
