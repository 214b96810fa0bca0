"""A first batch to look at, from the pictures that scikit-image bundles."""

from importlib.resources import files
from pathlib import Path

from ..clients.http import Client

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
        if client.get("/v1/batches")["batches"]:
            return
        folder = Path(str(files("skimage"))) / "data"
        batch = {
            "name": "Sample pictures",
            "images": [client.upload(folder / name, name)["id"] for name in _PICTURES],
            "budget": {"seconds": 120},
            "instruction": "Mark the main subject of the picture.",
        }
        client.post("/v1/batches", batch)
