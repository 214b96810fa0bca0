"""The default automatic mask with its quality, against stock SAM 2.1 at 1024 pixels."""

import subprocess
import sys
from collections.abc import Iterator

import cv2
import numpy as np
from skimage import data as bundled

import maskwright
from maskwright.common.settings import Settings

from .harness import Row, median_seconds

SIZES = {"0.01": (90, 110), "0.3": (480, 640), "12": (3000, 4000)}
POINTS = [[[x, y]] for x in np.linspace(0.3, 0.7, 4) for y in np.linspace(0.3, 0.7, 4)]
BOXES = [[0.5 - half, 0.5 - half, 0.5 + half, 0.5 + half] for half in (0.2, 0.3, 0.42)]
PEAK_MEMORY = """
import cv2, maskwright, pathlib, skimage.data
for photo in skimage.data.coffee(), skimage.data.rocket(), skimage.data.chelsea():
    maskwright.segment(cv2.resize(photo, (6000, 4000))).mask
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def run() -> Iterator[Row]:
    cv2.setNumThreads(Settings().threads)
    stock = _stock_sam()
    peer_photo = cv2.resize(bundled.coffee(), SIZES["0.3"][::-1])
    peer = median_seconds(lambda: stock(peer_photo), 3)
    for megapixels, shape in SIZES.items():
        photo = cv2.resize(bundled.coffee(), shape[::-1])
        yield Row(
            f"Automatic mask and quality, {megapixels} MP",
            _seconds(photo),
            "transformers SAM 2.1 tiny, 1024 px, 19 prompts, 0.3 MP",
            peer,
            f"predicted quality {maskwright.segment(photo).quality:.2f}",
        )
    field = np.full((*SIZES["12"], 3), 30, np.uint8)
    cv2.circle(field, (1700, 1400), 300, (230, 200, 60), cv2.FILLED)
    yield Row(
        "Automatic mask and quality, 12 MP, with a zoomed pass",
        _seconds(field),
        note=f"peak memory over three 24 MP photos: {_peak_megabytes()} MB",
    )


def _seconds(photo: np.ndarray) -> float:
    # Each call gets its own shade, so that no remembered embedding can serve it or its crop.
    fresh = [cv2.add(photo, (shade, 0, 0, 0)) for shade in range(1, 7)]
    return median_seconds(lambda: maskwright.segment(fresh.pop()).mask)


def _stock_sam():
    """Encodes, and decodes 16 points and 3 boxes. It neither enlarges nor chooses its masks."""
    import torch
    from transformers import Sam2Model

    from maskwright.segmenter.networks.encoder import square, standardise

    torch.set_num_threads(Settings().threads)
    model = Sam2Model.from_pretrained(Settings().sam_model).eval()
    points, boxes = (torch.tensor([p], dtype=torch.float32) * 1024 for p in (POINTS, BOXES))

    @torch.inference_mode()
    def segment(photo):
        embeddings = model.get_image_embeddings(torch.tensor(standardise(square(photo, 1024))))
        model(image_embeddings=embeddings, input_points=points)
        model(image_embeddings=embeddings, input_boxes=boxes)

    return segment


def _peak_megabytes() -> str:
    if sys.platform != "linux":
        return "unknown"
    return str(int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY])) // 1024)
