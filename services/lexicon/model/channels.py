"""How a device garbles answers, as a weighted set of candidate error rates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.arrays import Floats, Singles
from ...common.compiled import kernel
from .log import Practice

LEAST_ERROR = 0.004  # nobody is perfect, and a rate of 0 would make one slip final

# Error rate when yes is meant, when no is meant, and how common such a user is taken to be.
_USERS = np.array(
    [
        (LEAST_ERROR, LEAST_ERROR, 0.20),
        (0.04, 0.04, 0.22),
        (0.10, 0.10, 0.26),
        (0.18, 0.18, 0.12),
        (0.30, 0.30, 0.06),
        (0.03, 0.14, 0.035),
        (0.14, 0.03, 0.035),
        (0.06, 0.28, 0.035),
        (0.28, 0.06, 0.035),
    ]
)
_DOUBT = 0.02  # the chance that a declared rate is wrong
_DRIFT = 1e-4  # people tire, so no amount of practice rules a rate out


@dataclass(frozen=True, eq=False)
class Channels:
    rates: Floats  # (channels, 2): the error rates when yes and when no is meant
    prior: Floats  # (channels,)

    @classmethod
    def of(cls, declared: float | tuple[float, float] | None, rounds: Iterable[Practice]) -> Self:
        rates, prior = _USERS[:, :2], _USERS[:, 2]
        if declared is not None:
            rates = np.vstack([np.maximum(np.broadcast_to(declared, 2), LEAST_ERROR), rates])
            prior = np.append(1 - _DOUBT, _DOUBT * prior)
        log_prior = np.log(prior)
        for practice in rounds:
            wrong = np.array([practice.yes_errors, practice.no_errors])
            right = np.array([practice.yes_trials, practice.no_trials]) - wrong
            log_prior = log_prior + np.log(rates) @ wrong + np.log1p(-rates) @ right
        prior = np.exp(log_prior - log_prior.max()) + _DRIFT
        return cls(np.ascontiguousarray(rates), prior / prior.sum())

    def likelihoods(self, signals: Sequence[float]) -> Floats:
        """(answers, channels, 2): each signal's likelihood when yes and when no is meant."""
        return likelihoods(np.reshape(signals, (-1, 1)), self.rates)

    def mean_rates(self, posterior: Floats) -> tuple[float, float]:
        meant_yes, meant_no = posterior @ self.rates / posterior.sum()
        return float(meant_yes), float(meant_no)


def likelihoods(signal: float | Floats, rates: Floats | tuple[float, float]) -> Floats:
    """A signal's likelihood when yes and when no is meant, along the last axis."""
    errors = np.asarray(rates)
    heard_yes = np.stack([1 - errors[..., 0], errors[..., 1]], axis=-1)
    weight = np.asarray(signal)[..., None]
    return np.asarray(weight * heard_yes + (1 - weight) * (1 - heard_yes))


def capacity(rates: tuple[float, float]) -> float:
    """The bits in an answer to a question that could go either way."""
    meant_yes, meant_no = rates
    return _entropy((1 - meant_yes + meant_no) / 2) - (_entropy(meant_yes) + _entropy(meant_no)) / 2


def _entropy(p: float) -> float:
    return float(-p * np.log2(p) - (1 - p) * np.log2(1 - p))


@kernel
def explain(chances: Singles, heard: Floats, channel_prior: Floats) -> Floats:
    """(channels, hypotheses): the joint probability of a channel and all the answers.

    `chances` is (answers, hypotheses), and `heard` comes from `Channels.likelihoods`.
    """
    joint = np.empty((len(channel_prior), chances.shape[1]))
    for channel in range(len(channel_prior)):
        product = joint[channel]
        product[:] = channel_prior[channel]
        for answer in range(len(chances)):
            if_no = heard[answer, channel, 1]
            swing = heard[answer, channel, 0] - if_no
            chance = chances[answer]
            for i in range(len(product)):
                product[i] *= if_no + swing * chance[i]
    return joint
