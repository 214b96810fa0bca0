"""Two first batches to look at, from the pictures that scikit-image bundles."""

from importlib.resources import files
from itertools import product
from pathlib import Path

import cv2

from ..clients.client import Client
from ..clients.replies import Batch
from ..common.imaging.loading import load_picture
from ..common.imaging.picture import Pixels

_PICTURES = (
    "astronaut.png",
    "camera.png",
    "cell.png",
    "chelsea.png",
    "clock_motion.png",
    "coffee.png",
    "horse.png",
    "motorcycle_left.png",
    "rocket.jpg",
)
# Cuts between the coins of coins.png, in its pixels.
_ROWS, _COLUMNS = ((8, 152), (88, 230)), ((0, 184), (128, 305), (184, 384))
_ZOOM = 3
_EXAMPLE_COINS = (  # model-labelled boxes, in the first part
    *((21, 27, 46, 39), (81, 31, 39, 36), (131, 20, 48, 44)),
    *((25, 96, 42, 41), (84, 97, 38, 36), (134, 102, 39, 35)),
)


def add_sample_batches(url: str, token: str) -> None:
    with Client(url, token) as client:
        if any(client.batches()):
            return
        client.create(
            [client.upload(_folder() / name) for name in _PICTURES],
            "2m",
            name="Sample: one object an image",
            instruction="Mark the main subject of the picture.",
        )
        add_coins(client)


def add_coins(client: Client) -> Batch:
    """The example shows only silver coins, so people have to teach it the copper ones."""
    trays = coin_pictures(load_picture(_folder() / "coins.png").pixels)
    images = [client.upload(pixels, name)["id"] for name, pixels in trays.items()]
    return client.create(
        images,
        "5m",
        name="Sample: every coin, from one example",
        instruction="Mark every coin, as silver or as copper.",
        categories=["silver", "copper"],
        examples=images[:1],
        annotations=[
            {"image": images[0], "category": "silver", "box": [_ZOOM * side for side in box]}
            for box in _EXAMPLE_COINS
        ],
    )


def coin_pictures(coins: Pixels) -> dict[str, Pixels]:
    """Parts of the picture, and each again in copper on a light cloth, which no example shows."""
    parts = [
        cv2.resize(coins[slice(*rows), slice(*columns)], None, None, _ZOOM, _ZOOM, cv2.INTER_CUBIC)
        for rows, columns in product(_ROWS, _COLUMNS)
    ]
    copper = [255 - (part[:, ::-1] * (0.45, 0.8, 1)).astype(part.dtype) for part in parts]
    return {
        f"{metal}-{number}.png": part
        for metal, pictures in (("silver", parts), ("copper", copper))
        for number, part in enumerate(pictures, 1)
    }


def _folder() -> Path:
    return Path(str(files("skimage"))) / "data"
