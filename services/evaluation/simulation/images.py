"""Labelled images for the simulation, worked on by models that have not seen them."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from ...common.formats.labelled import Reference, Sample
from ...common.masks.geometry import Mask, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import Order, Outcome
from ...predictor.linear.model import LinearModel, rank_by_shape
from ...predictor.training.linear import make_examples
from ...segmenter.requests import carry_out
from ..papers.folds import group_folds, held_out_models
from .batch import fingerprint

Machine = Callable[[Sample, Order], Outcome]


class LabelledScene:
    """Remembers outcomes and scores, so that another budget costs no more machine work."""

    def __init__(self, sample: Sample, machine: Machine) -> None:
        self.sample = sample
        self.name = f"{sample.set}/{sample.id}"
        self._machine = machine
        self._outcomes: dict[str, Outcome] = {}
        self._scores: dict[str, float] = {}

    @property
    def shape(self) -> Shape:
        rows, columns = self.reference().shape
        return rows, columns

    def reference(self) -> Mask:
        return self._reference.mask

    def run(self, order: Order) -> Outcome:
        key = order.model_dump_json(exclude={"mask"})
        key += fingerprint(order.mask) if order.mask else ""
        if key not in self._outcomes:
            self._outcomes[key] = self._machine(self.sample, order)
        return self._outcomes[key]

    def score(self, mask: MaskPatch) -> float:
        key = fingerprint(mask)
        if key not in self._scores:
            self._scores[key] = self._reference.jaccard(mask.render())
        return self._scores[key]

    @cached_property
    def _reference(self) -> Reference:
        return self.sample.reference()


def paper_scenes(samples: Sequence[Sample]) -> list[LabelledScene]:
    """With the paper's candidates, tools and predictor, by grouped folds."""
    models = held_out_models(make_examples(samples, carry_out), group_folds(samples))
    return [
        LabelledScene(sample, partial(_run_classic, model))
        for sample, model in zip(samples, models, strict=True)
    ]


def _run_classic(model: LinearModel, sample: Sample, order: Order) -> Outcome:
    return rank_by_shape(carry_out(sample.picture(), order), model)
