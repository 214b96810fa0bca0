"""Gradient-boosted trees as plain arrays, which load without scikit-learn and run no code."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ...common.arrays import Singles
from ...common.values import Array, Value


class Forest(Value):
    """All the trees' nodes in one list. A leaf leads to itself, so every walk is equally long."""

    baseline: float
    depth: int
    roots: Array
    columns: Array
    thresholds: Array
    children: Array  # (nodes, 2): where to go when at most, and above, the threshold
    values: Array

    @classmethod
    def fit(cls, features: Singles, targets: Singles, **settings: Any) -> Self:
        """`settings` are those of scikit-learn's HistGradientBoostingRegressor."""
        from sklearn.ensemble import HistGradientBoostingRegressor

        fitted = HistGradientBoostingRegressor(early_stopping=False, random_state=0, **settings)
        fitted.fit(features, targets)
        trees = [predictor.nodes for [predictor] in fitted._predictors]
        sizes, nodes = [len(tree) for tree in trees], np.concatenate(trees)
        roots = np.cumsum(sizes) - sizes
        children = np.c_[nodes["left"], nodes["right"]] + np.repeat(roots, sizes)[:, None]
        is_leaf = nodes["is_leaf"][:, None] > 0
        thresholds = nodes["num_threshold"].astype(np.float32)
        rounded_up = thresholds > nodes["num_threshold"]
        return cls(
            baseline=fitted._baseline_prediction.item(),
            depth=nodes["depth"].max(),
            roots=roots.astype(np.int32),
            columns=nodes["feature_idx"].astype(np.int16),
            thresholds=np.where(rounded_up, np.nextafter(thresholds, -np.inf), thresholds),
            children=np.where(is_leaf, np.c_[: len(nodes)], children).astype(np.int32),
            values=np.where(is_leaf[:, 0], nodes["value"], 0).astype(np.float32),
        )

    @classmethod
    def mean(cls, forests: Sequence[Self]) -> Self:
        sizes = [len(forest.values) for forest in forests]
        placed = list(zip(forests, np.cumsum(sizes) - sizes, strict=True))
        return cls(
            baseline=sum(forest.baseline for forest in forests) / len(forests),
            depth=max(forest.depth for forest in forests),
            roots=np.concatenate(
                [forest.roots + start for forest, start in placed], dtype=np.int32
            ),
            columns=np.concatenate([forest.columns for forest in forests]),
            thresholds=np.concatenate([forest.thresholds for forest in forests]),
            children=np.vstack(
                [forest.children + start for forest, start in placed], dtype=np.int32
            ),
            values=np.concatenate([forest.values for forest in forests]) / len(forests),
        )

    def predict(self, features: Singles) -> Singles:
        """Predicted Jaccard indices, one for each row."""
        flat, starts = features.ravel(), np.c_[: features.size : features.shape[1]]
        nodes = np.tile(self.roots, (len(features), 1))
        for _ in range(self.depth):
            is_above = flat.take(starts + self.columns.take(nodes)) > self.thresholds.take(nodes)
            nodes = self.children.take(2 * nodes + is_above)
        return np.asarray(np.clip(self.baseline + self.values.take(nodes).sum(axis=1), 0, 1))
