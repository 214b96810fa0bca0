"""GrabCut's colour models: small Gaussian mixtures, fitted by hard assignment."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from ...common.compiled import kernel

Colours = NDArray[np.uint8]  # (n, 3)
Labels = NDArray[np.int32]
Mixture = NDArray[np.float32]  # a row a component: mean (3), Cholesky factor (6), constant cost

COMPONENTS = 5
SAMPLE = 1500  # pixels are plenty to fit five Gaussians
NOISE = 1.0  # variance added to each channel, which keeps grey and flat images from being singular


def fit_mixture(colours: Colours, previous: Mixture | None = None) -> Mixture:
    """One round of assigning colours to the components of `previous`, and refitting those."""
    sample = np.ascontiguousarray(colours[:: max(1, len(colours) // SAMPLE)])
    labels = _split(sample) if previous is None else _best_components(sample, previous)[0]
    return _gaussians(*_moments(sample, labels))


def colour_cost(colours: Colours, mixture: Mixture) -> NDArray[np.float32]:
    """The negative log likelihood of each colour under its best component."""
    return _best_components(colours, mixture)[1]


def _split(colours: Colours) -> Labels:
    """Orchard and Bouman's clustering: keep halving the widest cluster across its long axis."""
    labels = np.zeros(len(colours), np.int32)
    for label in range(1, COMPONENTS):
        _, means, covariances = _moments(colours, labels)
        widest = covariances.trace(axis1=1, axis2=2).argmax()
        axis = cv2.eigen(covariances[widest])[2][0]
        labels[(labels == widest) & (colours @ axis > means[widest] @ axis)] = label
    return labels


@kernel
def _gaussians(counts: Floats, means: Floats, covariances: Floats) -> Mixture:
    """Factor each covariance by Cholesky's method, written out since LAPACK's calls cost more."""
    used = np.nonzero(counts)[0]
    mixture = np.empty((len(used), 10), np.float32)
    for row, k in enumerate(used):
        c = covariances[k]
        rr = math.sqrt(c[0, 0] + NOISE)
        gr, br = c[1, 0] / rr, c[2, 0] / rr
        gg = math.sqrt(c[1, 1] + NOISE - gr * gr)
        bg = (c[2, 1] - br * gr) / gg
        bb = math.sqrt(c[2, 2] + NOISE - br * br - bg * bg)
        constant = math.log(rr * gg * bb * counts.sum() / counts[k])
        mean = means[k, 0], means[k, 1], means[k, 2]
        for column, value in enumerate((*mean, 1 / rr, gr, 1 / gg, br, bg, 1 / bb, constant)):
            mixture[row, column] = value
    return mixture


@kernel
def _moments(colours: Colours, labels: Labels) -> tuple[Floats, Floats, Floats]:
    """Each component's count, mean and covariance."""
    counts, means = np.zeros(COMPONENTS), np.zeros((COMPONENTS, 3))
    covariances = np.zeros((COMPONENTS, 3, 3))
    for i, k in enumerate(labels):
        counts[k] += 1
        for a in range(3):
            means[k, a] += colours[i, a]
            for b in range(3):
                covariances[k, a, b] += float(colours[i, a]) * float(colours[i, b])
    for k in range(COMPONENTS):
        count = max(counts[k], 1)
        for a in range(3):
            means[k, a] /= count
            for b in range(a + 1):
                covariance = covariances[k, a, b] / count - means[k, a] * means[k, b]
                covariances[k, a, b] = covariances[k, b, a] = covariance
    return counts, means, covariances


@kernel
def _best_components(colours: Colours, mixture: Mixture) -> tuple[Labels, NDArray[np.float32]]:
    """The cheapest component for each colour, and its cost."""
    labels, costs = np.zeros(len(colours), np.int32), np.full(len(colours), np.inf, np.float32)
    flat = colours.reshape(-1)
    for k in range(len(mixture)):
        red, green, blue, over_rr, gr, over_gg, br, bg, over_bb, constant = mixture[k]
        for i in range(len(colours)):
            r = (flat[3 * i] - red) * over_rr
            g = (flat[3 * i + 1] - green - gr * r) * over_gg
            b = (flat[3 * i + 2] - blue - br * r - bg * g) * over_bb
            cost = constant + np.float32(0.5) * (r * r + g * g + b * b)
            labels[i] = k if cost < costs[i] else labels[i]
            costs[i] = min(cost, costs[i])
    return labels, costs
