"""Boxes go through `segment`, and outside programs read and train on what it writes."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from pycocotools.coco import COCO

from maskwright.common.formats.mask_files import load_mask
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from tests.support.pictures import encoded

pytestmark = pytest.mark.integrations

PYTHON = Path(__file__).parents[3] / ".tools/trainers/bin/python"
SHAPE = (192, 256)
TRAIN = """
import sys
from ultralytics import YOLO
model = YOLO("yolo11n-seg.yaml")
model.train(data=sys.argv[1], epochs=1, imgsz=128, batch=4, workers=0, device="cpu", amp=False,
            pretrained=False, plots=False, project=sys.argv[2], name="run")
trainer = model.trainer
print("OBJECTS", *(sum(len(label["segments"]) for label in loader.dataset.labels)
                   for loader in (trainer.train_loader, trainer.test_loader)))
"""
READ = """
import sys
from pathlib import Path
import numpy as np, supervision as sv
format, images, out = sys.argv[1:]
if format == "yolo":
    sets = [sv.DetectionDataset.from_yolo(f"{out}/yolo/images/{side}", f"{out}/yolo/labels/{side}",
                                          f"{out}/yolo/data.yaml", force_masks=True)
            for side in ("train", "val")]
else:
    sets = [sv.DetectionDataset.from_coco(images, f"{out}/{format}.json", force_masks=True,
                                          mask_rasterizer="pycocotools")]
found = {}
for each in sets:
    for path, detections in each.annotations.items():
        for number, index in enumerate(detections.class_id):
            key = f"{Path(path).stem} {number} {each.classes[index]}"
            found[key] = np.asarray(detections.mask[number])
np.savez_compressed(f"{out}/{format}.npz", **found)
"""


def scene(seed):
    """A picture, and its objects: a disc, a speck, a ring, and one in two parts."""
    rng = np.random.default_rng(seed)
    x, y = (int(shift) for shift in rng.integers(0, 20, 2))
    disc, speck, ring, pair = np.zeros((4, *SHAPE), np.uint8)
    cv2.ellipse(disc, (50 + x, 45 + y), (34, 22), seed * 20, 0, 360, 1, -1)
    cv2.circle(speck, (200 + x, 150 + y), 6, 1, -1)
    cv2.circle(ring, (170 + x, 55 + y), 30, 1, 14)
    pair[120 + y : 160 + y, 20 + x : 60 + x] = pair[125 + y : 150 + y, 70 + x : 100 + x] = 1
    masks = {"disc": disc > 0, "speck": speck > 0, "ring": ring > 0, "pair": pair > 0}
    pixels = rng.integers(20, 50, (*SHAPE, 3), np.uint8)
    for mask in masks.values():
        pixels[mask] += rng.integers(100, 200, 3, np.uint8)
    return pixels, masks


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("trainers")
    (home / "photos").mkdir()
    exif = PIL.Image.Exif()
    exif[0x112] = 6
    images, annotations = [], []
    for seed in range(4, 12):
        pixels, masks = scene(seed)
        file = encoded(np.rot90(pixels), "JPEG", exif=exif) if seed % 2 else encoded(pixels, "JPEG")
        (home / f"photos/{seed}.jpg").write_bytes(file)
        images.append({"id": seed, "file_name": f"{seed}.jpg"})
        for category, (name, mask) in enumerate(masks.items(), 1):
            given = {"segmentation": rle.encode(mask)} if name in ("ring", "pair") else {}
            ids = {"id": len(annotations), "image_id": seed, "category_id": category}
            annotations.append(ids | given | {"bbox": bounding_box(mask), "iscrowd": 0})
    categories = [{"id": id, "name": name} for id, name in enumerate(masks, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (home / "boxes.json").write_text(json.dumps(document))
    command = "segment photos --annotations boxes.json --out out --split 60/40"
    formats = ["--format", "yolo", "--format", "coco-polygons"]
    run(home, sys.executable, "-m", "maskwright.cli", *command.split(), *formats)
    return home


@pytest.fixture(scope="module")
def ours(home):
    """Each mask, by its image, its place there and its category."""
    rows = csv.DictReader((home / "out/results.csv").read_text().splitlines())
    return {
        f"{Path(row['name']).stem} {number % 4} {row['category']}": load_mask(
            home / "out" / row["mask"]
        )
        for number, row in enumerate(rows)
    }


def run(home, *command, **variables):
    done = subprocess.run(
        command, cwd=home, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_ultralytics_trains_an_epoch_on_every_object(home, ours):
    settings = home / "settings/Ultralytics"
    settings.mkdir(parents=True)
    (settings / "Arial.ttf").touch()  # or it would fetch one, for plots that are not made
    offline = {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(settings.parent)}
    said = run(home, PYTHON, "-c", TRAIN, home / "out/yolo/data.yaml", home, **offline)
    train, val = map(int, said.partition("OBJECTS")[2].split()[:2])
    assert min(train, val) > 0
    assert train + val == len(ours) == 32
    [epoch] = csv.DictReader((home / "run/results.csv").read_text().splitlines())
    assert 0 < float(epoch["train/seg_loss"]) < 100


@pytest.mark.parametrize("format", ["coco", "coco-polygons", "yolo"])
def test_supervision_reads_the_same_masks(home, ours, format):
    run(home, PYTHON, "-c", READ, format, "photos", "out")
    theirs = np.load(home / f"out/{format}.npz")
    assert set(theirs) == set(ours)
    assert np.mean([jaccard(theirs[key], mask) for key, mask in ours.items()]) >= 0.98


@pytest.mark.parametrize("format", ["coco", "coco-polygons"])
def test_pycocotools_reads_the_same_masks(home, ours, format):
    coco = COCO(home / f"out/{format}.json")
    pairs = zip(coco.anns.values(), ours.values(), strict=True)
    assert np.mean([jaccard(coco.annToMask(each) > 0, mask) for each, mask in pairs]) >= 0.98
