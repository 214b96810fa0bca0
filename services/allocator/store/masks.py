"""A batch's masks, kept in the blob store."""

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
        return MaskPatch.model_validate_json(self._blobs.get(f"{self._owner}/{key}"))

    def delete_all(self) -> None:
        self._blobs.delete_owner(self._owner)
