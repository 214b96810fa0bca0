"""Runs a detector from transformers. Only this module and `resnet` need the `detect` extra."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from ...common.arrays import Singles
from ...common.imaging.picture import Pixels
from ...common.settings import Settings
from . import resnet
from .catalogue import describe_detector, unavailable

_LOADING = threading.Lock()


class Network:
    def __init__(self, source: str) -> None:
        self._about = describe_detector(source)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            with _quietly():
                self._processor, model = _load(str(self._about.folder()), self._about.reads_names)
        except Exception as error:  # transformers has no base class for its errors
            raise unavailable(source, error) from error
        self._model = model.eval().to(self._device)
        self._tokenising = threading.Lock()

    def detect(self, pixels: Pixels, names: Sequence[str]) -> tuple[Singles, Singles]:
        """Every box that it offers, and their scores, as (boxes, 4) and (boxes, labels).

        Boxes are in shares of the picture, and may stray outside it. The labels are `names` for a
        detector that reads names, and otherwise its own.
        """
        image = Image.fromarray(pixels)
        if self._about.reads_names:
            with self._tokenising:  # a tokeniser changes its own settings as it pads
                inputs = self._processor(
                    images=image, text=[list(names)], truncation=True, return_tensors="pt"
                )
        else:
            inputs = self._processor(images=image, return_tensors="pt")
        with torch.inference_mode(), _own_threads():
            outputs = self._model(**inputs.to(self._device))
        logits, boxes = outputs.logits[0].float().cpu(), outputs.pred_boxes[0].float().cpu().numpy()
        labels = len(names) if self._about.reads_names else len(self._about.labels)
        # A column more than there are labels stands for "no object", and the columns then compete.
        scores = logits.softmax(-1)[:, :-1] if logits.shape[1] > labels else logits.sigmoid()
        boxes[:, :2] -= boxes[:, 2:] / 2
        if self._about.pads_to_square:
            boxes *= np.tile(max(image.size) / np.array(image.size, np.float32), 2)
        return boxes, scores.numpy()


def load_network(source: str) -> Network:
    with _LOADING:
        return _network(source)


_network = cache(Network)


# Both of these leave a user's own PyTorch and transformers as they were.
@contextmanager
def _own_threads() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(Settings().threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _quietly() -> Iterator[None]:
    logging = transformers.logging
    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()


def _load(folder: str, reads_names: bool) -> tuple[Any, Any]:
    """No code of the model's own is run, and no weights but safetensors are read."""
    safely = {"trust_remote_code": False, "local_files_only": True}
    config = transformers.AutoConfig.from_pretrained(folder, **safely)
    renamed = resnet.in_place_of_timm(config)
    if reads_names:
        processors = transformers.AutoProcessor
        models = transformers.AutoModelForZeroShotObjectDetection
    else:
        processors = transformers.AutoImageProcessor
        models = transformers.AutoModelForObjectDetection
    model, report = models.from_pretrained(
        folder,
        config=config,
        key_mapping=renamed,
        use_safetensors=True,
        output_loading_info=True,
        **safely,
    )
    if report["missing_keys"]:  # they would be filled at random
        raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
    if renamed:
        resnet.quicken(model)
    return processors.from_pretrained(folder, **safely), model
