"""A first batch to look at, from the pictures that scikit-image bundles."""

from importlib.resources import files
from pathlib import Path

from ..clients.client import Client

_PICTURES = (
    "astronaut.png",
    "camera.png",
    "cell.png",
    "chelsea.png",
    "clock_motion.png",
    "coffee.png",
    "coins.png",
    "horse.png",
    "motorcycle_left.png",
    "rocket.jpg",
)


def add_sample_batch(url: str, token: str) -> None:
    with Client(url, token) as client:
        if any(client.batches()):
            return
        folder = Path(str(files("skimage"))) / "data"
        client.create(
            [client.upload(folder / name) for name in _PICTURES],
            "2m",
            name="Sample pictures",
            instruction="Mark the main subject of the picture.",
        )
