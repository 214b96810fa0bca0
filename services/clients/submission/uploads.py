"""Uploads a data set's images, but none that the server is known to have."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...common.errors import InvalidInput, TooLarge
from ...common.formats.datasets.model import Image
from ...common.formats.output_folder import digest_of
from ...common.limits import MAX_UPLOAD_BYTES
from ..http import Client, Refused
from .journal import Journal

UPLOADS_AT_ONCE = 4
_FAULTS_OF_THE_FILE = (400, 413, 415, 422)


class Uploads:
    def __init__(
        self, client: Client, journal: Journal, plane: str | None, batch: str | None
    ) -> None:
        """An image that `batch` has, under the same name, keeps its id."""
        self._client, self._journal, self._plane = client, journal, plane
        self._members = {
            (image["name"], image["digest"]): image["id"]
            for image in (client.images(batch) if batch else ())
            if image["plane"] == plane
        }

    def send(self, images: Sequence[Image], advance: Callable[[], None]) -> None:
        """Give each image its id, or fail it. On Ctrl-C, those under way are finished and noted."""
        with ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
            try:
                for _ in pool.map(self._send, images):
                    advance()
            finally:
                pool.shutdown(cancel_futures=True)

    def _send(self, image: Image) -> None:
        try:
            if image.path:
                image.id = self._id_of(image.path, image.name)
        except (InvalidInput, OSError, Refused) as error:
            if isinstance(error, Refused) and error.status not in _FAULTS_OF_THE_FILE:
                raise
            image.fail(error)

    def _id_of(self, path: Path, name: str) -> str:
        if path.stat().st_size > MAX_UPLOAD_BYTES:
            raise TooLarge(f"It is past the upload limit of {MAX_UPLOAD_BYTES >> 20} MiB.")
        file = name, digest_of(path)[:32]
        if member := self._members.get(file):
            return str(member)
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
