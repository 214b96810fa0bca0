"""The limits on sizes, which OpenAPI cannot state, and small requests that ask for vast work."""

import io
import json
import tempfile

import numpy as np
import pytest

from maskwright.allocator.model.changes import MAX_ADDITIONS
from maskwright.common import limits
from maskwright.common.masks import rle
from maskwright.gateway.intake import room
from tests.common.imaging.test_loading import png_claiming
from tests.support.capped import REFUSAL_SECONDS
from tests.support.fields import SHAPE

pytestmark = pytest.mark.slow

VAST = (12_500, 16_000)  # the most pixels
FULL = {"size": VAST, "counts": [0, limits.MAX_PIXELS]}
FRAME = [[[0, 0], [16_000, 0], [16_000, 12_500], [0, 12_500]]]
TAKEN, TOO_LARGE, WRONG = (200, 201, 202), (413,), (422,)
BUDGET = {"budget": {"seconds": 999}}


@pytest.fixture(autouse=True)
def no_faults(capped):
    yield
    assert capped.attempts
    assert capped.faults == []


def vast_images(rig, count=1):
    """Only their size is known, and their pixels cannot be read."""
    return [rig.backend.images.add(f"v{n}", f"{n}.png", b"?", VAST).id for n in range(count)]


def zigzag(points, height):
    return [[[10 + n / points * 100, n % 2 * height] for n in range(points)]]


def speck(place):
    return {"size": SHAPE, "counts": [place, 1, SHAPE[0] * SHAPE[1] - place - 1]}


def test_uploads(capped, monkeypatch):
    monkeypatch.setattr("tests.support.capped.REFUSAL_SECONDS", 5)  # sending 512 MiB counts too

    def upload(name, file, statuses):
        form = {"file": (io.BytesIO(file) if isinstance(file, bytes) else file, "a.png")}
        capped.attempt(name, "POST", "/v1/images", statuses, data=form)

    capped.remember()
    upload("the most pixels", png_claiming(*VAST), TAKEN)
    upload("a row more", png_claiming(VAST[0] + 1, VAST[1]), TOO_LARGE)
    upload("the longest side", png_claiming(limits.MAX_SIDE, 1), TAKEN)
    upload("a longer side", png_claiming(limits.MAX_SIDE + 1, 1), TOO_LARGE)
    with tempfile.TemporaryFile() as file:
        file.truncate(limits.MAX_UPLOAD_BYTES - 1000)
        upload("the most bytes, of no image", file, WRONG)
    for path in ("/v1/images", "/v1/imports"):
        longer = {"CONTENT_LENGTH": str(limits.MAX_UPLOAD_BYTES + 1)}
        form = {"content_type": "multipart/form-data; boundary=b", "environ_overrides": longer}
        capped.attempt(f"more bytes to {path}", "POST", path, TOO_LARGE, **form)


def test_json_bodies_on_every_route(capped, app):
    bodies = {
        "the most bytes": (b'{"?":"' + b"x" * (limits.MAX_JSON_BYTES - 8) + b'"}', WRONG),
        "a byte more": (b" " * (limits.MAX_JSON_BYTES + 1), TOO_LARGE),
        "a list too many": (b'{"?":[' + b"[]," * (limits.MAX_JSON_LISTS - 1) + b"[]]}", TOO_LARGE),
        "deep": (b'{"?":' + b"[" * 100_000 + b"]" * 100_000 + b"}", WRONG),
        "a long number": (b'{"seconds":' + b"9" * 10**6 + b"}", WRONG),
    }
    for route, methods in app.spec["paths"].items():
        content = methods.get("post", {}).get("requestBody", {}).get("content", ())
        if "application/json" in content and route != "/v1/link/finish":
            path = route.replace("{", "").replace("}", "")
            for name, (body, statuses) in bodies.items():
                capped.attempt(f"{name} to {route}", "POST", path, statuses, data=body)


def test_answers_on_the_largest_image(capped):
    batch = capped.create(images := vast_images(capped))
    capped.settle()
    batch.post(f"/items/{images[0]}/send", kind="draw")
    capped.settle()
    task = capped.lease()
    capped.remember()
    most_runs, most_points = limits.MAX_RLE_LENGTH, limits.MAX_POLYGON_POINTS
    rows = limits.MAX_POLYGON_CROSSINGS // 1000
    answers = {
        "all of it": ({"mask": FULL}, TAKEN),
        "the most runs": ({"mask": FULL | {"counts": [25] * most_runs}}, TAKEN),
        "a run more": ({"mask": FULL | {"counts": [0] + [25] * most_runs}}, TOO_LARGE),
        "a character more": ({"mask": FULL | {"counts": "0" * (most_runs + 1)}}, TOO_LARGE),
        "the most points": ({"polygons": zigzag(most_points, 50)}, TAKEN),
        "a point more": ({"polygons": zigzag(most_points + 1, 50)}, TOO_LARGE),
        "the most crossings": ({"polygons": zigzag(1000, rows)}, TAKEN),
        "more crossings": ({"polygons": zigzag(1000, rows + 1)}, TOO_LARGE),
    }
    for name, (answer, statuses) in answers.items():
        body = json.dumps(answer | {"lease": task["lease"]}, separators=(",", ":"))
        path = f"/v1/tasks/{task['id']}/answer"
        capped.attempt(name, "POST", path, statuses, work=False, data=body)


