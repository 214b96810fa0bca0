"""Measures the masks made from a data set's boxes, and how many planted label errors are found."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...common.imaging.picture import Picture
from ...common.masks.overlap import jaccard
from ...common.masks.patch import MaskPatch
from ...common.messages.findings import Claim, Finding
from ...common.messages.segmentation import MaskRequest, Ranking
from ...common.progress import progress
from ...local.candidate_cache import CandidateCache
from ...local.pipeline import run_requests
from ...predictor.problems.across_images import compare_with_categories
from ...predictor.problems.within_image import inspect_image
from ..annotations.label_errors import DUPLICATE, KINDS, SHARE, choose_errors, plant
from ..annotations.photos import Label, Photo
from ..annotations.stock_sam import stock_result
from ..report import Panel, mean_and_error, print_table, save_results

SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}  # COCO's areas
UNTOUCHED = "untouched"


@dataclass(frozen=True)
class Made:
    """The mask made from one box."""

    photo: str
    area: int
    actual: float
    stock: float | None


@dataclass(frozen=True)
class Planted:
    photo: str
    id: str
    error: str


def report_annotations(
    photos: Sequence[Photo], cache: Path, seed: int, with_stock: bool, out: Path
) -> None:
    boxes = _boxes_to_masks(photos, cache, with_stock)
    errors = _label_errors(photos, cache, seed)
    points = [[item[name] for item in boxes["items"]] for name in ("predicted", "actual")]
    series = {"boxes": (points[0], points[1])}
    panel = Panel("Boxes to masks", "predicted Jaccard", "true Jaccard", series, scatter=True)
    save_results(out, "annotations", {"boxes": boxes, "label errors": errors}, [panel])


def clustered_mean(values: ArrayLike, photos: Sequence[str]) -> tuple[float, float]:
    """The mean, and a standard error that allows for the objects of a photo being alike."""
    array, (_, groups) = np.asarray(values, np.float64), np.unique(photos, return_inverse=True)
    strays = np.bincount(groups, array - array.mean())
    return float(array.mean()), mean_and_error(strays)[1] * len(strays) / len(array)


def in_worst_fifth(items: Sequence[Planted], findings: Sequence[Finding]) -> list[bool]:
    """A duplicate counts as there if its original is, since removing either mends the pair."""
    order = np.argsort([finding.quality for finding in findings], kind="stable")
    worst = {(items[row].photo, items[row].id) for row in order[: round(SHARE * len(items))]}
    return [(item.photo, item.id) in worst for item in items]


def _boxes_to_masks(photos: Sequence[Photo], cache: Path, with_stock: bool) -> dict[str, Any]:
    made, findings, seconds = [], [], []
    for photo in progress(photos, "Boxes to masks"):
        picture, labels = photo.picture(), photo.labels()
        requests = [MaskRequest(box=label.box) for label in labels]
        started = time.process_time()
        rankings = run_requests(picture, requests)  # never from the cache, as it is timed
        claims = [Claim(category=label.category, box=label.box, imported=False) for label in labels]
        findings += inspect_image(claims, rankings)
        spent = time.process_time() - started
        stock = stock_result(picture, labels, cache) if with_stock else None
        seconds.append((spent, stock.seconds if stock else 0))
        for place, (label, ranking) in enumerate(zip(labels, rankings, strict=True)):
            actual = jaccard(ranking.best.mask.render(), label.mask)
            baseline = stock.jaccards[place] if stock else None
            made.append(Made(photo.name, int(label.mask.sum()), actual, baseline))
    rated = list(zip(made, compare_with_categories(findings), strict=True))

    groups = {
        name: [pair for pair in rated if least <= pair[0].area < most]
        for name, (least, most) in (SIZES | {"all": (0, np.inf)}).items()
    }
    rows = {name: _summarise_boxes(own, with_stock) for name, own in groups.items() if own}
    _print(f"Boxes to masks, in {len(photos)} photos", "objects", rows)
    ours, theirs = np.mean(seconds, axis=0).tolist()
    times = {"ours": ours} | ({"stock": theirs, "stock / ours": theirs / ours} if theirs else {})
    print_table("Time", ["", *times], [["processor seconds a photo", *times.values()]])
    items = [asdict(item) | {"predicted": finding.quality} for item, finding in rated]
    return rows | {"seconds": times, "items": items}


def _summarise_boxes(rated: Sequence[tuple[Made, Finding]], with_stock: bool) -> dict[str, Any]:
    measures = {"Jaccard": [item.actual for item, _ in rated]}
    if with_stock:
        measures["stock"] = [item.stock or 0 for item, _ in rated]
        measures["gain"] = [item.actual - (item.stock or 0) for item, _ in rated]
    measures |= {
        "predicted": [finding.quality for _, finding in rated],
        "MAE": [abs(finding.quality - item.actual) for item, finding in rated],
        "covered": [finding.low <= item.actual <= finding.high for item, finding in rated],
    }
    photos = [item.photo for item, _ in rated]
    return {"n": len(rated)} | {name: clustered_mean(own, photos) for name, own in measures.items()}


def _label_errors(photos: Sequence[Photo], cache: Path, seed: int) -> dict[str, Any]:
    categories = sorted({sample.category for photo in photos for sample in photo.samples})
    errors = choose_errors([len(photo.labels()) for photo in photos], np.random.default_rng(seed))
    items: list[Planted] = []
    findings: dict[bool, list[Finding]] = {True: [], False: []}
    for photo, own in progress(list(zip(photos, errors, strict=True)), "Scoring labels"):
        labels = plant(photo, own, categories, seed)
        rankings = _score(photo.picture(), labels, cache)
        items += [Planted(photo.name, label.id, label.error or UNTOUCHED) for label in labels]
        for has_boxes, found in findings.items():
            claims = [Claim(category=a.category, box=a.box if has_boxes else None) for a in labels]
            found += inspect_image(claims, rankings)
    results = {}
    for has_boxes, found in findings.items():
        name = "with stated boxes" if has_boxes else "without boxes"
        results[name] = _summarise_errors(items, compare_with_categories(found))
        _print(f"Planted errors in {len(items)} annotations, {name}", "kind", results[name])
    return results


def _score(picture: Picture, labels: Sequence[Label], cache: Path) -> list[Ranking]:
    requests = [MaskRequest(kind="score", mask=MaskPatch.of(a.mask), primary=False) for a in labels]
    return run_requests(picture, requests, segment=CandidateCache(cache).find_for_each)


def _summarise_errors(items: Sequence[Planted], findings: Sequence[Finding]) -> dict[str, Any]:
    is_found, problems = in_worst_fifth(items, findings), [finding.problem for finding in findings]
    copied = {
        (item.photo, item.id): row for row, item in enumerate(items) if item.error == DUPLICATE
    }
    groups: dict[str, list[int]] = {name: [] for name in (*KINDS, "all errors", UNTOUCHED)}
    for row, item in enumerate(items):
        if item.error != UNTOUCHED:
            groups[item.error].append(row)
            groups["all errors"].append(row)
        elif (copy := copied.get((item.photo, item.id))) is None:
            groups[UNTOUCHED].append(row)
        elif findings[row].quality < findings[copy].quality:
            problems[copy] = problems[row]
    rows = {}
    for name, own in groups.items():
        if own:
            photos = [items[row].photo for row in own]
            names = Counter(problems[row] for row in own if problems[row]).most_common(2)
            rows[name] = {
                "n": len(own),
                "in worst fifth": clustered_mean([is_found[row] for row in own], photos),
                "given a problem": clustered_mean([bool(problems[row]) for row in own], photos),
                "mostly": ", ".join(f"{problem} ({count})" for problem, count in names),
            }
    return rows


def _print(title: str, heading: str, rows: dict[str, dict[str, Any]]) -> None:
    """A pair is a mean and its standard error."""
    lines = [
        [name, *("{:.3f} ± {:.3f}".format(*c) if isinstance(c, tuple) else c for c in row.values())]
        for name, row in rows.items()
    ]
    print_table(title, [heading, *next(iter(rows.values()))], lines)
