"""Image routes. An upload is checked by its header alone; a worker decodes it."""

import os
from functools import partial

from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response
from pydantic import BaseModel, Field

from ...common.errors import InvalidInput
from ...common.imaging.loading import parse_plane, read_shape
from ...common.jobs.table import Job
from ...common.messages.payloads import Display
from ...common.storage.image_records import ImageRecord
from ..access.guard import Role, allow
from ..context import backend
from ..idempotency import idempotent, request_id
from ..intake.room import hold_for_body
from ..waiting import made_by
from .crops import crop_of
from .urls import Size, check_link, image_url

blueprint = APIBlueprint("images", __name__, url_prefix="/v1/images")

MAX_NAME_LENGTH = 1024


class Upload(BaseModel):
    file: UploadFile
    name: str | None = Field(None, max_length=MAX_NAME_LENGTH, description="Default: the file's")
    plane: str | None = Field(None, max_length=32, description="For a file with several planes")


class Image(BaseModel):
    id: str
    name: str
    width: int
    height: int
    digest: str = Field(description="The first 32 hex digits of its file's SHA-256")
    url: str


class ListedImage(Image):
    in_use: bool


class ImageQuery(BaseModel):
    cursor: str = Field("", max_length=64)
    limit: int = Field(100, ge=1, le=500)


class ImagePage(BaseModel):
    images: list[ListedImage]
    next: str | None


class Signature(BaseModel):
    expires: int
    signature: str


class CropQuery(Signature):
    view: str = Field(pattern=r"^[0-9]{1,5}(,[0-9]{1,5}){3}$", description="x,y,width,height")


def _describe(record: ImageRecord) -> Image:
    return Image(**record.model_dump(), digest=record.digest, url=image_url(record.id))


@blueprint.post("")
@allow(Role.SESSION)
@idempotent
@blueprint.input(Upload, location="form_and_files", arg_name="upload")
@blueprint.output(Image, status_code=201)
def upload_image(upload: Upload) -> Image:
    """Upload an image"""
    name = upload.name or upload.file.filename or "image"
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(f"The file's name is longer than {MAX_NAME_LENGTH} characters.")
    hold_for_body(2 * upload.file.seek(0, os.SEEK_END))  # some decoders and stores copy it
    upload.file.seek(0)
    data, plane = upload.file.read(), upload.plane or None
    shape = read_shape(data, plane=parse_plane(plane))
    return _describe(backend().images.add(request_id(), name, data, shape, plane))


@blueprint.get("")
@allow()
@blueprint.input(ImageQuery, location="query", arg_name="query")
@blueprint.output(ImagePage)
def list_images(query: ImageQuery) -> ImagePage:
    """List images, and whether a batch or session uses each"""
    page = backend().images.page(query.cursor, query.limit)
    images = [ListedImage(**dict(_describe(record)), in_use=held) for record, held in page]
    return ImagePage(images=images, next=images[-1].id if images else None)


@blueprint.get("/<image_id>")
@allow()
@blueprint.output(Image)
def get_image(image_id: str) -> Image:
    """Describe an image, with a fresh link to it"""
    return _describe(backend().images.get(image_id))


@blueprint.delete("/<image_id>")
@allow()
@blueprint.output({}, status_code=204)
def delete_image(image_id: str) -> str:
    """Delete an image that no batch or session uses"""
    backend().images.delete(image_id)
    return ""


@blueprint.get("/<image_id>/display")
@allow(Role.PUBLIC)
@blueprint.input(Signature, location="query", arg_name="link")
@blueprint.output(FileSchema(), content_type="image/*")
def display_copy(image_id: str, link: Signature) -> Response:
    """Fetch the upright picture, at most 4096 pixels a side, by a signed link"""
    return _send(_copy(image_id, "display", link))


@blueprint.get("/<image_id>/thumbnail")
@allow(Role.PUBLIC)
@blueprint.input(Signature, location="query", arg_name="link")
@blueprint.output(FileSchema(), content_type="image/*")
def thumbnail(image_id: str, link: Signature) -> Response:
    """Fetch a thumbnail by a signed link"""
    return _send(_copy(image_id, "thumbnail", link))


@blueprint.get("/<image_id>/crop")
@allow(Role.PUBLIC)
@blueprint.input(CropQuery, location="query", arg_name="link")
@blueprint.output(FileSchema(), content_type="image/*")
def crop(image_id: str, link: CropQuery) -> Response:
    """Fetch a part of the picture, at most 384 pixels a side, by a signed link"""
    x, y, width, height = map(int, link.view.split(","))
    display = _copy(image_id, "display", link)
    return _send(crop_of(display, backend().images.get(image_id).shape, (x, y, width, height)))


def _copy(image_id: str, size: Size, link: Signature) -> bytes:
    check_link(image_id, link.expires, link.signature)
    job = Job(f"display:{image_id}", Display(image=image_id), lag_seconds=-60)
    return made_by(job, partial(_stored_copy, image_id, size))


def _send(data: bytes) -> Response:
    reply = Response(data, mimetype="image/png" if data.startswith(b"\x89PNG") else "image/jpeg")
    reply.headers["Cache-Control"] = "private, max-age=3600, immutable"
    reply.headers["Access-Control-Allow-Origin"] = "*"  # Label Studio draws it on a canvas
    return reply


def _stored_copy(image_id: str, size: Size) -> bytes | None:
    record = backend().images.get(image_id)
    key = record.display if size == "display" else record.thumbnail
    if not key and record.error:
        raise InvalidInput(record.error)
    return backend().blobs.get(key) if key else None
