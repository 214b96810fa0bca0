"""100,000 polygons from COCO to YOLO and back, beside supervision.

It holds each mask at its image's size, which would take 31 GB. So it gets a twentieth, and its
times are multiplied.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from pycocotools import mask as coco_masks

from maskwright.common.formats.datasets.model import Dataset
from maskwright.common.formats.exports import FORMATS
from maskwright.common.formats.folders import list_images
from maskwright.common.formats.imports import read_annotations

from ..harness import Row, run_peer, timed
from ..inputs import SHAPE

IMAGES, OBJECTS, CORNERS = 10_000, 10, 24
PEER_IMAGES = IMAGES // 20
STEPS = "read COCO", "write it as YOLO", "read that", "write it as COCO polygons"


def run() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        whole, part = (
            _generate(Path(name, "whole"), IMAGES),
            _generate(Path(name, "part"), PEER_IMAGES),
        )
        _convert(part)
        theirs = np.array(run_peer("supervision_formats.py", part)) * IMAGES / PEER_IMAGES
        ours, peer = _convert(whole), f"supervision, {IMAGES // PEER_IMAGES} times a part"
        for step, seconds, their_seconds in zip(STEPS, ours, theirs, strict=True):
            yield Row(f"{IMAGES * OBJECTS:,} annotations: {step}", seconds, peer, their_seconds)
        note = "Jaccard after the round trip: {:.3f} / {:.3f}".format(
            *(_agreement(part, side) for side in ("ours", "theirs"))
        )
        yield Row("all four", sum(ours), peer, theirs.sum(), note)


def write(format: str, dataset: Dataset, out: Path) -> None:
    for name, content in FORMATS[format].files(dataset):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        with (out / name).open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)


def _convert(folder: Path) -> list[float]:
    def read(annotations: str, images: str) -> Dataset:
        return read_annotations(folder / annotations, list_images([folder / images]))

    first, dataset = timed(read, "coco.json", "images")
    second, _ = timed(write, "yolo", dataset, folder / "ours")
    del dataset
    third, dataset = timed(read, "ours/yolo/data.yaml", "ours/yolo/images")
    return [first, second, third, timed(write, "coco-polygons", dataset, folder / "ours")[0]]


def _generate(folder: Path, count: int) -> Path:
    """Uneven stars, whose sizes spread as COCO's do."""
    rng, turns = np.random.default_rng(0), np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    photo = cv2.imencode(".jpg", np.zeros((*SHAPE, 3), np.uint8))[1].tobytes()
    (folder / "images").mkdir(parents=True)
    images, annotations = [], []
    for number in range(count):
        name = f"{number:05}.jpg"
        (folder / "images" / name).write_bytes(photo)
        images.append({"id": number, "file_name": name, "height": SHAPE[0], "width": SHAPE[1]})
        for radius in np.exp(rng.uniform(np.log(6), np.log(160), OBJECTS)):
            spokes = (
                radius * rng.uniform(0.7, 1, (CORNERS, 1)) * np.c_[np.cos(turns), np.sin(turns)]
            )
            ring = (rng.uniform(radius, np.array(SHAPE[::-1]) - radius) + spokes).round(2)
            annotations.append(
                {"id": len(annotations), "image_id": number, "category_id": 1, "iscrowd": 0}
                | {"segmentation": [ring.ravel().tolist()], "area": round(2.3 * radius**2)}
                | {"bbox": np.r_[ring.min(axis=0), np.ptp(ring, axis=0)].round(2).tolist()}
            )
    categories = [{"id": 1, "name": "star"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(document))
    return folder


def _agreement(folder: Path, side: str) -> float:
    """Each mask's Jaccard index with the closest that came back, as pycocotools draws them."""
    first, last = map(_masks, (folder / "coco.json", folder / side / "coco-polygons.json"))
    overlaps = (coco_masks.iou(last[name], own, [0] * len(own)) for name, own in first.items())
    return float(np.mean([each.max(axis=0) for each in overlaps]))


def _masks(path: Path) -> dict[str, list[dict]]:
    document, masks = json.loads(path.read_bytes()), {}
    names = {image["id"]: Path(image["file_name"]).stem for image in document["images"]}
    for each in document["annotations"]:
        drawn = coco_masks.frPyObjects(each["segmentation"], *SHAPE)
        drawn = coco_masks.merge(drawn) if isinstance(drawn, list) else drawn
        masks.setdefault(names[each["image_id"]], []).append(drawn)
    return masks
