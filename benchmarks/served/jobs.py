"""Each job with many objects an image, through Python, the command line and HTTP.

A command's time includes starting Python and loading the models. HTTP's runs from the upload to
the exported file.
"""

import json
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from skimage import data as bundled

import maskwright
from maskwright.clients.client import Client
from maskwright.common.formats.output_folder import LEDGER
from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch, extent
from maskwright.common.messages.objects import MarkedObject
from maskwright.evaluation.finding.panoptic import score, tally
from tests.support.beads import beads
from tests.support.pictures import save
from tests.support.system import MASKWRIGHT, running_server, wait_for

from ..harness import Row, command_seconds
from ..inputs import forget_encodings

SIZES = {"0.3 MP": ((480, 640), 40), "12 MP": ((3000, 4000), 90)}  # and the beads' radius
CATEGORY = "red"

Job = Callable[[], list[MaskPatch] | None]  # gives the masks, if it makes any


class Field:
    """An image of beads, and a file each of their boxes and masks."""

    def __init__(self, folder: Path, seed: int, shape: tuple[int, int], radius: int) -> None:
        picture, self.objects = beads(seed, shape, radius, kinds=[CATEGORY])
        self.folder, self.image = folder, save(folder / "images/a.jpg", picture.pixels, "JPEG")
        self.portrait = save(
            folder / "b.jpg", cv2.resize(bundled.astronaut()[seed:], shape[::-1]), "JPEG"
        )
        self.boxes = [extent(each.mask) for each in self.objects]
        self.masks = [rle.encode(each.mask) for each in self.objects]
        for name, key, shapes in (
            ("boxes", "bbox", self.boxes),
            ("masks", "segmentation", self.masks),
        ):
            document = {
                "images": [{"id": 1, "file_name": self.image.name}],
                "categories": [{"id": 1, "name": CATEGORY}],
                "annotations": [{"image_id": 1, "category_id": 1, key: each} for each in shapes],
            }
            (folder / f"{name}.json").write_text(json.dumps(document))


def run() -> Iterator[Row]:
    with (
        TemporaryDirectory() as name,
        running_server(Path(name, "data"), cache_mb=0) as server,
        Client(server.url, server.token) as client,
    ):
        example, finder = Field(Path(name, "example"), 0, *SIZES["0.3 MP"]), Path(name, "finder")
        maskwright.learn(example.image, example.folder / "masks.json").save(finder)

        def interfaces(field: Field) -> dict[str, dict[str, Job]]:
            return {
                "Python": _python(field, finder),
                "command": _commands(field, finder),
                "HTTP": _http(field, finder, client),
            }

        for interface in ("Python", "HTTP"):  # these load their models only once
            for job in interfaces(example)[interface].values():
                job()
        for size, (shape, radius) in SIZES.items():
            field = Field(Path(name, size), 1, shape, radius)
            for interface, jobs in interfaces(field).items():
                for work, job in jobs.items():
                    yield _row(f"{interface}: {work}, {size}", job, field)
        ledger = (field.folder / "boxes" / LEDGER).stat().st_size / len(field.objects)
        seconds = command_seconds(*_command(field, "boxes", finder), repeats=1, warm=False)
        note = f"its ledger holds {ledger / 1000:.1f} kB an annotation"
        yield Row(f"command: boxes to masks again, {size}, resumed", seconds, note=note)


def _row(work: str, job: Job, field: Field) -> Row:
    forget_encodings()
    started = time.perf_counter()
    masks = job()
    seconds, note = time.perf_counter() - started, ""
    if masks is not None:
        found = [MarkedObject(category=CATEGORY, mask=mask) for mask in masks]
        note = f"PQ {score([tally(found, field.objects)]).pq.value:.2f}"
        note += f" of {len(field.objects)} objects"
    return Row(work, seconds, note=note)


def _jobs(boxes: Job, scoring: Job | None, examples: Job, names: Job) -> dict[str, Job]:
    """Finding by name needs the `detect` extra."""
    jobs = {"boxes to masks": boxes, "score": scoring, "find from examples": examples}
    jobs["find by name"] = names if find_spec("transformers") else None
    return {work: job for work, job in jobs.items() if job}


def _python(field: Field, finder: Path) -> dict[str, Job]:
    def masks(found) -> list[MaskPatch]:
        return [each._patch for each in found]

    def by_name() -> None:
        maskwright.segment_many(field.portrait, classes=["person"])

    return _jobs(
        lambda: masks(maskwright.segment_many(field.image, boxes=field.boxes)),
        None,
        lambda: masks(maskwright.load_finder(finder).find(field.image)),
        by_name,
    )


def _command(field: Field, out: str, finder: Path) -> list[object]:
    words = {
        "boxes": ["segment", field.image, "--annotations", field.folder / "boxes.json"],
        "score": ["score", field.image, field.folder / "masks.json"],
        "examples": ["segment", field.image, "--finder", finder],
        "names": ["segment", field.portrait, "--classes", "person"],
    }
    return [*MASKWRIGHT, *words[out], "--out", field.folder / out]


def _commands(field: Field, finder: Path) -> dict[str, Job]:
    def job(out: str, has_truth: bool) -> Job:
        def run_it() -> list[MaskPatch] | None:
            command_seconds(*_command(field, out, finder), repeats=1, warm=False)
            exported = json.loads((field.folder / out / "coco.json").read_bytes())
            return _masks_in(exported) if has_truth else None

        return run_it

    return _jobs(
        job("boxes", True), job("score", False), job("examples", True), job("names", False)
    )


def _http(field: Field, finder: Path, client: Client) -> dict[str, Job]:
    def job(path: Path, has_truth: bool, key: str = "", shapes=(), **fields) -> Job:
        def run_it() -> list[MaskPatch] | None:
            image = client.upload(path)["id"]
            marks = [{"image": image, "category": CATEGORY, key: each} for each in shapes]
            batch = client.create([image], **({"annotations": marks} if marks else fields))
            wait_for(lambda: client.batch(batch)["state"] == "done", 900)
            exported = client.get(f"/v1/batches/{batch['id']}/export?format=coco")
            return _masks_in(exported) if has_truth else None

        return run_it

    saved = {"file": b64encode(finder.read_bytes()).decode()}
    return _jobs(
        job(field.image, True, "box", field.boxes),
        job(field.image, False, "mask", field.masks),
        job(field.image, True, finder=saved),
        job(field.portrait, False, categories=["person"], detector=True),
    )


def _masks_in(coco: dict) -> list[MaskPatch]:
    return [rle.decode_patch(each["segmentation"]) for each in coco["annotations"]]
