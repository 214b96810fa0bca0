"""Labelled images for the simulation, worked on by models that have not seen them."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from ...common.formats.labelled import Reference, Sample
from ...common.masks.geometry import Mask, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest, Ranking
from ...predictor.linear.model import LinearModel, rank_by_shape
from ...predictor.training.linear import make_examples
from ...segmenter.requests import find_candidates
from ..papers.folds import group_folds, held_out_models
from .store import fingerprint

Machine = Callable[[Sample, MaskRequest], Ranking]


class SampleImage:
    """Remembers rankings and scores, so that another budget costs no more machine work."""

    def __init__(self, sample: Sample, machine: Machine) -> None:
        self.sample = sample
        self.name = f"{sample.set}/{sample.id}"
        self._machine = machine
        self._rankings: dict[str, Ranking] = {}
        self._scores: dict[str, float] = {}

    @property
    def shape(self) -> Shape:
        rows, columns = self.reference().shape
        return rows, columns

    def reference(self) -> Mask:
        return self._reference.mask

    def run(self, request: MaskRequest) -> Ranking:
        key = request.model_dump_json(exclude={"mask"})
        key += fingerprint(request.mask) if request.mask else ""
        if key not in self._rankings:
            self._rankings[key] = self._machine(self.sample, request)
        return self._rankings[key]

    def score(self, mask: MaskPatch) -> float:
        key = fingerprint(mask)
        if key not in self._scores:
            self._scores[key] = self._reference.jaccard(mask.render())
        return self._scores[key]

    @cached_property
    def _reference(self) -> Reference:
        return self.sample.reference()


def paper_images(samples: Sequence[Sample]) -> list[SampleImage]:
    """With the paper's candidates, tools and predictor, by grouped folds."""
    models = held_out_models(make_examples(samples, find_candidates), group_folds(samples))
    return [
        SampleImage(sample, partial(_run_classic, model))
        for sample, model in zip(samples, models, strict=True)
    ]


def _run_classic(model: LinearModel, sample: Sample, request: MaskRequest) -> Ranking:
    return rank_by_shape(find_candidates(sample.picture(), request), model)
