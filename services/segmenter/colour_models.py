"""GrabCut's colour models: small Gaussian mixtures, fitted by hard assignment."""

import numpy as np
from numpy.typing import NDArray

from ..common.compiled import kernel

Colours = NDArray[np.uint8]  # (n, 3)
Mixture = NDArray[np.float32]  # a row a component: mean (3), whitening matrix (9), constant cost

COMPONENTS = 5
SAMPLE = 3000  # pixels are plenty to fit five Gaussians
NOISE = 1.0  # variance added to each channel, which keeps grey and flat images from being singular


def fit_mixture(colours: Colours, previous: Mixture | None = None) -> Mixture:
    """One round of assigning colours to the components of `previous`, and refitting those."""
    sample = np.ascontiguousarray(colours[:: max(1, len(colours) // SAMPLE)])
    labels = _split(sample) if previous is None else _costs(sample, previous).argmin(axis=0)
    counts, means, covariances = _moments(sample, labels)
    used = counts > 0
    roots = np.linalg.cholesky(covariances[used] + NOISE * np.eye(3))
    spread = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    constant = spread - np.log(counts[used] / len(sample))
    whitening = np.linalg.inv(roots).reshape(-1, 9)
    return np.column_stack([means[used], whitening, constant]).astype(np.float32)


def colour_cost(colours: Colours, mixture: Mixture) -> NDArray[np.float32]:
    """The negative log likelihood of each colour under its best component."""
    return np.asarray(_costs(np.ascontiguousarray(colours), mixture).min(axis=0))


def _split(colours: Colours) -> NDArray[np.intp]:
    """Orchard and Bouman's clustering: keep halving the widest cluster across its long axis."""
    labels = np.zeros(len(colours), np.intp)
    for label in range(1, COMPONENTS):
        _, means, covariances = _moments(colours, labels)
        variances, axes = np.linalg.eigh(covariances)
        widest = variances[:, -1].argmax()
        axis = axes[widest, :, -1]
        labels[(labels == widest) & (colours @ axis > means[widest] @ axis)] = label
    return labels


@kernel
def _moments(
    colours: Colours, labels: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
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
def _costs(colours: Colours, mixture: Mixture) -> NDArray[np.float32]:
    """The cost of each colour (columns) under each component (rows)."""
    costs = np.empty((len(mixture), len(colours)), np.float32)
    flat = colours.reshape(-1)
    for k in range(len(mixture)):
        red, green, blue, w00, _, _, w10, w11, _, w20, w21, w22, constant = mixture[k]
        for i in range(len(colours)):
            r, g, b = flat[3 * i] - red, flat[3 * i + 1] - green, flat[3 * i + 2] - blue
            p, q, s = w00 * r, w10 * r + w11 * g, w20 * r + w21 * g + w22 * b
            costs[k, i] = constant + np.float32(0.5) * (p * p + q * q + s * s)
    return costs
