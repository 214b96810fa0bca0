"""Decodes uploads, and makes the copies that browsers show."""

import io
import threading

from PIL import Image

from ..common.backend import Backend
from ..common.imaging.loading import load_picture, parse_plane
from ..common.imaging.picture import DISPLAY_SIDE, Picture, Pixels, shrink
from ..common.storage.image_records import ImageRecord, image_owner

THUMBNAIL_SIDE = 384
_LOSSLESS_PIXELS = 256 * 256  # people zoom far into smaller images, where JPEG's blocks would show

# One is enough for a session's run of requests, and a decoded photo can be 600 MB.
_LATEST: dict[tuple[str, str | None], Picture] = {}
_LARGE_BYTES = 100 * 2**20
_LARGE_KEPT_SECONDS = 30  # so that an idle worker gives the memory back


def stored_picture(backend: Backend, image_id: str) -> Picture:
    record = backend.images.get(image_id)
    picture = _decode(backend, record.original, record.plane)
    if record.display is None:
        _store_copies(backend, record, picture)
    return picture


def _decode(backend: Backend, key: str, plane: str | None) -> Picture:
    if (picture := _LATEST.get((key, plane))) is None:
        _LATEST.clear()  # first, so that two are never held
        picture = load_picture(backend.blobs.get(key), plane=parse_plane(plane))
        _LATEST[key, plane] = picture
        if picture.pixels.nbytes > _LARGE_BYTES:
            timer = threading.Timer(_LARGE_KEPT_SECONDS, _LATEST.pop, [(key, plane), None])
            timer.daemon = True
            timer.start()
    return picture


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
