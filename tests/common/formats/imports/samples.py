"""Small annotation files of every format, and what was read from them."""

import base64

import numpy as np
from hypothesis import HealthCheck, settings

from maskwright.common.masks import rle
from tests.support.pictures import encoded

SHAPE = (40, 50)
BOX = (10.0, 8.0, 20.0, 16.0)
SEEDED = settings(
    max_examples=80,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def block(x, y, width, height):
    mask = np.zeros(SHAPE, bool)
    mask[int(y) : int(y + height), int(x) : int(x + width)] = True
    return mask


def items(dataset):
    return [item for image in dataset.images for item in image.rows()]


def objects(dataset):
    """Each item's category, with its error, its mask's area and box, or its hint."""
    return [
        (i.category, i.error or (rle.area_and_box(i.mask) if i.mask else i.box or i.point))
        for i in items(dataset)
    ]


def voc(*boxes, name="a.jpg"):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    listed = "".join(
        f"<object><name> cat </name><difficult>1</difficult><bndbox>{corners.format(*box)}</bndbox>"
        f"<part><name>paw</name><bndbox>{corners.format(1, 1, 2, 2)}</bndbox></part></object>"
        for box in boxes
    )
    size = "<size><width>50</width><height>40</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{listed}</annotation>"


def labelme(*shapes, path="..\\shots\\a.jpg"):
    keys = "shape_type", "points", "label", "group_id", "mask"
    listed = [{"label": "cat"} | dict(zip(keys, shape, strict=False)) for shape in shapes]
    return {"imagePath": path, "imageData": None, "shapes": listed}


def coco(id=1, category=5, **fields):
    return {
        "images": [{"id": id, "file_name": "a.jpg"}],
        "annotations": [{"id": 1, "image_id": id, "category_id": category} | fields],
        "categories": [{"id": category, "name": "cat"}],
    }


ROW = "1 0.4 0.4 0.4 0.4"
YAML = "train: ../train/images\nval: ../valid/images\nnames: [dog, cat]\ndownload: exit 1"
ONE_BOX = {
    "COCO": ({"a.jpg": None, "x.json": coco(bbox=BOX, segmentation=[])}, "x.json"),
    "COCO with numbers as text": ({"a.jpg": None, "x.json": coco(bbox=["10", "8.0", 20, 16])}, "."),
    "results beside their data set": (
        {"a.jpg": None, "x.json": coco(9), "r.json": coco(9, bbox=BOX)["annotations"]},
        "r.json",
    ),
    "Roboflow's YOLO": (
        {"train/images/a.jpg": None, "train/labels/a.txt": ROW, "data.yaml": YAML},
        "data.yaml",
    ),
    "YOLO labels under a data.yaml": (
        {"images/a.jpg": None, "labels/a.txt": ROW, "data.yaml": "names: {1: cat, 0: no}"},
        "labels",
    ),
    "Darknet": (
        {"d/a.jpg": None, "d/a.txt": ROW, "obj.names": "dog\ncat\n", "train.txt": "d/a.jpg"},
        ".",
    ),
    "YOLO from Windows": (
        {
            "a.jpg": None,
            "classes.txt": "\ufeffdog\r\ncat\r\n",
            "a.txt": "\ufeff\r\n1.0\t4e-1 .4  0.40 0.4 \r\n\r\n",
        },
        ".",
    ),
    "YOLO poses": (
        {"a.jpg": None, "a.txt": f"{ROW} 0.1 0.2 2", "data.yaml": f"{YAML}\nkpt_shape: [1, 3]"},
        "data.yaml",
    ),
    "VOC": ({"JPEGImages/a.jpg": None, "Annotations/a.xml": voc((11, 9, 30, "24.0"))}, "."),
    "VOC renamed": ({"a.jpg": None, "x/a.xml": voc((11, 9, 30, 24), name="old.jpg")}, "x"),
    "VOC by the name inside": ({"a.jpg": None, "x/1.xml": voc((11, 9, 30, 24))}, "x"),
    "VOC in UTF-16": ({"a.jpg": None, "a.xml": voc((11, 9, 30, 24)).encode("utf-16")}, "."),
    "labelme": ({"a.jpg": None, "x/1.json": labelme(("rectangle", [[30, 8], [10, 24]]))}, "x"),
}


CORNERS = [[10, 8], [30, 8], [30, 24], [10, 24]]
FLAT = np.ravel(CORNERS).tolist()
PNG = base64.b64encode(encoded(np.ones((16, 20), np.uint8))).decode()
ONE_MASK = {
    "a flat polygon": {"x.json": coco(segmentation=FLAT)},
    "a polygon of points": {"x.json": coco(segmentation=CORNERS)},
    "two corners and their box": {"x.json": coco(segmentation=[[10, 8, 30, 24]], bbox=BOX)},
    "YOLO": {"a.txt": "0 .2 .2 .6 .2 .6 .6 .2 .6", "classes.txt": "cat"},
    "labelme": {"a.json": labelme(("polygon", CORNERS))},
    "labelme's mask": {"a.json": labelme(("mask", [[10, 8], [29, 23]], "cat", None, PNG))},
    "a class image": {"a_mask.png": block(*BOX), "classes.txt": "background\ncat"},
}
