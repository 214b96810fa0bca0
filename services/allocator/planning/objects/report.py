"""What the operator is told of a batch of many objects."""

from collections.abc import Iterator

from ....common.messages.objects import UNLIKE
from ...model.plan import CurvePoint, Notice, Report, TargetTerms
from .. import notices
from ..knapsack import Steps
from ..strategies import curve
from .assessment import TARGET_MARGIN
from .work import Work

_UNLIKE_SHOWN = 24


def report(work: Work, steps: Steps, unfunded: int, *, done: bool) -> Report:
    assessment, control, options = work.assessment, work.control, work.options
    quality, audit, situation = assessment.report, assessment.audit, control.situation
    unlike = [s.number for s in work.views.surveys if s.is_unseen and s.unfamiliarity >= UNLIKE]
    is_untaught = done and options.learns and not (situation.finder or quality or options.detector)
    messages = [
        *(notices.about_quality(quality) if quality else ()),
        *_about_examples(len(unlike), is_untaught),
        *notices.about_people(
            control, bool(audit.members) and not assessment.is_audited, done=done
        ),
        *notices.about_requests(unfunded),
    ]
    if quality and done:
        can_improve = bool(len(steps.row))
        messages += notices.about_target(options, quality, is_fixed=False, can_improve=can_improve)
    told = Report(
        quality=quality,
        correction=assessment.correction,
        notices=messages,
        workers=control.trust.scores,
        progress=work.learning.progress(),
        unlike_examples=unlike[:_UNLIKE_SHOWN],
        target_terms=TargetTerms(margin=TARGET_MARGIN, check_seconds=audit.full_price_ms() / 1000),
    )
    if quality is None:
        return told
    awaited = min(quality.mean + assessment.gain_under_way, 1)
    start = CurvePoint(seconds=situation.committed_ms / 1000, quality=awaited)
    left_ms = situation.budget_ms - situation.committed_ms - work.reserve_ms
    gain = steps.within(left_ms, assessment.wanted_gain).gain.sum() / assessment.objects
    expected = min(awaited + float(gain), 1)
    return told.model_copy(
        update={"expected_quality": expected, "curve": curve(steps, start, assessment.objects)}
    )


def _about_examples(unlike: int, is_untaught: bool) -> Iterator[Notice]:
    if is_untaught:
        yield Notice(
            code="no_examples",
            message="Nobody has yet marked every object in an image, so there is nothing to learn "
            "from. Top up the budget, mark an image yourself, or add examples.",
        )
    if unlike:
        yield Notice(
            code="unlike_examples",
            message=f"Images that look unlike every example: {unlike}. The computer's objects in "
            "them are less to be trusted. Marking one or two of them will teach it the rest.",
        )
