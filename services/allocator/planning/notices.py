"""What the operator should know about a batch, and what to do about it."""

from collections.abc import Iterator

import numpy as np

from ..model.options import BatchOptions
from ..model.plan import Notice, QualityReport
from .assessment import Assessment
from .control import QualityControl

UNFAMILIAR = 0.5
_LEAST_DISPUTES = 3
_DISPUTED_SHARE = 0.3


def about_quality(quality: QualityReport) -> Iterator[Notice]:
    if quality.unfamiliarity >= UNFAMILIAR:
        yield Notice(
            code="unfamiliar",
            message="These images are unlike those that the quality model learned from, so "
            "their stated quality has been lowered and its interval widened.",
        )
    if not quality.checked_images:
        yield Notice(
            code="not_checked",
            message="The stated quality is the computer's own estimate, not yet checked by anyone.",
        )


def about_disputes(assessment: Assessment) -> Iterator[Notice]:
    calibration = assessment.calibration
    seen, disputed = calibration.confident_seen, calibration.confident_disputed
    if disputed >= max(_LEAST_DISPUTES, _DISPUTED_SHARE * seen):
        yield Notice(
            code="other_object",
            message=f"People disagreed with {disputed} of the {seen} confident masks they saw. "
            "The computer finds the most prominent object, which may not be the one you mean. "
            "Expected quality has been lowered. Hints or a larger budget will help.",
        )


def about_people(control: QualityControl, is_auditing: bool, *, done: bool) -> Iterator[Notice]:
    rows, barred = control.rows, control.trust.barred
    if barred:
        yield Notice(
            code="workers_barred",
            message=f"Workers who are barred: {len(barred)}. They get no more tasks, and their "
            "answers are set aside but paid. The list of workers says why, and can restore them.",
        )
    if len(control.trust.scores) == 1 and not barred:
        yield Notice(
            code="one_annotator",
            message="One person gave every answer. They are believed, and nobody has checked them.",
        )
    elif done and (doubted := np.count_nonzero(rows["doubtful"] & ~rows["accepted"])):
        yield Notice(
            code="unconfirmed",
            message=f"Surprising or disputed answers that nobody could settle: {doubted}. "
            "Their quality has been lowered, so they are among the worst masks.",
        )
    if unstaffed := np.count_nonzero(rows["unstaffed"]):
        yield Notice(
            code="too_few_workers",
            message=f"Images that went without a further opinion: {unstaffed}. "
            "Nobody came who had not already worked on them. A top-up offers them again.",
        )
    if control.options.trusted_workers and is_auditing:
        yield Notice(
            code="awaiting_auditors",
            message="The audit is under way. Only the batch's trusted workers are given its tasks.",
        )


def about_requests(unfunded: int) -> Iterator[Notice]:
    if unfunded:
        yield Notice(
            code="needs_budget",
            message=f"Images sent to a person that the budget does not cover: {unfunded}. "
            "Top it up to release them.",
        )


def about_target(
    options: BatchOptions, quality: QualityReport, *, is_fixed: bool, can_improve: bool
) -> Iterator[Notice]:
    """For a finished batch."""
    target = options.target_quality
    if target is None:
        return
    if quality.mean < target and is_fixed and quality.basis == "audited":
        yield Notice(
            code="auditors_imprecise",
            message=f"The masks agree with the auditors by {quality.mean:.3f}. The auditors' own "
            f"errors explain the gap to {target:g}, so nothing more was bought. "
            "Only trusted workers who draw exactly can confirm such a target.",
        )
    elif quality.mean < target:
        remedy = (
            "Top up the budget to go on."
            if can_improve
            else "No further task is expected to help, with drawings as good as this workforce's."
        )
        yield Notice(
            code="target_missed",
            message=f"The {quality.basis} quality is {quality.mean:.3f}, "
            f"short of the target of {target:g}. {remedy}",
        )
    elif quality.basis == "audited" and quality.low < target:
        yield Notice(
            code="target_uncertain",
            message=f"The audit puts the quality at {quality.mean:.3f}, but its 90% interval "
            f"reaches down to {quality.low:.3f}. A larger audit would narrow it.",
        )
    if quality.basis == "predicted" and options.audit_size:
        yield Notice(
            code="not_audited",
            message="The final masks were not audited, so their quality is only predicted. "
            "An audit needs enough budget for at least five tasks.",
        )
