import io
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from maskwright.common.errors import NotFound
from maskwright.common.jobs.table import Job
from maskwright.common.messages.payloads import Display
from maskwright.gateway.images.urls import image_url
from tests.support.pictures import encoded
from tests.support.system import run_jobs

PIXELS = np.random.default_rng(0).integers(0, 256, (30, 50, 3), dtype=np.uint8)


def upload(client, data=None, name="a.png", **headers):
    data = encoded(PIXELS) if data is None else data
    return client.post("/v1/images", data={"file": (io.BytesIO(data), name)}, headers=headers)


def prepare(backend, image):
    backend.jobs.add(Job("display", Display(image=image["id"])))
    run_jobs(backend, ["refine"])


def local(url):
    return "{0.path}?{0.query}".format(urlsplit(url))


def test_identical_bytes_get_an_id_each_and_keep_their_names(client):
    first, second = upload(client, name="é 图.png").json, upload(client, name="../b.png").json
    assert (first["name"], first["width"], first["height"]) == ("é 图.png", 50, 30)
    assert second["name"] == "../b.png"
    assert first["id"] != second["id"]


def test_a_repeat_with_the_same_key_makes_one_image(client, backend):
    key = {"Idempotency-Key": "k"}
    first = upload(client, **key).json
    assert upload(client, **key).json == first
    backend.redis.delete(*backend.redis.keys("idempotency:*"))  # as after a crash
    assert upload(client, **key).json["id"] == first["id"]
    assert upload(client, name="other.png", **key).status_code == 409
    assert len(backend.blobs.keys()) == 1


def test_a_repeat_neither_names_nor_brings_back_a_deleted_image(client, backend):
    key = {"Idempotency-Key": "k"}
    client.delete(f"/v1/images/{upload(client, **key).json['id']}")
    reply = upload(client, **key)
    assert (reply.status_code, reply.json["error"]["code"]) == (409, "deleted")
    assert backend.blobs.keys() == []


@pytest.mark.parametrize("data", [b"", b"not a picture"])
def test_what_is_not_an_image_is_refused_and_not_stored(client, backend, data):
    reply = upload(client, data)
    assert reply.status_code == 422
    assert reply.json["error"]["message"]
    assert backend.blobs.keys() == []


def test_an_upload_past_the_limit_is_refused_from_its_length(client):
    reply = client.post(
        "/v1/images",
        content_type="multipart/form-data; boundary=x",
        environ_overrides={"CONTENT_LENGTH": str(2**31)},
    )
    assert (reply.status_code, reply.json["error"]["code"]) == (413, "too_large")


def test_a_signed_link_shows_the_upright_picture_without_a_token(app, client, backend):
    exif, turned = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PIXELS)).save(turned, "PNG", exif=exif)
    image = upload(client, turned.getvalue()).json
    prepare(backend, image)
    shown = app.test_client().get(local(image["url"]))
    assert np.array_equal(Image.open(io.BytesIO(shown.data)), PIXELS)


def test_an_altered_or_expired_link_shows_nothing(app, client):
    image, other = upload(client).json, upload(client).json
    assert client.get(local(image["url"]).replace(image["id"], other["id"])).status_code == 403
    with app.test_request_context():
        expired = image_url(image["id"], seconds=-7200)
    assert client.get(local(expired)).json["error"]["code"] == "link_expired"


def test_a_truncated_file_says_so_when_shown(client, backend):
    image = upload(client, encoded(PIXELS)[:2000]).json
    prepare(backend, image)
    assert client.get(local(image["url"])).status_code == 422


def test_deleting_frees_the_blobs_unless_the_image_is_in_use(client, backend):
    image = upload(client).json
    prepare(backend, image)
    backend.images.hold([image["id"]], "batches/b")
    assert client.delete(f"/v1/images/{image['id']}").status_code == 409
    backend.images.release([image["id"]], "batches/b")
    assert client.delete(f"/v1/images/{image['id']}").status_code == 204
    assert backend.blobs.keys() == []
    assert client.get(f"/v1/images/{image['id']}").status_code == 404


def test_the_list_finds_images_that_nothing_uses(client, backend):
    ids = [upload(client).json["id"] for _ in range(3)]
    backend.images.hold(ids[:1], "batches/b")
    first = client.get("/v1/images?limit=2").json
    rest = client.get(f"/v1/images?cursor={first['next']}").json
    found = {image["id"]: image["in_use"] for image in first["images"] + rest["images"]}
    assert found == dict(zip(ids, [True, False, False], strict=True))


@pytest.mark.parametrize("name", [".", "..", "*"])
def test_deleting_an_odd_id_deletes_nothing(client, backend, name):
    upload(client)
    with pytest.raises(NotFound):
        backend.images.delete(name)
    assert len(backend.blobs.keys()) == 1
