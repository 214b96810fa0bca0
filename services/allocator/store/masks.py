"""A batch's masks, kept in the blob store."""

import secrets

from ...common.masks.patch import MaskPatch
from ...common.storage.blobs import BlobStore


def batch_owner(batch_id: str) -> str:
    return f"batches/{batch_id}"


class MaskBlobs:
    """The `MaskStore` of the services. Keys leave out the owner, since Redis holds many of them."""

    def __init__(self, blobs: BlobStore, batch_id: str) -> None:
        self._blobs = blobs
        self._owner = batch_owner(batch_id)

    def put(self, mask: MaskPatch) -> str:
        key = self._blobs.put(self._owner, mask.model_dump_json().encode())
        return key.removeprefix(f"{self._owner}/")

    def get(self, key: str) -> MaskPatch:
        name, *span = key.split(".")  # a mask in a pack goes by its start and end
        data = self._blobs.get(f"{self._owner}/{name}", *map(int, span))
        return MaskPatch.model_validate_json(data)

    def write(self, name: str, data: bytes) -> None:
        self._blobs.write(f"{self._owner}/{name}", data)

    def delete_all(self) -> None:
        self._blobs.delete_owner(self._owner)


class MaskPack:
    """A `MaskStore` whose new masks share one blob, since each blob waits for the disk."""

    def __init__(self, stored: MaskBlobs) -> None:
        self._stored, self._name = stored, secrets.token_hex(8)
        self._keys: dict[bytes, str] = {}
        self._masks: dict[str, bytes] = {}
        self._size = 0

    def put(self, mask: MaskPatch) -> str:
        if (data := mask.model_dump_json().encode()) not in self._keys:
            start, self._size = self._size, self._size + len(data)
            self._keys[data] = f"{self._name}.{start}.{self._size}"
            self._masks[self._keys[data]] = data
        return self._keys[data]

    def get(self, key: str) -> MaskPatch:
        if key in self._masks:
            return MaskPatch.model_validate_json(self._masks[key])
        return self._stored.get(key)

    def write(self) -> None:
        """Once, before committing the records that name its masks."""
        if self._keys:
            self._stored.write(self._name, b"".join(self._keys))
