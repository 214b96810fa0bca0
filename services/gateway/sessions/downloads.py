"""What a session gives to download: its mask, a cut-out, its objects and its trial log."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from apiflask import APIBlueprint, FileSchema
from flask import Response
from pydantic import BaseModel

from ...common.errors import Conflict, NotFound
from ...common.formats.datasets.model import Dataset, Image
from ...common.formats.exports import FORMATS
from ...common.formats.mask_files import to_png
from ...common.jobs.table import Job
from ...common.messages.payloads import CutOut
from ...common.messages.windows import WindowRequest
from ...common.storage.blobs import name_of
from ...lexicon.dialogue.exports import items_of
from ...lexicon.model.log import NextObject
from ...lexicon.model.moves import Accept, Turn
from ...lexicon.store.sessions import History, session_key, session_owner
from ...lexicon.trials.files import LogFormat, rows_of, write_log
from ...lexicon.trials.rows import Start, trials_of
from ..access.guard import allow
from ..attachments import attachment, file_reply
from ..context import backend
from ..waiting import made_by
from .play import PLAYERS, opened, records

blueprint = APIBlueprint("session_downloads", __name__)

_LOG_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}


class LogQuery(BaseModel):
    format: LogFormat = "json"


class ObjectsQuery(BaseModel):
    format: Literal["coco", "coco-polygons", "labels", "png", "csv", "counts"] = "coco"


class _Searched(BaseModel):
    """Stored candidates, less their masks."""

    request: WindowRequest


@blueprint.get("/v1/sessions/<session_id>/mask.png")
@allow(*PLAYERS)
@blueprint.output(FileSchema(), content_type="image/png")
def download_mask(session_id: str) -> Response:
    """Download the finished mask as a 0/255 PNG of the image's size"""
    return attachment(to_png(opened(session_id).result.render()), "mask.png", "image/png")


@blueprint.get("/v1/sessions/<session_id>/cut-out.png")
@allow(*PLAYERS)
@blueprint.output(FileSchema(), content_type="image/png")
def download_cut_out(session_id: str) -> Response:
    """Download the object on a transparent background, cropped to its box"""
    record = opened(session_id)
    mask, owner = record.result, session_owner(session_id)
    key = f"{owner}/cut-out-{name_of(mask.model_dump_json().encode())}"
    step = CutOut(session=session_id, image=record.setup.image, mask=mask, key=key)
    job = Job(key.replace("/", ":"), step, owner, session_key(session_id))
    return attachment(made_by(job, partial(_stored, key), "no_cut_out"), "cut-out.png", "image/png")


@blueprint.get("/v1/sessions/<session_id>/export")
@allow(*PLAYERS)
@blueprint.input(ObjectsQuery, location="query", arg_name="query")
@blueprint.doc(responses=file_reply(writer.media_type for writer in FORMATS.values()))
def export_session(session_id: str, query: ObjectsQuery) -> Response:
    """Download the objects that have been selected, as a data set of one image"""
    record, writer = opened(session_id), FORMATS[query.format]
    if record.setup.task:
        raise Conflict("A task's mask is exported with its batch.", code="no_result")
    # While a move is being thought about, the screen may not yet show what it kept.
    if record.state == "thinking":
        raise Conflict("The session is working on its last move. Try again shortly.")
    items = items_of([*record.screen.objects, NextObject(mask=record.selected)])
    image = backend().images.get(record.setup.image)
    dataset = Dataset([Image(image.name, image.shape, items, id=image.id)], record.setup.categories)
    return attachment(b"".join(writer.write(dataset)), writer.file_name, writer.media_type)


@blueprint.get("/v1/sessions/<session_id>/log")
@allow(*PLAYERS)
@blueprint.input(LogQuery, location="query", arg_name="query")
@blueprint.doc(responses=file_reply(_LOG_TYPES.values()))
def download_log(session_id: str, query: LogQuery) -> Response:
    """Download the trial log, which has a row for each move"""
    history = records().history(opened(session_id).id)
    record, blobs = history.record, backend().blobs
    searches = [_Searched.model_validate_json(blobs.get(key)) for key in history.candidate_keys]
    start = Start(
        shape=record.setup.shape,
        options=record.setup.options,
        suggestions=history.suggestions,
        searches=[searched.request for searched in searches],
    )
    rows = rows_of(trials_of(start, list(_with_tools(history)), record.selected))
    return attachment(
        write_log(rows, query.format), f"log.{query.format}", _LOG_TYPES[query.format]
    )


def _with_tools(history: History) -> Iterator[Turn]:
    """The turns, each with the tool that changed its mask."""
    for number, turn in enumerate(history.turns, start=1):
        refinement = history.refinements.get(number)
        named = turn.move.tool if isinstance(turn.move, Accept) else None
        tool = (named or history.record.setup.tool) if refinement and refinement.mask else None
        yield turn.model_copy(update={"tool": tool})


def _stored(key: str) -> bytes | None:
    try:
        return backend().blobs.get(key)
    except NotFound:
        return None
