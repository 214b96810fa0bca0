"""The images that the operator has sent to a person, which come before all other work."""

import numpy as np

from ..model.summaries import GOLD, NO_TASK, WORK, Rows
from .waves import Wave


def buy_requests(wave: Wave, rows: Rows) -> list[int]:
    """Returns those that the budget does not cover. Nothing cheaper takes their place."""
    waiting = np.flatnonzero((rows["requested"] != NO_TASK) & wave.free).tolist()
    unfunded = [
        row for row in waiting if not wave.buy(row, rows["requested"][row], reason="request")
    ]
    wave.free[unfunded] = False
    return unfunded


def make_room(wave: Wave, rows: Rows, unfunded: list[int]) -> bool:
    """Take back the plan's own tasks and buy no more, if a request can then be paid for."""
    is_planned = np.isin(rows["open_purpose"], (WORK, GOLD))
    within_reach = wave.left_ms + rows["open_ms"][is_planned].sum()
    if all(wave.prices[rows["requested"][row]] > within_reach for row in unfunded):
        return False
    wave.withdraw(is_planned)
    wave.left_ms = 0
    return True
