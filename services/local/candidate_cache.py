"""Keeps the networks' work on disk, so that an experiment pays for it once."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from ..common.files import replacing
from ..common.imaging.picture import Picture
from ..common.messages.segmentation import CandidateSet, MaskRequest
from ..segmenter.networks.cache import keep_features
from ..segmenter.requests import find_candidates, find_for_each


@dataclass(frozen=True)
class CandidateCache:
    """Without a folder, nothing is kept. Empty the folder after any change to the segmenter.

    Embeddings take 4 MB an image, so they are kept only if it has a folder named `embeddings`.
    """

    folder: Path | None = None

    def find_candidates(self, picture: Picture, request: MaskRequest) -> CandidateSet:
        if not self.folder:
            return find_candidates(picture, request)
        path = self.folder / "candidates" / _file_name(picture, [request])
        if path.exists():
            return CandidateSet.model_validate_json(path.read_bytes())
        self.keep_embeddings()
        candidates = find_candidates(picture, request)
        with replacing(path) as file:
            file.write(candidates.model_dump_json().encode())
        return candidates

    def find_for_each(
        self, picture: Picture, requests: Sequence[MaskRequest]
    ) -> list[CandidateSet]:
        if not self.folder:
            return find_for_each(picture, requests)
        path = self.folder / "packed" / _file_name(picture, requests)
        adapter = TypeAdapter(list[CandidateSet])
        if path.exists():
            return adapter.validate_json(path.read_bytes())
        self.keep_embeddings()
        found = find_for_each(picture, requests)
        with replacing(path) as file:
            file.write(adapter.dump_json(found))
        return found

    def keep_embeddings(self) -> None:
        if self.folder and (embeddings := self.folder / "embeddings").is_dir():
            keep_features(embeddings)


def _file_name(picture: Picture, requests: Sequence[MaskRequest]) -> str:
    digest = hashlib.sha1(picture.pixels.tobytes(), usedforsecurity=False)
    for request in requests:
        digest.update(f"{picture.shape} {request.model_dump_json()}".encode())
    return f"{digest.hexdigest()}.json"
