"""Table 2 of "Pull the Plug?": how well the quality of a mask can be predicted."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ...common.arrays import Floats
from ...common.formats.labelled import Sample, by_set, draw_per_set
from ...predictor.linear.regression import Regression
from ...predictor.training.linear import CANDIDATES, Example, make_examples
from ...segmenter.requests import find_candidates
from ..report import Panel, print_table, save_results
from .folds import group_folds, held_out_models


@dataclass(frozen=True)
class Scores:
    model: str
    set: str
    images: int
    cc: float  # Pearson's correlation, over all eleven masks of each image
    mae: float
    chosen_cc: float  # over the best-predicted candidate of each image
    chosen_mae: float
    chosen_jaccard: float
    best_jaccard: float
    chosen_in_interval: float | None


@dataclass(frozen=True, eq=False)
class Trial:
    """Held-out predictions for some images. Every array is (images, 11)."""

    model: str
    examples: Sequence[Example]
    predicted: Floats
    in_interval: Floats | None = None

    @property
    def actual(self) -> Floats:
        return np.array([example.qualities for example in self.examples])

    def rows_of(self, set_name: str) -> list[int]:
        return [i for i, example in enumerate(self.examples) if example.sample.set == set_name]

    def scores(self, set_name: str | None = None) -> Scores:
        rows = self.rows_of(set_name) if set_name else list(range(len(self.examples)))
        predicted, actual = self.predicted, self.actual
        chosen = rows, predicted[rows, :CANDIDATES].argmax(axis=1)
        return Scores(
            self.model,
            set_name or "all",
            len(rows),
            *agreement(predicted[rows], actual[rows]),
            *agreement(predicted[chosen], actual[chosen]),
            chosen_jaccard=float(actual[chosen].mean()),
            best_jaccard=float(actual[rows, :CANDIDATES].max(axis=1).mean()),
            chosen_in_interval=None
            if self.in_interval is None
            else float(self.in_interval[chosen].mean()),
        )


def report_prediction(samples: Sequence[Sample], cnn_images: int, out: Path) -> None:
    examples, sets = make_examples(samples, find_candidates), by_set(samples)
    trials = []
    if len(sets) > 1:
        trials.append(_shape_trial("shape, cross-set", examples, [s.set for s in samples]))
        if cnn_images:
            trials.append(_cnn_trial(list(draw_per_set(samples, cnn_images))))
    scores = [trial.scores(name) for trial in trials for name in sets]
    for name, members in sets.items():
        own = [example for example in examples if example.sample.set == name]
        scores.append(_shape_trial("shape, 10-fold", own, group_folds(members)).scores(name))
    trials.append(_shape_trial("shape, 10-fold", examples, group_folds(samples)))
    scores.append(trials[-1].scores())

    results = [asdict(row) for row in scores]
    header = ["model", "set", "images", "CC", "MAE", "chosen: CC", "MAE", "Jaccard"]
    rows = [["" if cell is None else cell for cell in row.values()] for row in results]
    print_table("Predicting quality", [*header, "best of 8", "in interval"], rows)
    save_results(out, "predictor", results, [_scatter(trial, list(sets)) for trial in trials])


def _shape_trial(name: str, examples: Sequence[Example], folds: Sequence[Hashable]) -> Trial:
    predicted, in_interval = [], []
    for example, model in zip(examples, held_out_models(examples, folds), strict=True):
        predicted.append(model.predict(example.features))
        pairs = zip(map(model.spread, predicted[-1]), example.qualities, strict=True)
        in_interval.append([spread.low <= actual <= spread.high for spread, actual in pairs])
    return Trial(name, examples, np.array(predicted), np.array(in_interval, np.float64))


def _cnn_trial(samples: Sequence[Sample]) -> Trial:
    from .cnn import ResNetFeatures

    examples = make_examples(samples, find_candidates, ResNetFeatures())
    features = np.array([example.features for example in examples])
    actual = np.array([example.qualities for example in examples])
    sets, predicted = np.array([sample.set for sample in samples]), np.empty_like(actual)
    for name in set(sets):
        others = sets != name
        line = Regression.fit(np.vstack(features[others]), actual[others].ravel(), select=False)
        predicted[~others] = line.predict(features[~others]).clip(0, 1)
    return Trial("CNN, cross-set", examples, predicted)


def agreement(predicted: Floats, actual: Floats) -> tuple[float, float]:
    """Correlation, or 0 where either side is constant, and mean absolute error."""
    varies = np.ptp(predicted) > 0 and np.ptp(actual) > 0
    correlation = np.corrcoef(predicted.ravel(), actual.ravel())[0, 1] if varies else 0
    return float(correlation), float(np.abs(predicted - actual).mean())


def _scatter(trial: Trial, sets: list[str]) -> Panel:
    rows = {name: trial.rows_of(name) for name in sets}
    series = {n: (trial.predicted[r].ravel(), trial.actual[r].ravel()) for n, r in rows.items()}
    return Panel(trial.model, "predicted Jaccard index", "actual", series, scatter=True)
