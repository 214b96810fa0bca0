"""What users choose between. It imports no library, so that help stays quick."""

from typing import Literal, get_args

Method = Literal["neural", "classic"]
Tool = Literal["grabcut", "chan-vese", "lankton", "sam"]
Strategy = Literal["adaptive", "coarse", "fine"]
TaskKind = Literal["check", "pick", "box", "click", "outline", "draw", "find"]
Verdict = Literal["good", "poor", "wrong"]
LexiconName = Literal["objects", "geometry", "ellipse-low", "ellipse-high"]
Queue = Literal["segment", "refine", "predict", "allocate", "lexicon", "notify"]
ExtraFormat = Literal["coco-polygons", "yolo", "labels", "cutouts"]
ExportFormat = Literal["coco", "png", "csv", "counts", "label-studio", ExtraFormat]
Objects = Literal["one", "all"]
Side = Literal["train", "val", "test"]

WORKERS: tuple[str, ...] = (*get_args(Queue), "clicks")  # clicks are not jobs, and have no queue
KINDS: tuple[TaskKind, ...] = get_args(TaskKind)  # from the least effort to the most
ITEM_KINDS = KINDS[:-1]  # those that ask about an item. A `find` asks about a view of an image
ONE_OBJECT_KINDS: tuple[TaskKind, ...] = ("pick", "box", "outline", "draw")  # bought by default
# By yes and no, a box, an outline or clicks take as long as a whole mask, and a find far longer.
QUICK_BY_SWITCH: tuple[TaskKind, ...] = ("check", "pick", "draw")
MOST_CHOICES = 4  # masks in one `pick`
MOST_CHECKED = 24  # objects in one `check`
FINDER_FILE = "finder.maskwright"  # what a learned finder is saved as, beside the results
ONE_OBJECT_MAGIC = b"maskwright finder of one object\n"  # how such a finder's file begins
DEFAULT_CATEGORY = "object"
ACCEPTABLE = 0.7  # in a `pick`, people are asked to refuse masks below about this Jaccard index
MATCH = 0.5  # in panoptic quality, a Jaccard index above this is a match
