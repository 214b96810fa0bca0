"""The finder that goes by name. It needs no example, and is corrected by any that it is given."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from scipy.special import expit

from ...common.arrays import Floats, Indices
from ...common.imaging.picture import Picture
from ...common.messages.objects import Example, Found, FoundObject, Wanted
from ...common.values import Value
from ..finder.learned import MAGIC
from .adaptation import Adaptation, Rows
from .catalogue import describe_detector
from .proposals import Proposals, propose
from .rater import Rater, image_signs, load_rater, worth_keeping
from .verdicts import Verdicts, judge

NAMED = b'{"kind":"named"'  # how a saved one begins, after the mark of all finders
MOST_EXAMPLES = 100  # the last ones are used
# Masks for faint boxes take several times as long as the rest. They are made once those boxes alone
# fit this many of the examples' objects and this share, and kept on if half as many are then found.
FAINT_COUNT, FAINT_SHARE = 4, 1 / 3
PRIOR_UNSEEN = 8  # the shipped count of unseen objects weighs as much as this many counted ones


class NamedFinder(Value):
    kind: Literal["named"] = "named"
    wanted: Wanted
    with_faint: bool = False
    adaptation: Adaptation | None = None
    unseen_factor: float = 1

    def chances(self, proposals: Proposals, rater: Rater) -> Floats:
        rows = _rows(proposals, rater)
        adaptation = self.adaptation if proposals.outlines else None
        return np.asarray(expit(adaptation.corrected(rows) if adaptation else rows.log_odds))

    def kept(self, proposals: Proposals, rater: Rater) -> Indices:
        """A slight correction changes what is stated, but would only add noise to this choice."""
        is_decisive = self.adaptation and self.adaptation.is_decisive
        chances = (
            self.chances(proposals, rater) if is_decisive else expit(rater.log_odds(proposals))
        )
        return worth_keeping(proposals, chances, rater.qualities(proposals))

    def find(self, picture: Picture) -> Found:
        proposals, rater = propose(picture, self.wanted, self.with_faint), load_rater()
        chances, qualities = self.chances(proposals, rater), rater.qualities(proposals)
        kept = self.kept(proposals, rater)
        objects = [
            FoundObject(
                category=self.wanted.categories[proposals.boxes.categories[row]],
                real=float(chances[row]),
                ranked=rater.ranked(proposals.outlines[row], float(qualities[row])),
            )
            for row in kept
        ]
        unseen = self.unseen_factor * _unseen(proposals, rater)
        return Found(objects=objects, missed=unseen + float(np.delete(chances, kept).sum()))

    def to_bytes(self) -> bytes:
        return MAGIC + self.model_dump_json().encode()


def learn_by_name(
    wanted: Wanted, examples: Sequence[Example], picture_of: Callable[[str], Picture]
) -> NamedFinder:
    describe_detector(wanted.detector).columns(wanted.categories)  # an unknown name fails now
    examples = [it for it in examples if it.objects or it.removed or it.complete][-MOST_EXAMPLES:]

    def judged(with_faint: bool) -> list[tuple[Proposals, Verdicts]]:
        proposed = [propose(picture_of(each.image), wanted, with_faint) for each in examples]
        return [
            (proposals, judge(proposals, example, wanted.categories))
            for proposals, example in zip(proposed, examples, strict=True)
        ]

    pairs = judged(with_faint=False)
    enough = max(FAINT_COUNT, FAINT_SHARE * sum(len(example.objects) for example in examples))
    if sum(verdicts.faint_only for _, verdicts in pairs) >= enough:
        deeper = judged(with_faint=True)
        finder = _fitted(wanted, deeper, with_faint=True)
        if sum(_faint_gain(finder, *pair) for pair in deeper) >= enough / 2:
            return finder
    return _fitted(wanted, pairs, with_faint=False)


def _fitted(
    wanted: Wanted, pairs: list[tuple[Proposals, Verdicts]], with_faint: bool
) -> NamedFinder:
    return NamedFinder(
        wanted=wanted,
        with_faint=with_faint,
        adaptation=_adapt(pairs),
        unseen_factor=_unseen_factor(pairs),
    )


def _faint_gain(finder: NamedFinder, proposals: Proposals, verdicts: Verdicts) -> int:
    """The real faint boxes that it keeps, less the false ones."""
    kept = finder.kept(proposals, load_rater())
    kept = kept[(kept >= proposals.boxes.strong_count) & verdicts.is_judged[kept]]
    return 2 * int(verdicts.is_real[kept].sum()) - len(kept)


def _adapt(pairs: list[tuple[Proposals, Verdicts]]) -> Adaptation | None:
    parts = [
        [
            column[verdicts.is_judged]
            for column in (*rows, verdicts.is_real, np.full(len(verdicts.matches), number))
        ]
        for number, (proposals, verdicts) in enumerate(pairs)
        if verdicts.is_judged.any() and (rows := _rows(proposals, load_rater()))
    ]
    if not parts:
        return None
    *columns, is_real, images = map(np.concatenate, zip(*parts, strict=True))
    return Adaptation.fit(Rows(*columns), is_real, images)


def _unseen_factor(pairs: list[tuple[Proposals, Verdicts]]) -> float:
    rater = load_rater()
    counted = sum(verdicts.unseen for _, verdicts in pairs)
    expected = sum(verdicts.seen_share * _unseen(proposals, rater) for proposals, verdicts in pairs)
    # The further the examples are beyond what was expected, the less that expectation weighs.
    prior = PRIOR_UNSEEN * min(1, (expected + 0.5) / (counted + 0.5)) ** 2
    return (counted + prior) / (expected + prior)


def _rows(proposals: Proposals, rater: Rater) -> Rows:
    sizes = np.log(proposals.areas / proposals.image_area)
    return Rows(rater.log_odds(proposals), proposals.boxes.categories, sizes, proposals.appearances)


def _unseen(proposals: Proposals, rater: Rater) -> float:
    return float(rater.unseen(image_signs(proposals, rater.log_odds(proposals)))[0])
