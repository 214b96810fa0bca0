"""Runs requests on labelled images, each with a model that never saw the image's group or set."""

import hashlib
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Literal, Self

from ..common.formats.labelled import Sample, by_set, load_samples
from ..common.imaging.picture import Picture
from ..common.messages.segmentation import MaskRequest, Ranking
from ..local.candidate_cache import CandidateCache
from ..local.pipeline import run_request
from ..predictor.training.fitting import Example, fit_model
from ..predictor.training.learned import make_examples
from ..predictor.training.touching import touching_objects

Split = Literal["groups", "sets"]

FOLDS = 5
LEAST_SHARE = 0.005  # of its image, for an object that the computer is to be misled about
EXTRA_FILE, EXTRA_SPLIT = Path("coco", "instances.json"), "train2017"
CROWDED_FILE = Path("many", "nuclei", "instances.json")


@dataclass(eq=False)
class HeldOut:
    """Models are fitted when first needed, and kept in `cache` with the segmenter's work."""

    samples: Sequence[Sample]
    cache: Path
    extras: Sequence[Sample] = ()  # always trained on, and never scored
    touching: Sequence[Sample] = ()  # crops of the samples' groups, held out with them
    _folds: dict[str, int] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        # Dealing out each set's groups in turn gives every fold its share of every set.
        for members in by_set(self.samples).values():
            for group in sorted({sample.group for sample in members}, key=_digest):
                self._folds[group] = len(self._folds) % FOLDS

    @classmethod
    def read(cls, data: Path, cache: Path, sets: Sequence[str] | None = None) -> Self:
        """The sets in `data`. If it has coco/instances.json, its training split is the extras."""
        samples, crowded = load_samples(data, sets), data / CROWDED_FILE
        crops = touching_objects(crowded, samples) if crowded.is_file() else []
        groups = {sample.group for sample in samples}
        extras = [sample for sample in _coco(data) if sample.split == EXTRA_SPLIT]
        return cls(samples, cache, extras, [crop for crop in crops if crop.group in groups])

    def misleading(self, data: Path) -> list[Sample]:
        """From each COCO photo that is never trained on, one object other than its largest."""
        unseen = [each for each in _coco(data) if each.split != EXTRA_SPLIT and not each.is_crowd]
        chosen = []
        for _, members in groupby(unseen, attrgetter("group")):
            shares = {sample: sample.reference().mask.mean() for sample in members}
            lesser = sorted(shares, key=shares.__getitem__)[:-1]
            visible = [sample for sample in lesser if shares[sample] >= LEAST_SHARE]
            chosen += sorted(visible, key=lambda sample: _digest(sample.id))[:1]
        return chosen

    def run(
        self,
        sample: Sample,
        request: MaskRequest,
        split: Split = "groups",
        picture: Picture | None = None,
    ) -> Ranking:
        """`picture` stands in for the sample's own, to save reading it or to give a crop of it."""
        segment = CandidateCache(self.cache).find_candidates
        return run_request(
            picture or sample.picture(), request, self.model(sample, split), segment=segment
        )

    def model(self, sample: Sample, split: Split) -> Path:
        fold = self._fold(sample, split)
        path = self._models / f"{split}-{fold}.json"
        if not path.exists():
            unseen = {other.group for other in self.samples if self._fold(other, split) == fold}
            model = fit_model(
                [example for example in self._examples if example.group not in unseen]
            )
            self._models.mkdir(parents=True, exist_ok=True)
            model.save(path)
        return path

    def _fold(self, sample: Sample, split: Split) -> Hashable:
        return sample.set if split == "sets" else self._folds.get(sample.group, 0)

    @cached_property
    def _models(self) -> Path:
        names = [(sample.group, sample.id) for sample in self._taught]
        return self.cache / "models" / _digest(repr(names))

    @property
    def _taught(self) -> list[Sample]:
        return [*self.samples, *self.extras, *self.touching]

    @cached_property
    def _examples(self) -> list[Example]:
        return make_examples(self._taught, CandidateCache(self.cache).find_candidates)


def is_for_tuning(sample: Sample) -> bool:
    """The tracer's and the adaptation's settings were chosen on this quarter of the groups."""
    return zlib.crc32(sample.group.encode()) % 4 == 0


def _coco(data: Path) -> list[Sample]:
    return load_samples(data / EXTRA_FILE) if (data / EXTRA_FILE).is_file() else []


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
