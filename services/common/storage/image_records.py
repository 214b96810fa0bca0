"""Uploaded images, and the batches and sessions that hold them.

images              sorted set of every id, for listing
image:<id>          hash of an ImageRecord's fields
image-holders:<id>  set of owners, such as `batches/<id>`
"""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import cast

from pydantic import BaseModel
from redis import Redis

from ..errors import Conflict, NotFound
from .blobs import BlobStore

_CHUNK = 500  # images a script call, so that Redis is never held for long


class ImageRecord(BaseModel):
    id: str
    name: str
    width: int
    height: int
    plane: str | None = None
    original: str  # blob keys
    display: str | None = None
    thumbnail: str | None = None
    error: str | None = None  # why the pixels could not be read

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def digest(self) -> str:
        """Of the file, since a blob is named by its content."""
        return self.original.rpartition("/")[2]


def image_owner(image_id: str) -> str:
    return f"images/{image_id}"


def _chunks(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + _CHUNK] for start in range(0, len(ids), _CHUNK))


def _unknown(image_id: str) -> NotFound:
    return NotFound(f"There is no image with the id {image_id[:64]!r}.", code="unknown_image")


class ImageRecords:
    def __init__(self, redis: Redis, blobs: BlobStore) -> None:
        self._redis = redis
        self._blobs = blobs
        self._run = redis.register_script((files(__package__) / "lua/images.lua").read_text())

    def add(
        self,
        image_id: str,
        name: str,
        data: bytes,
        shape: tuple[int, int],
        plane: str | None = None,
    ) -> ImageRecord:
        self._redis.ping()  # with Redis down, the blob would be left with no record
        original = self._blobs.put(image_owner(image_id), data)
        record = ImageRecord(
            id=image_id, name=name, height=shape[0], width=shape[1], plane=plane, original=original
        )
        fields = record.model_dump(exclude_none=True)
        self._run(args=["add", image_id, *(part for field in fields.items() for part in field)])
        return record

    def get(self, image_id: str) -> ImageRecord:
        return self.get_many([image_id])[0]

    def get_many(self, image_ids: Sequence[str]) -> list[ImageRecord]:
        records = []
        for chunk in _chunks(image_ids):
            pipeline = self._redis.pipeline(transaction=False)
            for image_id in chunk:
                pipeline.hgetall(f"image:{image_id}")
            for image_id, fields in zip(chunk, pipeline.execute(), strict=True):
                if not fields:
                    raise _unknown(image_id)
                records.append(ImageRecord.model_validate(fields))
        return records

    def page(self, after: str, limit: int) -> list[tuple[ImageRecord, bool]]:
        """Images in the order of their ids, each with whether anything holds it."""
        ids = cast(list[str], self._redis.zrangebylex("images", f"({after}", "+", 0, limit))
        pipeline = self._redis.pipeline(transaction=False)
        for image_id in ids:
            pipeline.hgetall(f"image:{image_id}")
            pipeline.exists(f"image-holders:{image_id}")
        replies = pipeline.execute()
        pairs = zip(replies[::2], replies[1::2], strict=True)
        return [
            (ImageRecord.model_validate(fields), bool(held)) for fields, held in pairs if fields
        ]

    def annotate(self, image_id: str, **fields: str) -> None:
        """Set fields whose blobs are stored, or free those blobs if the image has been deleted."""
        if not self._run(
            args=["annotate", image_id, *(x for pair in fields.items() for x in pair)]
        ):
            self._blobs.delete_owner(image_owner(image_id))

    def hold(self, image_ids: Sequence[str], holder: str) -> None:
        """Keep images from being deleted. If one is unknown, none is held."""
        for chunk in _chunks(image_ids):
            if missing := self._run(args=["hold", holder, *chunk]):
                self.release(image_ids, holder)
                raise _unknown(missing)

    def release(self, image_ids: Sequence[str], holder: str) -> None:
        for chunk in _chunks(image_ids):
            self._run(args=["release", holder, *chunk])

    def sessions_on(self, image_id: str) -> list[str]:
        holders = cast(set[str], self._redis.smembers(f"image-holders:{image_id}"))
        return [each.removeprefix("sessions/") for each in holders if each.startswith("sessions/")]

    def delete(self, image_id: str) -> None:
        existed = self._redis.exists(f"image:{image_id}")
        if holder := self._run(args=["delete", image_id]):
            raise Conflict(f"The image is in use. Delete {holder} first.", code="image_in_use")
        self._blobs.delete_owner(image_owner(image_id))  # also when repeating a failed delete
        if not existed:
            raise _unknown(image_id)
