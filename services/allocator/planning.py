"""Decide what to buy next."""

import json
from collections.abc import Iterable

from ..common.choices import TaskKind
from .options import BatchOptions
from .plans import CurvePoint, Directive, Plan, QualityReport, Report, Situation


def plan(options: BatchOptions, situation: Situation, summaries: Iterable[str]) -> Plan:
    """The next wave for a batch, from every item's summary in any order."""
    rows = [json.loads(summary) for summary in summaries]
    busy = sum(row[2] for row in rows)
    rows = sorted((row for row in rows if row[3] is not None), key=lambda r: (not r[6], r[3], r[0]))
    kind: TaskKind = "outline" if options.strategy == "coarse" else "draw"
    price, left = options.prices.ms(kind), situation.budget_ms - situation.committed_ms
    mean = sum(row[3] for row in rows) / max(len(rows), 1)
    curve = [CurvePoint(seconds=situation.committed_ms / 1000, quality=mean)]
    directives = []
    for index, revision, is_busy, quality, touched, versions, requested, failed in rows:
        if is_busy or (touched and not requested):
            continue
        gain = max(options.workforce_quality - quality, 0) / len(rows)
        curve.append(
            CurvePoint(seconds=curve[-1].seconds + price / 1000, quality=curve[-1].quality + gain)
        )
        if left >= price:
            left -= price
            directives.append(Directive(index, revision, "buy", kind))
        elif options.strategy == "coarse" and versions == 1 and not failed:
            directives.append(Directive(index, revision, "refine"))
    report = Report(
        quality=QualityReport(mean=mean, low=mean, high=mean), expected_quality=mean, curve=curve
    )
    if not situation.started:
        return Plan([], report, False, 0, False)
    return Plan(directives, report, not directives and not busy, 0, False)
