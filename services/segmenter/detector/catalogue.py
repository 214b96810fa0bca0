"""What a detector is and which names it knows, read from its settings without loading it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ...common.errors import InvalidInput, ModelUnavailable
from ...common.settings import Settings
from ...common.spelling import place_of
from ..networks.checkpoint import RELEASES, fetch, local_folder

OPEN_DETECTOR = "google/owlv2-base-patch16-ensemble"
FILES = ["*.json", "*.safetensors", "*.txt"]  # never code, and never a pickle
MOST_LISTED = 100

# The score from which each family's boxes are usually kept.
_USUAL_SCORES = {
    "detr": 0.85,
    "yolos": 0.85,
    "table-transformer": 0.85,
    "owlv2": 0.2,
    "owlvit": 0.1,
}
_USUAL_SCORE = 0.5
_READ_NAMES = ("owlv2", "owlvit")
# Labels that COCO numbered but never used, so a detector that lists them cannot find them.
_UNUSED_BY_COCO = {
    12: "street sign",
    26: "hat",
    29: "shoe",
    30: "eye glasses",
    45: "plate",
    66: "mirror",
    68: "window",
    69: "desk",
    71: "door",
    83: "blender",
}


@dataclass(frozen=True)
class Detector:
    source: str  # a folder or a hub name
    family: str
    labels: list[str]  # by number; blank where a number stands for nothing
    version: str  # its source and, since a folder may be trained into again, when that changed

    @property
    def reads_names(self) -> bool:
        """Whether it is told what to find in words, and so knows any name."""
        return self.family in _READ_NAMES

    @property
    def pads_to_square(self) -> bool:
        return self.family == "owlv2"

    @property
    def usual_score(self) -> float:
        return _USUAL_SCORES.get(self.family, _USUAL_SCORE)

    def columns(self, names: Sequence[str]) -> list[int]:
        """Where its scores for each name are."""
        if self.reads_names:
            return list(range(len(names)))
        places = [place_of(name, self.labels) for name in names]
        if unknown := [name for name, place in zip(names, places, strict=True) if place is None]:
            raise InvalidInput(self._ways_out(unknown), code="unknown_class")
        found = [place for place in places if place is not None]
        for place, number in enumerate(found):
            if (first := found.index(number)) < place:
                raise InvalidInput(
                    f"{names[first]!r} and {names[place]!r} are one class. Drop one."
                )
        return found

    def folder(self) -> Path:
        """Its files, which are downloaded the first time."""
        if folder := local_folder(self.source):
            return folder
        if release := RELEASES.get(self.source):
            paths = [fetch(self.source, name) for name in release.sha256]
            return paths[-1].parent
        import huggingface_hub

        weights = huggingface_hub.try_to_load_from_cache(self.source, "model.safetensors")
        if (
            isinstance(weights, str)
            and Path(weights).with_name("preprocessor_config.json").exists()
        ):
            return Path(weights).parent
        return Path(huggingface_hub.snapshot_download(self.source, allow_patterns=FILES))

    def _ways_out(self, unknown: list[str]) -> str:
        labels = sorted(filter(None, self.labels))
        close = [
            like for name in unknown for like in get_close_matches(name.lower(), labels, 1, 0.7)
        ]
        return (
            f"The detector {self.source} does not know {', '.join(map(repr, unknown))}. "
            + f"Did you mean {' and '.join(map(repr, close))}? " * bool(close)
            + f"Name a detector that takes any name (--detector {OPEN_DETECTOR}), label a few "
            "images (--examples), bring another model's boxes (--annotations), or use its names: "
            + ", ".join(labels[:MOST_LISTED])
            + (", and more." if labels[MOST_LISTED:] else ".")
        )


@cache
def describe_detector(source: str | None) -> Detector:
    source = source or Settings().detector
    if not (find_spec("torch") and find_spec("transformers")):
        raise InvalidInput(
            "Finding objects by name needs PyTorch and transformers where the masks are made. "
            "Install them with pip install '.[detect]' in Maskwright's folder, or do without: "
            "label a few images (--examples), or bring another model's boxes (--annotations).",
            code="missing_extra",
        )
    try:
        path = fetch(source, "config.json")
        config = json.loads(path.read_bytes())
        family, designs = str(config["model_type"]), config.get("architectures") or [""]
        numbered = {int(number): str(name) for number, name in config.get("id2label", {}).items()}
        changes = [f" {file.stat().st_mtime_ns}" for file in path.parent.glob("*.safetensors")]
        version = source + max(changes, default="") * bool(local_folder(source))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise unavailable(source, error) from error
    has_classes = designs[0].endswith("ForObjectDetection") and "text_config" not in config
    if not (has_classes or family in _READ_NAMES):
        raise InvalidInput(
            f"{source} is a {family} model, which is not a detector that can be used here. "
            f"Name one with fixed classes, such as DETR or RT-DETR, or {OPEN_DETECTOR}. Any "
            "other model's boxes can come in as --annotations.",
            code="invalid_model",
        )
    labels = [numbered.get(number, "") for number in range(len(numbered))]
    unused = _UNUSED_BY_COCO if _UNUSED_BY_COCO.items() <= numbered.items() else {}
    labels = ["" if n in unused or it == "N/A" else it for n, it in enumerate(labels)]
    return Detector(source, family, labels, version)


def unavailable(source: str, error: Exception) -> InvalidInput | ModelUnavailable:
    """A server waits for a model that is unavailable, so only what may pass is called that."""
    from huggingface_hub.errors import RepositoryNotFoundError

    is_unknown = isinstance(error.__cause__, RepositoryNotFoundError | ValueError)
    is_offline = isinstance(error.__cause__, FileNotFoundError)  # as the hub's library says it
    is_wrong = (local_folder(source) or is_unknown) and not is_offline
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return (InvalidInput if is_wrong else ModelUnavailable)(
        f"The detector {source} could not be loaded ({cause}). Check its name and let this "
        "machine reach huggingface.co once, or name a folder that holds its config.json, "
        "preprocessor_config.json and model.safetensors, or label a few images (--examples).",
        code="invalid_model" if is_wrong else None,
    )
