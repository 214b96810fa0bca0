"""The route that reads annotation files, for a client that has no readers, such as a browser."""

import errno
import os
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated, Any

from apiflask import APIBlueprint
from apiflask.fields import UploadFile
from pydantic import AfterValidator, BaseModel, Field
from pydantic_core import from_json

from ...common import limits
from ...common.errors import InvalidInput, TooLarge
from ...common.formats.datasets.reading import Imported
from ...common.formats.folders import IMAGE_SUFFIXES, Listing
from ...common.formats.imports import read_annotations
from ...common.formats.requests import bodies
from ...common.imaging.loading import parse_plane
from ...common.values import Choice
from ..access.guard import allow
from ..context import backend
from ..intake.request import pieces, weight_of
from ..intake.room import hold_for_body, hold_for_label_images
from ..intake.validation import validated
from .image_schemas import Id

blueprint = APIBlueprint("imports", __name__)

_WEIGHT_A_ROW = 2500  # each line of a YOLO file is an object
_WEIGHT_A_LABEL_BYTE = 40  # a label image's file is much smaller than its objects' runs
_WEIGHT_AN_IMAGE = 4000
_FAILURES_NAMED = 1000


def _inside(path: str) -> str:
    if "\0" in path or any(not part or part.startswith(".") for part in path.split("/")):
        raise ValueError("a path lies within the folder, and no part of it starts with a dot")
    return path


Place = Annotated[str, Field(max_length=1024), AfterValidator(_inside)]


class PackedFile(Choice):
    path: Place
    size: int = Field(ge=0)


class PlacedImage(Choice):
    path: Place
    id: Id


class Contents(Choice):
    """A folder as it lies on the user's disk."""

    files: list[PackedFile] = Field(max_length=2 * limits.MAX_REQUEST_IMAGES)
    images: list[PlacedImage] = Field(min_length=1, max_length=limits.MAX_REQUEST_IMAGES)
    annotations: Place | None = None  # the file or subfolder to read, if not all of it
    held_items: int | None = Field(None, ge=0)  # of the batch that they are to join


class Parcel(BaseModel):
    contents: UploadFile = Field(
        description="JSON: {files: [{path, size}], images: [{path, id}], annotations?, held_items?}"
    )
    files: UploadFile = Field(description="The bytes of the files, one after another")


class ImportReply(BaseModel):
    format: str
    images: int = Field(description="That the files list, and that were uploaded")
    objects: int = Field(description="That could be read")
    categories: list[str]
    failed: int
    failures: list[str] = Field(description=f"The first {_FAILURES_NAMED}, each with its cause")
    unlisted: list[str] = Field(description="The ids of the images of which the files say nothing")
    requests: list[dict[str, Any]] = Field(
        description="Bodies that create a batch and add to it, or only add"
    )


@blueprint.post("/v1/imports")
@allow()
@blueprint.input(Parcel, location="form_and_files", arg_name="parcel")
@blueprint.output(ImportReply)
def read_import(parcel: Parcel) -> ImportReply:
    """Read annotation files of any format, and pair them with uploaded images

    Nothing is stored.
    """
    contents, weight = _read_contents(parcel.contents.stream)
    with TemporaryDirectory() as scratch:
        # The readers look for lists of classes up to two folders above what they are given.
        root = Path(scratch, "-", "-", "-").resolve()
        root.mkdir(parents=True)
        try:
            _hold(weight + _unpack(parcel.files.stream, contents, root))
            return _read(contents, root)
        except InvalidInput as error:
            raise type(error)(_as_given(str(error), root), code=error.code) from None


def _hold(weight: int) -> None:
    if weight > limits.MAX_PARSED_BYTES:
        raise TooLarge(
            "These annotations are too many to read at once. Add them in parts, or with "
            "`maskwright submit`."
        )
    hold_for_body(weight)


def _read_contents(file: IO[bytes]) -> tuple[Contents, int]:
    weight = sum(map(weight_of, pieces(file)))
    _hold(weight)
    file.seek(0)
    try:
        document = from_json(file.read(), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"`contents` is not JSON: {error}.", code="not_json") from None
    contents: Contents = validated(Contents, document)
    return contents, weight + _WEIGHT_AN_IMAGE * len(contents.images)


def _is_picture(path: str) -> bool:
    return Path(path).suffix.lower() in IMAGE_SUFFIXES


def _weight(path: str, piece: bytes) -> int:
    if _is_picture(path):
        return len(piece) * _WEIGHT_A_LABEL_BYTE
    rows = piece.count(b"\n") if path.lower().endswith(".txt") else 0
    return weight_of(piece) + rows * _WEIGHT_A_ROW


def _unpack(packed: IO[bytes], contents: Contents, root: Path) -> int:
    """Lay the folder out, with an empty file for each image. Returns the memory to read it."""
    if packed.seek(0, os.SEEK_END) != sum(file.size for file in contents.files):
        raise InvalidInput("The sizes in `contents` do not add up to the length of `files`.")
    packed.seek(0)
    weight = 0
    for file in contents.files:
        with _create(root, file.path) as written:
            for piece in pieces(packed, file.size):
                written.write(piece)
                weight += _weight(file.path, piece)
    for image in contents.images:
        _create(root, image.path).close()
    return weight


def _create(root: Path, path: str) -> IO[bytes]:
    try:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        return (root / path).open("xb")
    except (FileExistsError, NotADirectoryError):
        raise InvalidInput(f"Two files are called {path}. Rename one.") from None
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise InvalidInput(f"The name {path[:80]}… is too long.") from None


def _read(contents: Contents, root: Path) -> ImportReply:
    records = backend().images.get_many([image.id for image in contents.images])
    for name, times in Counter(record.name for record in records).most_common(1):
        if times > 1:
            raise InvalidInput(f"Two images are called {name}. Rename one.")
    listing = Listing(
        {r.name: root / image.path for r, image in zip(records, contents.images, strict=True)},
        skipped=[root / file.path for file in contents.files],
        shapes={record.name: record.shape for record in records},
        bounds=root,
    )
    if any(_is_picture(file.path) for file in contents.files):
        hold_for_label_images()
    dataset = read_annotations(
        root / (contents.annotations or ""),
        listing,
        parse_plane(next((record.plane for record in records if record.plane), None)),
        is_addition=contents.held_items is not None,
    )
    ids = {record.name: record.id for record in records}
    for image in dataset.images:
        image.id = ids[image.name] if image.path and image.status == "ok" else None
        image.error = image.error and _as_given(image.error, root)
        for item in image.items:
            item.error = item.error and _as_given(item.error, root)
    return _describe(dataset, [ids[name] for name in dataset.unlisted], contents.held_items or 0)


def _describe(dataset: Imported, unlisted: list[str], held_items: int) -> ImportReply:
    failures = dataset.failures()
    return ImportReply(
        format=dataset.format,
        images=sum(bool(image.id) for image in dataset.images),
        objects=sum(item.status != "failed" for image in dataset.images for item in image.items),
        categories=[_as_text(name) for name in dataset.categories],
        failed=len(failures),
        failures=[_as_text(failure) for failure in failures[:_FAILURES_NAMED]],
        unlisted=unlisted,
        requests=list(bodies(dataset, is_annotated=True, first_position=held_items)),
    )


def _as_given(message: str, root: Path) -> str:
    """With the user's own paths, and none of the server's."""
    return _as_text(message.replace(f"{root}{os.sep}", "").replace(str(root), "the folder"))


def _as_text(text: str) -> str:
    return text.encode(errors="replace").decode()
