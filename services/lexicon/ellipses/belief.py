"""The posterior behind the ellipse lexicons: posterior matching at the estimated error rates."""

import math
from collections.abc import Sequence

import numpy as np

from ...common.arrays import Floats
from ...common.imaging.picture import WORKING_SIDE, fit_within
from ...common.masks.geometry import Shape
from ...common.masks.hints import Hint
from ...common.masks.patch import MaskPatch
from ...common.messages.windows import WindowCandidates, whole_image
from ..model.beliefs import Query
from ..model.channels import Channels, explain, likelihoods
from ..model.ellipses import EllipseLexicon
from ..model.hints import centre_of
from ..model.log import Answer
from ..model.questions import Estimate, QuestionKind, Word
from .posterior_matching import Posterior

SETTLED = 0.9  # the probability of one entry at which it is offered
_MOST_CENTRES = 2**16  # with more, the posterior would have too many pieces to take a hint
_ELSEWHERE = 0.02  # the chance that a hint misleads


class OrderBelief:
    def __init__(self, shape: Shape, lexicon: EllipseLexicon, hint: Hint | None) -> None:
        self._shape, self._lexicon = shape, lexicon
        self._prior = Posterior.start(lexicon.size, self._centre_weights(hint))

    def update(
        self, answers: Sequence[Answer], channels: Channels, candidates: Sequence[WindowCandidates]
    ) -> None:
        answers = [answer for answer in answers if not answer.question.is_offer]
        entries = [self._lexicon.index(answer.question.letters or ()) for answer in answers]
        signals = [answer.signal for answer in answers]
        self.error_rates = self._estimate_rates(entries, signals, channels)
        # New rates change what the earlier answers were worth, so all of them are applied again.
        self._posterior = self._prior
        heard = likelihoods(np.array(signals), self.error_rates)
        for entry, (if_yes, if_no) in zip(entries, heard, strict=True):
            self._posterior = self._posterior.update(entry, if_no, if_yes)
        self._median = median = self._posterior.median()
        self._chance = self._posterior.mass_before(median + 1) - self._posterior.mass_before(median)

    @property
    def estimate(self) -> Estimate:
        letters = self._lexicon.letters(self._median)
        mask = self._lexicon.mask(letters, self._shape, fit_within(self._shape, WORKING_SIDE))
        patch = MaskPatch.of(mask, self._shape)
        return Estimate(mask=patch, confidence=min(self._chance, 1.0), letters=letters)

    @property
    def progress(self) -> float:
        size = self._lexicon.size
        return min(math.log(max(self._chance * size, 1)) / math.log(size), 1.0)

    def is_settled(self) -> bool:
        return self._chance >= SETTLED

    def ask(self, rng: np.random.Generator) -> Query:
        return self._query("order", self._posterior.choose(rng))

    def control(self, decoy: bool) -> Query:
        size = self._lexicon.size
        if self._median < size - 1 and not decoy:
            return self._query("order", size - 1)
        return self._query("confirm", (self._median + size // 2) % size)

    def offer(self) -> Query:
        return self._query("confirm", self._median)

    def wanted(self, spare_time: bool) -> None:
        """Ellipses need nothing from the image."""

    def snapshot(self) -> bytes:
        return b""  # replaying the log is as quick

    def _centre_weights(self, hint: Hint | None) -> Floats:
        """The prior over the first two letters, which are an ellipse's row and column."""
        rows, columns = self._lexicon.alphabets[:2]
        if hint is None or rows * columns > _MOST_CENTRES:
            return np.ones(1)
        spreads = 0.08 * np.array(hint.box[2:] if hint.box else [max(self._shape)] * 2)
        across, down = (
            np.exp(
                -((np.arange(count) + 0.5 - at * count / side) ** 2)
                / (0.5 + 2 * (spread * count / side) ** 2)
            )
            for count, at, side, spread in zip(
                (columns, rows), centre_of(hint), self._shape[::-1], spreads, strict=True
            )
        )
        weights = np.outer(down, across)
        return np.asarray(weights + _ELSEWHERE * max(weights.mean(), 1e-9))

    def _query(self, kind: QuestionKind, entry: int) -> Query:
        word = Word(letters=self._lexicon.letters(entry), alphabet=self._lexicon.alphabets)
        return Query(kind, word, whole_image(self._shape))

    def _estimate_rates(
        self, entries: list[int], signals: list[float], channels: Channels
    ) -> tuple[float, float]:
        edges = np.unique([0, *entries, self._lexicon.size])
        means_yes = (edges[:-1] >= np.reshape(entries, (-1, 1))).astype(np.float32)
        joint = explain(means_yes, channels.likelihoods(signals), channels.prior)
        return channels.mean_rates(joint @ np.diff([self._prior.mass_before(e) for e in edges]))
