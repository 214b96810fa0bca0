import numpy as np
import pytest

from maskwright.common.messages.findings import Finding
from maskwright.predictor.problems import across_images
from maskwright.predictor.problems.across_images import compare_with_categories

COUNTS = (200, 60, 20, 2, 1)
TRUE = np.repeat(np.arange(len(COUNTS)), COUNTS)


def findings_for(labels, distinctness, seed):
    rng = np.random.default_rng(seed)
    centres = distinctness * rng.normal(size=(len(COUNTS), 64))
    looks = (10 * (centres[TRUE] + rng.normal(size=(len(TRUE), 64)) + 2)).astype(np.int8)
    return [
        Finding(quality=0.9, low=0.8, high=1, category=f"kind {label}", appearance=look)
        for label, look in zip(labels, looks, strict=True)
    ]


def named(findings):
    return [item for item, finding in enumerate(findings) if finding.problem == "wrong category"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("at_once", [100, across_images.AT_ONCE])
def test_items_that_look_like_another_category_are_named(seed, at_once, monkeypatch):
    monkeypatch.setattr(across_images, "AT_ONCE", at_once)
    labels = TRUE.copy()
    labels[[5, 6, 210, 270]] = 1, 2, 0, 1
    sent = [f.model_dump_json() for f in findings_for(labels, 1, seed)]
    final = compare_with_categories([Finding.model_validate_json(text) for text in sent])
    assert named(final) == [5, 6, 210, 270]
    assert [item for item, f in enumerate(final) if f.quality < 0.5] == [5, 6, 210, 270]
    assert all(finding.appearance is None for finding in final)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("distinctness", [0, 0.2, 1])
def test_right_labels_are_left_alone_even_if_rare_or_alike(distinctness, seed):
    final = compare_with_categories(findings_for(TRUE, distinctness, seed))
    assert named(final) == []
    assert np.mean([finding.quality for finding in final]) > 0.89


def test_with_too_little_to_compare_nothing_changes():
    lone, few = findings_for(0 * TRUE, 1, 0), findings_for(np.arange(len(TRUE)) % 2, 1, 0)[195:205]
    for findings in (lone, few, [Finding(quality=0.9, low=0.8, high=1)] * 50, []):
        assert [f.quality for f in compare_with_categories(findings)] == [0.9] * len(findings)
