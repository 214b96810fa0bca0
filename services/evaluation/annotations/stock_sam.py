"""The baseline: SAM 2.1 as transformers ships it, at 1024 px, with an image's boxes together."""

import time
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zlib import crc32

import cv2
import numpy as np

from ...common.errors import InvalidInput
from ...common.files import replacing
from ...common.imaging.picture import Picture
from ...common.masks.overlap import jaccard
from ...common.settings import Settings
from ...common.values import Value
from ...segmenter.networks.encoder import square, standardise
from ...segmenter.networks.sam import TRAINED_SIDE
from .photos import Label


class StockResult(Value):
    jaccards: list[float]
    seconds: float  # of the processor


def stock_result(picture: Picture, labels: Sequence[Label], cache: Path) -> StockResult:
    boxes = np.array([label.box for label in labels], np.float64)
    path = cache / "stock" / f"{crc32(picture.pixels.tobytes())}-{crc32(boxes.tobytes())}.json"
    if path.exists():
        return StockResult.model_validate_json(path.read_bytes())
    model, (height, width) = _load_model(), picture.shape
    import torch

    started = time.process_time()
    corners = boxes.reshape(-1, 2, 2).cumsum(axis=1) * TRAINED_SIDE / (width, height)
    with torch.inference_mode():
        output = model(
            torch.from_numpy(standardise(square(picture.pixels, TRAINED_SIDE))),
            input_boxes=torch.tensor(corners.reshape(1, -1, 4), dtype=torch.float32),
            multimask_output=False,
        )
    masks = [cv2.resize(logits, (width, height)) > 0 for [logits] in output.pred_masks[0].numpy()]
    result = StockResult(
        seconds=time.process_time() - started,
        jaccards=[jaccard(mask, label.mask) for mask, label in zip(masks, labels, strict=True)],
    )
    with replacing(path) as file:
        file.write(result.model_dump_json().encode())
    return result


@cache
def _load_model() -> Any:
    if not (find_spec("torch") and find_spec("transformers")):
        raise InvalidInput("Install torch and transformers for the baseline, or pass --no-stock.")
    from transformers import Sam2Model

    return Sam2Model.from_pretrained(Settings().sam_model)
