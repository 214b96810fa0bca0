"""One answer from several people's answers to the same task."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...common.masks.geometry import Box
from ...common.masks.overlap import box_overlaps, mask_overlap
from ...common.masks.patch import MaskPatch, extent
from ..model.items import Answer, MaskStore
from .checks import ALIKE, SAME_BOX, agreement


def consensus(answers: Sequence[Answer], standing: str, masks: MaskStore) -> Answer:
    """The majority's answer. The mask that stood when they were asked breaks ties."""
    found = [answer for answer in answers if not answer.no_object]
    if 2 * len(found) < len(answers):
        return Answer(no_object=True)
    if len(found) == 1:
        return found[0]
    if boxes := [answer.box for answer in found if answer.box]:
        return Answer(box=_central_box(boxes, extent(masks.get(standing))))
    if found[0].mask:
        return _joint_drawing(found, masks.get(standing), masks)
    votes = Counter(answer.choice for answer in found)
    # Candidates are offered best first, and any of them beats a refusal.
    return Answer(choice=min(votes, key=lambda choice: (-votes[choice], choice is None, choice)))


def _joint_drawing(answers: list[Answer], standing: MaskPatch, masks: MaskStore) -> Answer:
    """A vote on each pixel, among the most drawings that show one object."""
    drawn = [answer for answer in answers if not answer.unchanged]
    if 2 * len(drawn) < len(answers):
        return next(answer for answer in answers if answer.unchanged)
    groups = [[b for b in drawn if agreement(a, b, masks) >= ALIKE] for a in drawn]
    voters = [masks.get(answer.mask) for answer in max(groups, key=len) if answer.mask]
    if len(voters) % 2 == 0:
        voters.append(standing if mask_overlap(standing, voters[0]) >= ALIKE else voters[0])
    return Answer(mask=masks.put(_majority(voters) if voters[1:] else voters[0]))


def _central_box(boxes: list[Box], standing: Box) -> Box:
    """The mean of the boxes that lie near the best-supported one."""
    corners = np.array(boxes)
    overlaps = box_overlaps(corners[:, None], corners)
    centre = (overlaps.sum(axis=1) + box_overlaps(corners, standing) / 10).argmax()
    near = overlaps[centre] >= SAME_BOX * overlaps[centre, centre]
    x, y, width, height = corners[near].mean(axis=0).tolist()
    return x, y, width, height


def _majority(voters: list[MaskPatch]) -> MaskPatch:
    votes = np.zeros(voters[0].image_shape, np.uint8)
    for voter in voters:
        part, left, top = voter.render_part()
        votes[top : top + part.shape[0], left : left + part.shape[1]] += part
    return MaskPatch.of(votes > len(voters) // 2)
