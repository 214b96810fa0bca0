"""Each Python call and command, on a small and a large photo, with decoding and start-up in."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from skimage import data

import maskwright
from maskwright.clients.client import Client
from tests.support.pictures import save
from tests.support.system import MASKWRIGHT, running_server

from ..harness import Row, command_seconds, median_seconds
from .services import run_batch

SIZES = {"0.01": (122, 82), "0.3": (670, 448), "12": (4240, 2830)}
REPEATS = 3


def _python(folder: Path, megapixels: str, fresh: Iterator[Path]) -> Iterator[Row]:
    mask = maskwright.segment(next(fresh)).mask
    save(folder / "masks/photo.png", mask)
    calls = {
        "segment": lambda: maskwright.segment(next(fresh)).mask,
        "segment, classic": lambda: maskwright.segment(next(fresh), "classic").mask,
        "predict_quality": lambda: maskwright.predict_quality(next(fresh), mask),
        "refine, grabcut": lambda: maskwright.refine(next(fresh), mask),
        "refine, sam": lambda: maskwright.refine(next(fresh), mask, "sam"),
        "Session, first question": lambda: maskwright.Session(next(fresh)).question.region,
    }
    for name, call in calls.items():
        yield Row(f"Python: {name}, {megapixels} MP", median_seconds(call, REPEATS))


def _photos(folder: Path, size: tuple[int, int]) -> Iterator[Path]:
    """Copies of a JPEG, each a shade different, so that no cache can help."""
    pixels = cv2.resize(data.coffee(), size, interpolation=cv2.INTER_CUBIC)
    shades = (np.clip(pixels, 0, 255 - shade) for shade in range(8 * (REPEATS + 1)))
    return iter([save(folder / f"{n}/photo.jpg", shade, "JPEG") for n, shade in enumerate(shades)])


def run() -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory() as name,
        running_server(Path(name) / "data") as server,
        Client(server.url, server.token) as client,
    ):
        for megapixels, size in SIZES.items():
            folder = Path(name) / megapixels
            fresh = _photos(folder, size)
            yield from _python(folder, megapixels, fresh)
            for command, masks in [("segment", []), ("score", [folder / "masks"])]:
                words = [command, folder / "0", *masks, "--out", folder / command]
                seconds = command_seconds(*MASKWRIGHT, *words, repeats=1, warm=False)
                yield Row(f"command: {command}, {megapixels} MP", seconds)
            seconds = median_seconds(lambda: run_batch(client, [next(fresh)], 0.01), REPEATS)  # noqa: B023
            yield Row(f"HTTP: upload to finished batch, {megapixels} MP", seconds)
