"""Chooses among SAM's masks by what the clicks mean, and makes the chosen one obey them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ...common.masks.geometry import Box
from ...common.messages.clicks import Click
from .looks import Field, Look

# What counts for or against a mask, beside SAM's own score.
DISOBEDIENCE = 0.5  # for each click that it goes against
MISFIT = 0.2  # for each factor of e between its side and the usual object's
SINGLE = 0.1  # for SAM's single answer, which it was trained to give to all but a first click

USUAL_BOX = 1.2  # the side of a usual object's box, over the root of its area
FIRMNESS = 4.0  # the least logit, in or out, under a click that corrects the mask
MARGIN = 1.5  # the same under an earlier click that SAM has gone against
SPREAD = 0.25  # how far such a click reaches, as a share of the mask's side


def best_mask(
    look: Look,
    clicks: Sequence[Click],
    box: Box | None,
    previous: Field | None,
    object_side: float | None,
) -> Field:
    """The mask after the last of `clicks`. `previous` is the one before it, on the look's grid."""
    answers = look.ask(clicks, box, previous)
    if previous or box:
        answers[0] = replace(answers[0], score=answers[0].score + SINGLE)
    elif object_side:
        # Among touching cells a point gets the whole clump. A box of the usual size does not.
        (x, y, _), side = clicks[-1], USUAL_BOX * object_side
        answers += look.ask(clicks, (x - side / 2, y - side / 2, side, side))
    if not box:
        answers = [_clicked_parts(answer, clicks) for answer in answers]
    best = max(answers, key=lambda answer: _merit(answer, clicks, None if box else object_side))
    if previous and clicks:
        best = _corrected(best, previous, clicks[-1])
    for click in clicks:
        if _goes_against(best, [click]):
            best = _pressed(best, click, MARGIN, SPREAD * math.sqrt(np.count_nonzero(best.mask)))
    return best


def _clicked_parts(field: Field, clicks: Sequence[Click]) -> Field:
    """SAM can answer a point with every object of its kind. Only the clicked parts are meant."""
    count, parts = cv2.connectedComponents(field.mask.view(np.uint8))
    is_meant = np.zeros(count, bool)
    is_meant[parts[field.cells_of([click for click in clicks if click[2]])]] = True
    if is_meant[1:].all() or not is_meant[1:].any():
        return field
    others = field.mask & ~is_meant[parts]
    return replace(field, logits=np.where(others, np.float32(-FIRMNESS), field.logits))


def _goes_against(field: Field, clicks: Sequence[Click]) -> int:
    return int((field.mask[field.cells_of(clicks)] != [on for *_, on in clicks]).sum())


def _merit(field: Field, clicks: Sequence[Click], object_side: float | None) -> float:
    misfit = abs(math.log(field.side / object_side)) if object_side else 0
    return field.score - DISOBEDIENCE * _goes_against(field, clicks) - MISFIT * misfit


def _corrected(field: Field, previous: Field, click: Click) -> Field:
    """A click that is far from the edge stands for a large error, and so reaches as far."""
    rows, columns = np.nonzero(previous.mask == click[2])
    if not (_goes_against(previous, [click]) and previous.mask.any() and len(rows)):
        return field
    row, column = field.cells_of([click])
    reach = math.sqrt(((rows - row) ** 2 + (columns - column) ** 2).min())
    return _pressed(field, click, FIRMNESS, reach)


def _pressed(field: Field, click: Click, least: float, reach: float) -> Field:
    """Bend the logits round a click until they say what it does. `reach` is in cells."""
    row, column = field.cells_of([click])
    sign = 1 if click[2] else -1
    lack = max(least - sign * field.logits[row, column].item(), 0)
    cells = np.arange(len(field.logits))
    down, across = (np.exp(-(((cells - at) / max(reach, 1)) ** 2) / 2) for at in (row, column))
    bump = (sign * lack * np.outer(down, across)).astype(np.float32)
    return replace(field, logits=field.logits + bump)
