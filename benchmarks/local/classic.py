"""The two papers' algorithms beside scikit-image, OpenCV and dense NumPy."""

import time
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from skimage import color, data, segmentation

from maskwright.common.imaging.crops import filled_box
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.segmentation import MaskRequest
from maskwright.evaluation.simulation.people import EXPERT
from maskwright.lexicon.ellipses.posterior_matching import Posterior
from maskwright.lexicon.model.ellipses import ELLIPSE_LEXICONS
from maskwright.predictor.linear.model import assess_classic, load_linear_model
from maskwright.segmenter.classic.find import find_classic
from maskwright.segmenter.tools.grabcut import reach_of
from maskwright.segmenter.tools.refine import refine_classic

from ..harness import Row, median_seconds
from ..peers import plain_classic

TINY, PAPER, SMALL, LARGE = (116, 87), (400, 300), (640, 480), (4000, 3000)


def run() -> Iterator[Row]:
    yield from _candidates()
    yield from _tools(TINY)
    yield from _tools(SMALL)
    yield from _large_photos()
    yield _posterior()


def _scenes(size):
    """A horse cut from one photo and laid on another, so that the right mask is known."""
    horse = np.pad(~data.horse(), ((60, 40), (90, 70))).astype(np.uint8) * 255
    alpha = cv2.resize(horse, size, interpolation=cv2.INTER_LINEAR)
    pairs = [
        (data.chelsea(), data.rocket()),
        (data.immunohistochemistry(), data.coffee()),
        (data.retina()[300:1100, 300:1100], color.gray2rgb(data.grass())),
    ]
    for pair in pairs:
        front, back = (cv2.resize(photo, size, interpolation=cv2.INTER_AREA) for photo in pair)
        yield np.where(alpha[..., None] >= 128, front, back), alpha >= 128


def _timed(function):
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def _find(pixels):
    return assess_classic(find_classic(Picture(pixels), MaskRequest(method="classic")))


def _find_plainly(pixels, median):
    masks = plain_classic.candidates(pixels, median)
    load_linear_model().predict(np.array([plain_classic.features(mask) for mask in masks]))
    return masks


def _candidates():
    images = list(_scenes(PAPER))
    ours = np.mean([median_seconds(partial(_find, pixels)) for pixels, _ in images])
    best = np.mean([max(jaccard(r.mask.render(), m) for r in _find(p).ranked) for p, m in images])
    _find_plainly(images[0][0][:50, :50], plain_classic.histogram_median)
    for peer, median in (
        ("plain scikit-image", plain_classic.local_median),
        ("scikit-image with `rank.median`", plain_classic.histogram_median),
    ):
        runs = [(*_timed(partial(_find_plainly, p, median)), truth) for p, truth in images]
        its_best = np.mean([max(jaccard(m, truth) for m in masks) for masks, _, truth in runs])
        yield Row(
            "classic candidates, features, prediction, 400 x 300",
            ours,
            peer,
            np.mean([seconds for _, seconds, _ in runs]),
            f"best of eight: Jaccard {best:.3f} beside {its_best:.3f}",
        )


def _refine(pixels, tool, start):
    return refine_classic(Picture(pixels), MaskRequest(kind="refine", tool=tool, **start))


def _stock_chan_vese(pixels, mask, _allowed):
    return segmentation.morphological_chan_vese(color.rgb2gray(pixels), 200, mask) > 0


def _stock_grabcut(pixels, mask, allowed):
    labels = np.select([mask, allowed], [cv2.GC_PR_FGD, cv2.GC_PR_BGD], cv2.GC_BGD).astype(np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(pixels, labels, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
    return labels & 1 > 0


def _starts(size):
    """Each scene with an outline or a box: as a request, as a mask, and as far as it may grow."""
    for number, (pixels, truth) in enumerate(_scenes(size)):
        if number % 2:
            box = bounding_box(truth)
            mask = filled_box(box, truth.shape).render()
            yield pixels, truth, {"box": box}, mask, mask
        else:
            mask = EXPERT.outline(truth, np.random.default_rng(0))
            yield pixels, truth, {"mask": MaskPatch.of(mask)}, mask, reach_of(mask)


def _tools(size):
    cases = list(_starts(size))
    for peer, stock, tools in (
        ("`morphological_chan_vese`, 200 iterations", _stock_chan_vese, ("chan-vese", "lankton")),
        ("`cv2.grabCut`, 5 iterations", _stock_grabcut, ("grabcut",)),
    ):
        theirs = []
        for pixels, truth, _, mask, allowed in cases:
            result, seconds = _timed(partial(stock, pixels, mask, allowed))
            theirs.append((seconds, jaccard(result, truth)))
        its_seconds, its_quality = np.mean(theirs, axis=0)
        for tool in tools:
            ours = []
            for pixels, truth, start, _, _ in cases:
                call = partial(_refine, pixels, tool, start)
                ours.append((median_seconds(call, 3), jaccard(call().render(), truth)))
            seconds, quality = np.mean(ours, axis=0)
            note = f"Jaccard {quality:.3f} beside {its_quality:.3f}"
            yield Row(f"{tool}, {size[0]} x {size[1]}", seconds, peer, its_seconds, note)


def _large_photos():
    cases = [next(_starts(size)) for size in (LARGE, SMALL)]
    peer = "the same at 0.3 megapixels"
    large, small = (median_seconds(partial(_find, pixels)) for pixels, *_ in cases)
    yield Row("classic candidates, features, prediction, 12 megapixels", large, peer, small)
    for tool in ("grabcut", "chan-vese", "lankton"):
        calls = [(partial(_refine, p, tool, start), truth) for p, truth, start, _, _ in cases]
        large, small = (median_seconds(call, 3) for call, _ in calls)
        note = "Jaccard {:.3f} beside {:.3f}".format(*(jaccard(c().render(), m) for c, m in calls))
        yield Row(f"{tool}, 12 megapixels", large, peer, small, note)


def _posterior():
    size, rng = ELLIPSE_LEXICONS["ellipse-high"].size, np.random.default_rng(0)
    target, dense = size // 3, np.full(size, 1 / size)
    posterior = Posterior.start(size)

    def step(posterior):
        entry = posterior.choose(rng)
        return posterior.update(entry, *((0.1, 0.9) if target >= entry else (0.9, 0.1)))

    def dense_step():
        entry = int(dense.cumsum().searchsorted(0.5))
        dense[:entry] *= 0.1 if target >= entry else 0.9
        dense[entry:] *= 0.9 if target >= entry else 0.1
        np.divide(dense, dense.sum(), out=dense)

    for _ in range(30):
        posterior = step(posterior)
    kept = posterior.edges.nbytes + posterior.masses.nbytes
    return Row(
        "choose a question and update 40 million ellipses, after 30 answers",
        median_seconds(partial(step, posterior), 201),
        "dense NumPy",
        median_seconds(dense_step, 3),
        f"{kept} bytes beside {dense.nbytes // 10**6} MB",
    )
