"""The learned quality model: what it holds, and how it rates a set of candidates.

Each candidate is first rated alone. The best few are then rated again beside their rivals, since
a mask is doubtful mostly when a quite different one is nearly as good.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.choices import TaskKind
from ...common.files import replacing
from ...common.masks.geometry import Mask
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import Candidate, CandidateSet, MaskRequest, Ranking
from ...common.values import Value
from ..intervals import Intervals
from ..model_files import load_model
from .canvas import lay_out
from .familiarity import Familiarity
from .features import Description, HintKind, describe, grid_over, view_of
from .finalists import MAJORITIES, Finalists, choose_finalists, shortlist, tally
from .forest import Forest
from .many import holds_many
from .perceptron import Perceptron
from .saliency import patch_inputs, saliency_features

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "learned.json"
VOTING_SIDE = 640
SHARPEN_ABOVE, SHARPEN_BELOW = 384, 0.35  # the view's side in pixels, and the object's share of it


class Panel(Value):
    """Trees and a network err differently, so their mean does better than either."""

    trees: Forest
    network: Perceptron

    @classmethod
    def mean(cls, panels: Sequence[Self]) -> Self:
        return cls(
            trees=Forest.mean([panel.trees for panel in panels]),
            network=Perceptron.mean([panel.network for panel in panels]),
        )

    def predict(self, features: Singles) -> Singles:
        return (self.trees.predict(features) + self.network.predict(features)) / 2


class Judge(Value):
    """The parts of the model that serve requests with one kind of hint."""

    first_round: Perceptron
    final_round: Panel
    intervals: Intervals
    prospects: dict[TaskKind, Forest] = {}


class LearnedModel(Value):
    format: Literal["maskwright-learned-1"] = "maskwright-learned-1"
    general_saliency: Perceptron
    saliency: Perceptron
    judges: dict[HintKind, Judge]
    familiarity: Familiarity | None = None  # a model trained by release 0.1 has none
    tracer: Perceptron | None = None  # redraws the edge of a search's best mask. Nor has it this

    def unfamiliarity(self, search: CandidateSet) -> float:
        return self.familiarity.unfamiliarity(search.evidence["patches"]) if self.familiarity else 0

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.model_dump_json().encode())


class Ratings(NamedTuple):
    """Entries are the candidates, then the voted masks."""

    qualities: Singles
    best_first: NDArray[np.intp]  # the entries that may be the answer, best first
    shortlist: list[int]  # places in the ranking
    best_mask: Mask  # on the description's grid
    summary: Singles  # the best entry's features and quality, from which prospects are foreseen


def load_learned_model(path: Path | None = None) -> LearnedModel:
    complaint = "is not a quality model for the neural method. `maskwright train` makes one."
    return load_model(path or SHIPPED_MODEL, LearnedModel.model_validate_json, complaint)


def rate(candidates: CandidateSet, model: LearnedModel) -> Ranking:
    if not candidates.evidence:
        mask, origin = candidates.masks[0], candidates.origins[0]
        unknown = Candidate(mask=mask, origin=origin, quality=0, low=0, high=1)
        return Ranking(ranked=[unknown])
    description = describe(candidates)
    finalists, ratings = deliberate(description, model)
    traced = None
    if model.tracer and (canvas := lay_out(description, ratings.best_mask, ratings.qualities)):
        traced = canvas.draw(model.tracer.odds(canvas.features))
    return as_ranking(candidates, description, model, finalists, ratings, traced)


def as_ranking(
    candidates: CandidateSet,
    description: Description,
    model: LearnedModel,
    finalists: Finalists,
    ratings: Ratings,
    traced: MaskPatch | None,
) -> Ranking:
    """`traced` takes the place of the best mask."""
    judge = model.judges[description.hint_kind]
    masks = [*candidates.masks, *_voted_patches(candidates, finalists)]
    origins = [*candidates.origins, *["sam-vote"] * len(finalists.voted)]
    if traced:
        masks[ratings.best_first[0]], origins[ratings.best_first[0]] = traced, "sam-traced"
    ranked = []
    for entry in ratings.best_first:
        quality = float(ratings.qualities[entry])
        low, high = judge.intervals.around(quality)
        ranked.append(
            Candidate(mask=masks[entry], origin=origins[entry], quality=quality, low=low, high=high)
        )
    prospects = {
        kind: float(forest.predict(ratings.summary[None])[0])
        for kind, forest in judge.prospects.items()
    }
    # An expert who picks can always keep the best mask, and gains nothing without a choice.
    least, most = ranked[0].quality, 1 if len(ratings.shortlist) > 1 else ranked[0].quality
    prospects["pick"] = float(np.clip(prospects.get("pick", 0), least, most))
    ranking = Ranking(
        ranked=ranked,
        shortlist=ratings.shortlist,
        prospects=prospects,
        holds_many=description.hint_kind == "none"
        and holds_many(description, ratings.best_mask, ranked[0].quality),
        is_adaptable=description.picture is not None,
        follow_up=_sharpening(candidates, ranked[0].mask),
    )
    if description.hint_kind == "none":
        return ranking.on_unfamiliar_image(model.unfamiliarity(candidates))
    return ranking


def deliberate(description: Description, model: LearnedModel) -> tuple[Finalists, Ratings]:
    judge = model.judges[description.hint_kind]
    features = first_features(description, saliency_maps(description, model))
    rough = judge.first_round.predict(features)
    finalists = choose_finalists(description, features, rough)
    final = judge.final_round.predict(finalists.features)
    return finalists, conclude(description, rough, finalists, final)


def saliency_maps(description: Description, model: LearnedModel) -> list[Singles]:
    if description.patches is None:
        return []
    patches = description.patches.astype(np.float32)
    heads = (model.general_saliency, True), (model.saliency, False)
    return [head.predict(patch_inputs(patches, general)) for head, general in heads]


def first_features(description: Description, maps: list[Singles]) -> Singles:
    return np.hstack([description.features, saliency_features(description, maps)])


def conclude(
    description: Description, rough: Singles, finalists: Finalists, final: Singles
) -> Ratings:
    voted = len(rough) + np.arange(len(finalists.voted))
    entries = np.r_[finalists.rows, voted]
    # Those that went out in the first round cannot win.
    qualities = np.minimum(np.r_[rough, final[len(finalists.rows) :]], final.max() * 0.99)
    qualities[entries] = final
    summary = np.append(finalists.features[final.argmax()], final.max())
    return in_order(description, finalists, qualities, summary)


def in_order(
    description: Description, finalists: Finalists, qualities: Singles, summary: Singles
) -> Ratings:
    count = len(description.eligible)
    eligible = np.r_[np.flatnonzero(description.eligible), count : len(qualities)]
    best_first = eligible[np.argsort(-qualities[eligible], kind="stable")]
    masks: Mask = np.concatenate([description.masks(np.arange(count)), finalists.voted])
    offered = shortlist(masks[best_first], qualities[best_first])
    return Ratings(qualities, best_first, offered, masks[best_first[0]].copy(), summary)


def _voted_patches(candidates: CandidateSet, finalists: Finalists) -> list[MaskPatch]:
    """Hold the vote again at a size that keeps the edges."""
    if not len(finalists.voted):
        return []
    view, shape = view_of(candidates), candidates.masks[0].image_shape
    grid = grid_over(view, VOTING_SIDE)
    masks = np.array([candidates.masks[row].render(grid, view) for row in finalists.voters])
    support = tally(masks, finalists.votes)
    voted = [np.uint8(255) * (support >= majority) for majority in MAJORITIES]
    if grid[1] < view[2]:  # it will be enlarged, and should not show steps
        voted = [cv2.GaussianBlur(coverage, (0, 0), 0.8) for coverage in voted]
    return [MaskPatch.of(coverage, shape, view) for coverage in voted]


def _sharpening(candidates: CandidateSet, best: MaskPatch) -> MaskRequest | None:
    """Ask for a zoomed pass if the best mask is small, and the picture has more detail to give."""
    _, _, width, height = view_of(candidates)
    is_small = max(best.window[2] / width, best.window[3] / height) < SHARPEN_BELOW
    if candidates.request.kind == "score" or not is_small or max(width, height) <= SHARPEN_ABOVE:
        return None
    return MaskRequest(kind="sharpen", mask=best, primary=False)
