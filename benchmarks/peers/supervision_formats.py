"""`supervision_formats.py FOLDER` takes its coco.json to YOLO and back."""

import json
import sys
import time
import warnings

import numpy as np
from supervision import DetectionDataset

warnings.simplefilter("ignore")


def convert(folder: str) -> np.ndarray:
    yolo = [f"{folder}/theirs/{name}" for name in ("images", "labels", "data.yaml")]
    times = [time.process_time()]
    dataset = DetectionDataset.from_coco(f"{folder}/images", f"{folder}/coco.json")
    times.append(time.process_time())
    dataset.as_yolo(*yolo)
    del dataset
    times.append(time.process_time())
    dataset = DetectionDataset.from_yolo(*yolo)
    times.append(time.process_time())
    dataset.as_coco(annotations_path=f"{folder}/theirs/coco-polygons.json")
    return np.diff([*times, time.process_time()])


convert(sys.argv[1])  # the first use of so much memory can be slow
print(json.dumps(convert(sys.argv[1]).tolist()))
