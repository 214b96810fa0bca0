"""Holds each item against the rest of its category."""

from collections.abc import Sequence

from ...common.messages.findings import Finding


def compare_with_categories(findings: Sequence[Finding]) -> list[Finding]:
    """The final findings, in the same order, from those of `inspect_image` for every image."""
    return [finding.model_copy(update={"appearance": None}) for finding in findings]
