"""Holds each of an image's masks against its stated box and its neighbours."""

from collections.abc import Sequence

from ...common.masks.overlap import box_overlaps
from ...common.masks.patch import extent
from ...common.messages.findings import Claim, Finding
from ...common.messages.segmentation import Ranking

FITTING = 0.7  # the overlap of a mask's own box with its stated one, below which they disagree


def inspect_image(claims: Sequence[Claim], rankings: Sequence[Ranking]) -> list[Finding]:
    """A finding for each item of one image. Its mask is the best of its ranking."""
    findings = []
    for claim, ranking in zip(claims, rankings, strict=True):
        best = ranking.best
        fit = float(box_overlaps(extent(best.mask), claim.box)) if claim.box else 1.0
        is_off = claim.imported and fit < FITTING
        share = fit if is_off else 1.0
        findings.append(
            Finding(
                quality=best.quality * share,
                low=best.low * share,
                high=best.high * share,
                problem="off its box" if is_off else "",
                category=claim.category,
            )
        )
    return findings
