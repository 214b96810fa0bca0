"""What was learned from a batch's examples, and how it changes the ranking of a search."""

from typing import Literal

from ...common.messages.segmentation import Ranking
from ...common.values import Value
from ..learned.canvas import lay_out
from ..learned.model import LearnedModel, as_ranking, in_order
from .choice import Choice
from .edge import Band, Edge
from .profile import Profile
from .reading import Reading


class Adaptation(Value):
    """It serves only the model that it was fitted on. A part that did not help is left out."""

    format: Literal["maskwright-adaptation-1"] = "maskwright-adaptation-1"
    examples: int = 0  # those that could be learned from
    before: float = 0  # their mean Jaccard index without it
    after: float = 0  # and with it, each by a fit that had not seen that example
    profile: Profile | None = None
    choice: Choice | None = None
    edge: Edge | None = None
    power: float = 1  # of every quality, which brings the stated ones nearer the examples' own

    @property
    def changes_masks(self) -> bool:
        return bool(self.choice or self.edge)

    def rank(self, reading: Reading, model: LearnedModel) -> Ranking:
        ratings, traced = reading.ratings, None
        if self.profile and self.choice:
            qualities = self.choice.qualities(reading, self.profile.signs(reading))
            ratings = in_order(reading.description, reading.finalists, qualities, ratings.summary)
        canvas = lay_out(reading.description, ratings.best_mask, ratings.qualities)
        if canvas and model.tracer:
            if self.profile and self.edge:
                odds = self.edge.odds(Band.of(canvas, model.tracer, self.profile.map(reading)))
            else:
                odds = model.tracer.odds(canvas.features)
            traced = canvas.draw(odds)
        ranking = as_ranking(
            reading.candidates, reading.description, model, reading.finalists, ratings, traced
        )
        if self.edge:  # SAM's zoomed mask would undo it
            ranking = ranking.model_copy(update={"follow_up": None})
        return ranking.raised_to(self.power)
