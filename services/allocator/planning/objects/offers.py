"""Every task that could be bought, on items and on views, in the order of gain for its price."""

import numpy as np

from ....common.arrays import Flags, Floats
from ...model.summaries import CHECK, CLICK
from ..control import QualityControl
from ..knapsack import Steps
from ..strategies import LEAST_GAIN
from .assessment import ObjectAssessment
from .control import FindControl

_MOST_FINDS = 4  # in a view, before it is left as it is


def offers(assessment: ObjectAssessment, control: QualityControl, finds: FindControl) -> Steps:
    """Rows are the items and then the views. An item's option is a kind, and a view has one."""
    view_prices = assessment.find_prices()
    view_gains = np.where(_may_be_looked_over(assessment, finds), assessment.view_gains, np.nan)
    prices, gains = _item_offers(assessment, np.nan_to_num(view_gains / view_prices))
    rows = assessment.rows
    gains[~(control.workable() & rows["has_mask"] & ~rows["busy"])] = np.nan
    no_others = np.full((len(view_gains), gains.shape[1] - 1), np.nan)
    return Steps.best_first(
        np.r_[prices * control.copies, np.c_[view_prices, no_others]],
        np.r_[gains, np.c_[view_gains, no_others]],
        LEAST_GAIN,
    )


def _item_offers(assessment: ObjectAssessment, view_rates: Floats) -> tuple[Floats, Floats]:
    """A false item is left to its view's find, unless a task on it alone is the better buy."""
    views = assessment.views
    prices, gains = assessment.item_options(assessment.doubt)
    rates = np.nan_to_num(gains / prices).max(axis=1, initial=0)
    is_left = rates <= views.for_rows(view_rates * ~views.seen)
    prices, gains = assessment.item_options(assessment.doubt * ~is_left)
    # Clicks and a check with clicks after it lead to the same mask. The cheaper is on offer.
    is_direct = gains[:, CLICK] / prices[:, CLICK] >= gains[:, CHECK] / prices[:, CHECK]
    gains[is_direct, CHECK] = np.nan
    gains[~np.isnan(gains[:, CHECK]), CLICK] = np.nan
    return prices, gains


def _may_be_looked_over(assessment: ObjectAssessment, finds: FindControl) -> Flags:
    views = assessment.views

    def is_allowed(view: int) -> bool:
        survey = views.survey_of(view)
        if survey.is_example or (survey.failed and not survey.finder):
            return False
        tries = [each for each in survey.finds.values() if each.view == views.each[view].box]
        if any(each.is_open for each in tries) or len(tries) >= _MOST_FINDS:
            return False
        return not survey.finds or finds.kept_from(view) is not None

    can_buy = "find" in assessment.options.kinds
    return np.array([can_buy and is_allowed(view) for view in range(len(views.each))], bool)
