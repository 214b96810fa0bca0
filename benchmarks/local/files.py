"""Reading images and writing masks at 1, 12 and 100 megapixels."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image, ImageOps
from pycocotools import mask as coco_masks
from skimage import data as bundled

from maskwright.common.imaging.loading import load_picture
from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch

from ..harness import Row, median_seconds

SIZES = {1: (866, 1155), 12: (3000, 4000), 100: (8660, 11_548)}
# A child inherits its parent's peak memory, so a small process in between does the measuring.
MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run() -> Iterator[Row]:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        for megapixels, shape in SIZES.items():
            yield from _rows(Path(folder, str(megapixels)), megapixels, shape)


def _rows(folder: Path, megapixels: int, shape: tuple[int, int]) -> Iterator[Row]:
    photo, scan = _write_inputs(folder, shape)
    repeats, warm = (1, False) if megapixels > 12 else (5, True)

    def seconds(function):
        return median_seconds(function, repeats, warm=warm)

    yield Row(
        f"Load a turned JPEG, {megapixels} MP",
        seconds(lambda: load_picture(photo)),
        "Pillow",
        seconds(lambda: np.asarray(ImageOps.exif_transpose(Image.open(photo)))),
    )
    yield Row(
        f"Load and stretch a 16-bit TIFF, {megapixels} MP", seconds(lambda: load_picture(scan))
    )

    rows, columns = np.ogrid[:192, :256]
    patch = MaskPatch.of(abs(np.hypot(rows - 90, columns - 120) - 50) < 25, shape)
    mask = patch.render()
    yield Row(
        f"Encode a mask as RLE, {megapixels} MP",
        seconds(lambda: rle.encode(mask)),
        "pycocotools",
        seconds(lambda: coco_masks.encode(np.asfortranarray(mask))),
    )
    for name, path in [("JPEG", photo), ("16-bit TIFF", scan)]:
        yield _segment(f"`segment --method classic`, one {name} of {megapixels} MP", path)


def _write_inputs(folder: Path, shape: tuple[int, int]) -> tuple[Path, Path]:
    folder.mkdir()
    photo, scan = folder / "photo.jpg", folder / "scan.tif"
    pixels = cv2.resize(bundled.astronaut(), shape)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(pixels).save(photo, quality=90, exif=exif)
    tifffile.imwrite(scan, pixels[..., 1] * np.uint16(5))
    return photo, scan


def _segment(work: str, path: Path) -> Row:
    command = [sys.executable, "-m", "maskwright.cli", "segment", path, "--method", "classic"]
    command += ["--out", path.with_suffix("")]
    started = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, *map(os.fspath, command)]))
    seconds = time.perf_counter() - started
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return Row(work, seconds, note=f"start-up included; peak memory {megabytes:.0f} MB")
