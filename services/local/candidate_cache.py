"""Keeps the networks' work on disk, so that an experiment pays for it once."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ..common.files import replacing
from ..common.imaging.picture import Picture
from ..common.messages.segmentation import CandidateSet, MaskRequest
from ..segmenter.networks.dino import load_dino
from ..segmenter.networks.sam import load_network
from ..segmenter.requests import find_candidates


@dataclass(frozen=True)
class CandidateCache:
    """Without a folder, nothing is kept. Empty the folder after any change to the segmenter.

    Embeddings take 4 MB an image, so they are kept only if it has a folder named `embeddings`.
    """

    folder: Path | None = None

    def find_candidates(self, picture: Picture, request: MaskRequest) -> CandidateSet:
        if not self.folder:
            return find_candidates(picture, request)
        digest = hashlib.sha1(picture.pixels.tobytes(), usedforsecurity=False)
        digest.update(f"{picture.shape} {request.model_dump_json()}".encode())
        path = self.folder / "candidates" / f"{digest.hexdigest()}.json"
        if path.exists():
            return CandidateSet.model_validate_json(path.read_bytes())
        if (embeddings := self.folder / "embeddings").is_dir():
            load_network().encoder.disk_cache = load_dino().disk_cache = embeddings
        candidates = find_candidates(picture, request)
        with replacing(path) as file:
            file.write(candidates.model_dump_json().encode())
        return candidates
