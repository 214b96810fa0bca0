"""A detector that follows a script, so that what is done with its boxes can be checked."""

import json
import sys
from types import SimpleNamespace

import numpy as np

from maskwright.common.imaging.crops import filled_box
from maskwright.segmenter.detector import proposals
from maskwright.segmenter.detector.outlines import Outline, Outlines
from maskwright.segmenter.detector.rater import load_rater

LABELS = ["N/A", "cat", "dog", "traffic light"]


def detector_folder(folder, labels=LABELS, **config):
    folder.mkdir(parents=True, exist_ok=True)
    about = {"model_type": "detr", "architectures": ["DetrForObjectDetection"]}
    (folder / "config.json").write_text(
        json.dumps(about | {"id2label": dict(enumerate(labels))} | config)
    )
    return str(folder)


class ScriptedDetector:
    """It offers `script(pixels)`, a list of (label, score, box). A box's mask is the filled box."""

    def __init__(self, folder, monkeypatch, script):
        self.source, self.script = detector_folder(folder), script
        self.pictures = self.masks = 0
        network = SimpleNamespace(load_network=lambda source: self)
        monkeypatch.setitem(sys.modules, "maskwright.segmenter.detector.network", network)
        monkeypatch.setattr(proposals, "outline_boxes", self.outline)
        monkeypatch.setattr(proposals, "_recent", type(proposals._recent)(proposals.REMEMBERED))

    def detect(self, pixels, names):
        self.pictures += 1
        offered = self.script(pixels)
        scores = np.zeros((len(offered), len(LABELS)), np.float32)
        for row, (label, score, _) in enumerate(offered):
            scores[row, LABELS.index(label)] = score
        boxes = np.reshape([box for *_, box in offered], (-1, 4)) / np.tile(pixels.shape[1::-1], 2)
        return boxes.astype(np.float32), scores

    def outline(self, picture, boxes):
        self.masks += len(boxes)
        quality = load_rater().quality
        weights = np.array(quality.weights[:-1])
        signs = weights * (0.8 - quality.offset) / (weights @ weights)

        def outline(box):
            x, y, width, height = box
            colour = picture.pixels[int(y + height / 2), int(x + width / 2)]
            return Outline(
                masks=[filled_box(tuple(box), picture.shape)],
                origins=["sam-blend"],
                agreement=[1],
                sam_scores=[0.9],
                signs=signs,
                appearance=(colour // 2 + 1).clip(max=127).astype(np.int8),
            )

        return Outlines(each=[outline(box) for box in boxes])
