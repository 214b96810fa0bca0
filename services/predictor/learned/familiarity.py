"""How far a picture lies from every kind that the model learned from."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.values import Array, Value

KINDS = 8
_CHANNELS = 384  # DINOv2's, which follow the prominence cues in a patch
_LEAST_PICTURES = 20  # in a kind
_FAMILIAR, _UNFAMILIAR = 1.15, 2.0  # distances, as multiples of a kind's reach


def appearance(patches: NDArray[np.float16]) -> Singles:
    mean = patches[:, -_CHANNELS:].mean(axis=0, dtype=np.float32)
    return np.asarray(mean / np.linalg.norm(mean))


class Familiarity(Value):
    """Photos vary far more than microscope images do, so each kind has its own reach."""

    centres: Array  # (kinds, channels)
    reaches: Array  # the squared distance within which nine tenths of each kind lie

    @classmethod
    def fit(cls, appearances: Singles) -> Self:
        from sklearn.cluster import KMeans

        count = min(KINDS, max(len(appearances) // _LEAST_PICTURES, 1))
        clusters = KMeans(count, n_init=3, random_state=0).fit(appearances)
        distances = clusters.transform(appearances).min(axis=1) ** 2
        kinds = np.unique(clusters.labels_)
        reaches = [np.quantile(distances[clusters.labels_ == kind], 0.9) for kind in kinds]
        return cls(centres=clusters.cluster_centers_[kinds], reaches=np.add(reaches, 1e-3))

    def unfamiliarity(self, patches: NDArray[np.float16]) -> float:
        """From 0, within a known kind, to 1."""
        distances = ((self.centres - appearance(patches)) ** 2).sum(axis=1)
        nearest = distances.argmin()
        ratio = distances[nearest] / self.reaches[nearest]
        return float(np.interp(ratio, (_FAMILIAR, _UNFAMILIAR), (0, 1)))
