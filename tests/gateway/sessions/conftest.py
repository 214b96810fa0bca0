import io

import pytest

from tests.support.pictures import encoded
from tests.support.players import (
    PIXELS,
    Player,
    never_wait,
)


@pytest.fixture
def image(client):
    upload = {"file": (io.BytesIO(encoded(PIXELS)), "scene.png")}
    return client.post("/v1/images", data=upload).json["id"]


@pytest.fixture
def start(client, backend, image, monkeypatch):
    never_wait(monkeypatch)
    return lambda **options: Player(client, backend, **{"image": image} | options)
