"""Uploads a data set's images, but none that the server is known to have."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from ...common.errors import InvalidInput, TooLarge
from ...common.formats.datasets.model import Image
from ...common.formats.output_folder import digest_of
from ...common.limits import MAX_UPLOAD_BYTES
from ..http import Refused
from .journal import Journal

if TYPE_CHECKING:
    from ..client import Client

UPLOADS_AT_ONCE = 4
_FAULTS_OF_THE_FILE = (400, 413, 415, 422)


class Uploads:
    def __init__(
        self, client: "Client", journal: Journal, plane: str | None, batch: str | None
    ) -> None:
        """An image that `batch` has keeps its id."""
        self._client, self._journal, self._plane = client, journal, plane
        self._members = {
            (image["name"], image["digest"]): image["id"]
            for image in (client.images(batch) if batch else ())
            if image["plane"] == plane
        }

    def send(self, images: Sequence[Image], advance: Callable[[], None]) -> int:
        """Give each image its id, or fail it. Returns how many of them the batch had.

        On Ctrl-C, those under way are finished and noted.
        """
        with ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
            try:
                had = self._recognise(images, pool.map(_digest, images)) if self._members else 0
                for _ in pool.map(self._send, images):
                    advance()
            finally:
                pool.shutdown(cancel_futures=True)
        return had

    def _recognise(self, images: Sequence[Image], digests: Iterable[str | None]) -> int:
        """By their bytes and names, also if the folder is now given from another level."""
        files = [(image, digest) for image, digest in zip(images, digests, strict=True) if digest]
        unclaimed: dict[str, dict[str, str]] = defaultdict(dict)
        for (name, digest), id in self._members.items():
            unclaimed[digest][name] = id
        for image, digest in files:
            image.id = unclaimed[digest].pop(image.name, None)
        for image, digest in files:
            for name in list(unclaimed[digest]):
                if not image.id and _ends_alike(name, image.name):
                    image.id = unclaimed[digest].pop(name)
        had = sum(bool(image.id) for image, _ in files)
        # In a folder that is new to the batch, a name that it has is only a coincidence.
        absent = {name for names in unclaimed.values() for name in names} if had else set()
        for image, _ in files:
            if not image.id and image.name in absent:
                raise InvalidInput(
                    f"{image.name} differs from the batch's image of that name. Put the original "
                    "back or, if it is another picture, rename it."
                )
        return had

    def _send(self, image: Image) -> None:
        try:
            if image.path and not image.id:
                image.id = self._id_of(image.path, image.name)
        except (InvalidInput, OSError, Refused) as error:
            if isinstance(error, Refused) and error.status not in _FAULTS_OF_THE_FILE:
                raise
            image.fail(error)

    def _id_of(self, path: Path, name: str) -> str:
        if path.stat().st_size > MAX_UPLOAD_BYTES:
            raise TooLarge(f"It is past the upload limit of {MAX_UPLOAD_BYTES >> 20} MiB.")
        file = name, digest_of(path)[:32]
        if (earlier := self._journal.recall(file)) and self._is_there(earlier):
            return earlier
        self._journal.note(file, id := self._client.upload(path, name, self._plane)["id"])
        return str(id)

    def _is_there(self, image_id: str) -> bool:
        try:
            return bool(self._client.get(f"/v1/images/{image_id}"))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return False


def _digest(image: Image) -> str | None:
    """A file that cannot be read fails when it is sent."""
    try:
        return digest_of(image.path)[:32] if image.path else None
    except OSError:
        return None


def _ends_alike(first: str, second: str) -> bool:
    return first.endswith(f"/{second}") or second.endswith(f"/{first}")
