"""What users choose between. It imports no library, so that help stays quick."""

from typing import Literal, get_args

Method = Literal["neural", "classic"]
Tool = Literal["grabcut", "chan-vese", "lankton", "sam"]
Strategy = Literal["adaptive", "coarse", "fine"]
TaskKind = Literal["pick", "box", "outline", "draw"]
LexiconName = Literal["objects", "geometry", "ellipse-low", "ellipse-high"]
Queue = Literal["segment", "refine", "predict", "allocate", "lexicon"]
ExtraFormat = Literal["coco-polygons", "yolo", "labels", "cutouts"]
ExportFormat = Literal["coco", "png", "csv", "counts", "label-studio", ExtraFormat]
Objects = Literal["one", "all"]
Side = Literal["train", "val", "test"]

KINDS: tuple[TaskKind, ...] = get_args(TaskKind)  # from the least effort to the most
ACCEPTABLE = 0.7  # in a `pick`, people are asked to refuse masks below about this Jaccard index
