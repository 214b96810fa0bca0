"""One object an image: what examples add, what the tracer adds, and the hard cases."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...common.formats.labelled import Reference, Sample, by_set
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest
from ...common.progress import progress
from ...local.candidate_cache import CandidateCache
from ...predictor.adapted.adaptation import Adaptation
from ...predictor.adapted.fitting import Shown, fit_adaptation
from ...predictor.adapted.reading import Reading
from ...predictor.learned.model import LearnedModel, load_learned_model
from ...segmenter.networks.cache import feature_cache
from ..experiments.quality import POOLED, boundary_jaccard, find_all
from ..held_out import HeldOut, Split, is_for_tuning
from ..report import mean_and_error, print_rows, print_table, save_results

EXAMPLES, DRAWS = 10, 2


class Score(NamedTuple):
    jaccard: float
    boundary: float
    stated: float


class _Case(NamedTuple):
    sample: Sample
    reference: Reference
    reading: Reading


Scores = dict[Sample, tuple[Score, Score]]  # before and after


def report(data: Path, out: Path, seed: int) -> None:
    held_out = HeldOut.read(data, feature_cache().folder or out / "cache")
    results = {
        "examples": tabulate(
            f"Without and with {EXAMPLES} examples, each set left out of the model",
            with_examples(held_out, seed),
        ),
        "tracer": tabulate("Without and with the tracer, grouped folds", with_tracer(held_out)),
        "hard cases": hard_cases(held_out),
    }
    save_results(out, "one-object", results)


def with_examples(held_out: HeldOut, seed: int, draws: int = DRAWS) -> Scores:
    """Each draw halves a set's groups. Examples from either half serve the other."""
    scores = {}
    for samples in progress(list(by_set(held_out.samples).values()), "Learning from examples"):
        model = load_learned_model(held_out.model(samples[0], "sets"))
        cases = list(_cases(held_out, samples, "sets"))
        taught: dict[Sample, list[Score]] = {case.sample: [] for case in cases}
        for draw in range(draws):
            for examples, others in split_for_examples(
                samples, np.random.default_rng([seed, draw])
            ):
                shown = [
                    Shown(case.reading, MaskPatch.of(case.reference.mask))
                    for case in cases
                    if case.sample in examples
                ]
                adaptation = fit_adaptation(shown, model)
                for case in (case for case in cases if case.sample in others):
                    taught[case.sample].append(_score(case, model, adaptation))
        for case in cases:
            after = Score(*np.mean(taught[case.sample], axis=0).tolist())
            scores[case.sample] = _score(case, model), after
    return scores


def split_for_examples(
    samples: Sequence[Sample], rng: np.random.Generator
) -> Iterator[tuple[set[Sample], set[Sample]]]:
    """Twice: some examples, and the images to score, which share no group with them."""
    groups = sorted({sample.group for sample in samples})
    half = set(rng.permutation(groups)[: len(groups) // 2].tolist())
    for side in (True, False):
        pool = [sample for sample in samples if (sample.group in half) == side]
        yield {pool[n] for n in rng.permutation(len(pool))[:EXAMPLES]}, set(samples) - set(pool)


def with_tracer(held_out: HeldOut) -> Scores:
    scores = {}
    for case in _cases(held_out, progress(held_out.samples, "Tracing edges"), "groups"):
        model = load_learned_model(held_out.model(case.sample, "groups"))
        plain = model.model_copy(update={"tracer": None})
        scores[case.sample] = _score(case, plain), _score(case, model)
    return scores


def hard_cases(held_out: HeldOut) -> dict[str, Any]:
    rows = {}
    for name, found in (
        ("touching nuclei", find_all(held_out, held_out.touching, "groups", "whole")),
        ("through a lens", find_all(held_out, held_out.samples, "groups", "lens")),
    ):
        if found:
            true = [each.actual[0] for each in found]
            stated = float(np.mean([each.predicted[0] for each in found]))
            rows[name] = [len(found), *mean_and_error(true), stated]
    header = ["", "n", "Jaccard", "s.e.", "stated"]
    print_table("Hard cases, grouped folds", header, [[name, *rows[name]] for name in rows])
    return {name: dict(zip(header[1:], row, strict=True)) for name, row in rows.items()}


def tabulate(title: str, scores: Scores) -> dict[str, Any]:
    parts = by_set(scores) | {POOLED: list(scores)}
    parts["less the tuning groups"] = [sample for sample in scores if not is_for_tuning(sample)]
    rows = {}
    for name, samples in parts.items():
        before, after = (
            np.array([scores[sample] for sample in samples]).reshape(-1, 2, 3).transpose(1, 2, 0)
        )
        rows[name] = {
            "n": len(samples),
            "Jaccard": before[0].mean(),
            "after": after[0].mean(),
            "s.e.": mean_and_error(after[0])[1],
            "s.e. of gain": mean_and_error(after[0] - before[0])[1],
            "boundary": before[1].mean(),
            "boundary after": after[1].mean(),
            "stated": before[2].mean(),
            "stated after": after[2].mean(),
        }
    print_rows(title, "set", rows)
    return rows


def _cases(held_out: HeldOut, samples: Iterable[Sample], split: Split) -> Iterator[_Case]:
    for sample in samples:
        model = load_learned_model(held_out.model(sample, split))
        found = CandidateCache(held_out.cache).find_candidates(sample.picture(), MaskRequest())
        yield _Case(sample, sample.reference(), Reading.of(found, model))


def _score(case: _Case, model: LearnedModel, adaptation: Adaptation | None = None) -> Score:
    """Without the zoomed second look at small objects."""
    ranking = (adaptation or Adaptation()).rank(case.reading, model)
    mask = ranking.best.mask.render()
    return Score(
        case.reference.jaccard(mask), boundary_jaccard(mask, case.reference), ranking.best.quality
    )
