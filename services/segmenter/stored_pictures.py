"""Decodes uploads, and makes the copies that browsers show."""

import io

from PIL import Image

from ..common.backend import Backend
from ..common.imaging.loading import load_picture, parse_plane
from ..common.imaging.picture import DISPLAY_SIDE, Picture, Pixels, shrink
from ..common.storage.image_records import ImageRecord, image_owner

THUMBNAIL_SIDE = 384
_LOSSLESS_PIXELS = 256 * 256  # people zoom far into smaller images, where JPEG's blocks would show

# One is enough for a session's run of requests, and a decoded photo can be 600 MB.
_LATEST: dict[tuple[str, str | None], Picture] = {}


def stored_picture(backend: Backend, image_id: str) -> Picture:
    record = backend.images.get(image_id)
    picture = _decode(backend, record.original, record.plane)
    if record.display is None:
        _store_copies(backend, record, picture)
    return picture


def _decode(backend: Backend, key: str, plane: str | None) -> Picture:
    if (key, plane) not in _LATEST:
        _LATEST.clear()  # first, so that two are never held
        _LATEST[key, plane] = load_picture(backend.blobs.get(key), plane=parse_plane(plane))
    return _LATEST[key, plane]


def _store_copies(backend: Backend, record: ImageRecord, picture: Picture) -> None:
    owner = image_owner(record.id)
    backend.images.annotate(
        record.id,
        display=backend.blobs.put(owner, _encode(shrink(picture.pixels, DISPLAY_SIDE))),
        thumbnail=backend.blobs.put(owner, _encode(shrink(picture.working, THUMBNAIL_SIDE))),
    )


def _encode(pixels: Pixels) -> bytes:
    buffer = io.BytesIO()
    if pixels.shape[0] * pixels.shape[1] <= _LOSSLESS_PIXELS:
        Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    else:
        Image.fromarray(pixels).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()