def test_the_most_objects_in_an_image(capped):
    batch = capped.batch(2, examples=1)
    [spare], task = capped.images(1), capped.lease(kinds=["find"])
    capped.remember()
    most = limits.MAX_IMAGE_ITEMS
    marked = [{"image": spare, "category": "red", "mask": speck(3 * n)} for n in range(most + 1)]
    for path, terms in (("/v1/batches", BUDGET), (f"{batch.path}/images", {})):
        body = {"images": [spare], "examples": [spare]} | terms
        then = [f"/v1/batches/{{id}}/{part}" for part in ("export", f"images/{spare}")]
        capped.attempt(path, "POST", path, TOO_LARGE, json=body | {"annotations": marked})
        capped.attempt(path, "POST", path, TAKEN, then, json=body | {"annotations": marked[1:]})
    added = {"add": [{"category": "red", "mask": speck(3 * n)} for n in range(MAX_ADDITIONS)]}
    for path, body in (
        (f"/v1/tasks/{task['id']}/answer", added | {"lease": task["lease"]}),
        (f"{batch.path}/images/{task['image']['id']}/mend", added),
    ):
        capped.attempt(path, "POST", path, TAKEN, [f"{batch.path}/export"], json=body)


def test_a_few_bytes_cannot_ask_for_endless_drawing(capped, monkeypatch):
    monkeypatch.setattr(room, "MAX_DRAWING_SECONDS", 1)
    monkeypatch.setattr("tests.support.capped.REFUSAL_SECONDS", 1 + REFUSAL_SECONDS)
    images = vast_images(capped, 100)
    on = {"image": images[0], "category": "a"}
    batch = capped.create(images[:1], annotations=[], strategy="adaptive")
    capped.remember()
    requests = {
        "polygons": {"annotations": [on | {"polygons": FRAME}] * 5000},
        "examples": {"annotations": [on | {"mask": FULL}] * 5000, "examples": images[:1]},
    }
    for name, fields in requests.items():
        body = {"images": images} | BUDGET | fields
        capped.attempt(name, "POST", "/v1/batches", TOO_LARGE, json=body)
    mend = {"add": [{"mask": FULL}] * MAX_ADDITIONS}
    capped.attempt("mend", "POST", f"{batch.path}/images/{images[0]}/mend", TOO_LARGE, json=mend)
    rows = {"a.txt": "0 0 0 1 0 1 1 0 1\n" * 5000}
    capped.attempt("rows", "POST", "/v1/imports", TOO_LARGE, data=parcel(images[0], rows))
    gold = {"images": images, "gold": dict.fromkeys(images, FULL)} | BUDGET
    capped.attempt("gold", "POST", "/v1/batches", TOO_LARGE, json=gold)
    assert not capped.backend.redis.exists("batches:drafts")


def test_gold_masks_are_not_all_held_at_once(capped):
    images = vast_images(capped, 8)
    body = {"images": images, "gold": dict.fromkeys(images, FULL)} | BUDGET
    capped.attempt("gold", "POST", "/v1/batches", TAKEN, work=False, json=body)


def parcel(image, files):
    listed = [{"path": path, "size": len(text)} for path, text in files.items()]
    contents = {"files": listed, "images": [{"path": "a.png", "id": image}]}
    parts = {"contents": json.dumps(contents), "files": "".join(files.values())}
    return {name: (io.BytesIO(text.encode()), name) for name, text in parts.items()}


def test_annotation_files_that_unfold(capped):
    [image] = capped.images(1)
    capped.remember()
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(10))
    specks = rle.encode(np.indices(SHAPE).sum(axis=0) % 2 == 0)
    coco = {"images": [{"id": 1, "file_name": "a.png"}], "categories": []}
    files = {
        "entities": {"a.xml": f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><annotation>&e10;'},
        "deep XML": {"a.xml": f"<annotation>{'<a>' * 10**5}{'</a>' * 10**5}</annotation>"},
        "aliases": {"data.yaml": f"a0: &a0 x\n{aliases}names: *a10\ntrain: *a10", "a.txt": ""},
        "deep YAML": {"data.yaml": "names: " + "[" * 2000, "a.txt": ""},
        "deep JSON": {"a.json": "[" * 10**5},
        "a vast class": {"a.txt": "1e300 0.5 0.5 0.2 0.2"},
        "a long class": {"data.yaml": f"names: {{{'9' * 900}: a}}", "a.txt": ""},
        "a row too many": {"a.txt": "0 0.5 0.5 0.2 0.2\n" * (limits.MAX_IMAGE_ITEMS + 1)},
        "a vast mask": {
            "a.json": json.dumps(
                coco | {"annotations": [{"image_id": 1, "segmentation": m} for m in (FULL, specks)]}
            )
        },
    }
    for name, each in files.items():
        capped.attempt(name, "POST", "/v1/imports", data=parcel(image, each))
