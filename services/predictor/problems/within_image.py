"""Holds each of an image's masks against its stated box and its neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...common.masks.geometry import Box, bounding_box, clip_box, shared_box_area
from ...common.masks.overlap import box_overlaps, mask_overlap
from ...common.masks.patch import MaskPatch, extent
from ...common.messages.findings import Claim, Finding
from ...common.messages.segmentation import Ranking

POOR, DOUBTFUL = 0.5, 0.85  # qualities below which any mask, and a plain rectangle, has a problem
SLACK, SLACK_PIXELS = 0.02, 1  # a stated box's side may be out by this share, and these pixels
FITTING, ASTRAY = 0.75, 0.25  # overlaps of a mask's own box with its stated one
FILLED = 0.98  # the share of its box that a rectangle covers
SAME, SAME_ACROSS_CATEGORIES = 0.75, 0.9  # a coat is much of a person, so the second is stricter
SAME_BOX = 0.6  # stated boxes that overlap less are of two objects, even if their masks are one
RIVALS = 4  # the neighbours, by their boxes, that a mask is compared with pixel by pixel


def inspect_image(claims: Sequence[Claim], rankings: Sequence[Ranking]) -> list[Finding]:
    """A finding for each item of one image. Its mask is the best of its ranking."""
    findings = [_alone(claim, ranking) for claim, ranking in zip(claims, rankings, strict=True)]
    masks = [ranking.best.mask for ranking in rankings]
    for item, original, overlap in _copies(claims, masks, findings):
        own, other = claims[item].box, claims[original].box
        is_astray = own and other and box_overlaps(own, other) < SAME_BOX
        problem = "wrong object" if is_astray else "duplicate"
        findings[item] = findings[item].lowered(1 - overlap, problem)
    return findings


def _alone(claim: Claim, ranking: Ranking) -> Finding:
    best = ranking.best
    finding = Finding(
        quality=best.quality,
        low=best.low,
        high=best.high,
        category=claim.category,
        appearance=None if claim.is_crowd else ranking.appearance,
    )
    inside = best.mask.coverage >= 128
    if not inside.any():
        return finding.lowered(0, "empty")
    # The computer's own mask was made from the box, and its quality already allows for the fit.
    fit = _fit(best.mask, claim) if claim.imported else 1
    finding = finding.lowered(fit * min(1, fit / max(best.quality, 1e-6)))
    if claim.box and fit < FITTING:
        return finding.lowered(1, _misfit(extent(best.mask), claim.box))
    if claim.is_crowd:
        return finding
    _, _, width, height = bounding_box(inside)
    if claim.imported and best.quality < DOUBTFUL and inside.sum() >= FILLED * width * height:
        return finding.lowered(1, "filled box")
    return finding.lowered(1, "poor mask" if finding.quality < POOR else "")


def _fit(mask: MaskPatch, claim: Claim) -> float:
    """The overlap of a mask's own box with the stated one, forgiving each side a little."""
    if not claim.box:
        return 1
    if not (stated := clip_box(claim.box, mask.image_shape)):
        return 0
    own, wanted = (np.reshape(box, (2, 2)).cumsum(axis=0) for box in (extent(mask), stated))
    slack = SLACK * np.array(stated[2:]) + SLACK_PIXELS
    near, far = own + np.clip(wanted - own, -slack, slack)
    return float(box_overlaps([*near, *(far - near)], stated))


def _misfit(own: Box, stated: Box) -> str:
    own_area, stated_area = own[2] * own[3], stated[2] * stated[3]
    if shared_box_area(own, stated) > 0.9 * own_area:
        return "part missing"
    if box_overlaps(own, stated) < ASTRAY:
        return "wrong object"
    return "shifted" if own_area < 1.25 * stated_area else "outside its box"


def _copies(
    claims: Sequence[Claim], masks: Sequence[MaskPatch], findings: Sequence[Finding]
) -> Iterator[tuple[int, int, float]]:
    """Each item whose mask a better item already has, that item, and their masks' overlap."""
    boxes = np.array([extent(mask) for mask in masks])
    singles = [item for item, claim in enumerate(claims) if not claim.is_crowd]
    is_kept = np.zeros(len(masks), bool)
    for item in sorted(singles, key=lambda item: -findings[item].quality):
        nearness = box_overlaps(boxes[item], boxes) * is_kept
        near = np.flatnonzero(nearness > SAME / 2)
        for other in near[np.argsort(-nearness[near])[:RIVALS]].tolist():
            overlap = mask_overlap(masks[item], masks[other])
            is_alike = claims[item].category == claims[other].category
            if overlap >= (SAME if is_alike else SAME_ACROSS_CATEGORIES):
                yield item, other, overlap
                break
        else:
            is_kept[item] = True
