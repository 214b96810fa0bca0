"""A click's mask: against stock SAM's decoder, and over HTTP while a batch runs."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from skimage import data as bundled

from maskwright.clients.client import Client
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from maskwright.common.messages.clicks import ClickRequest
from maskwright.segmenter.clicks.masks import mask_from_clicks, prepare
from tests.support.pictures import save
from tests.support.system import running_server

from ..harness import Row
from ..peers.stock_sam import StockSam
from .services import run_batch, write_photos

COINS = np.repeat(bundled.coins()[..., None], 3, axis=2)
COIN_SIDE = 42
# Three clicks on each object: two on it, and one off it.
COIN = [(155, 50, 1), (165, 58, 1), (188, 52, 0)]
CUP = [(290, 250, 1), (300, 60, 1), (470, 250, 0)]
OBJECTS, BATCH, PAUSE_SECONDS = 60, 300, 0.1


def run() -> Iterator[Row]:
    stock = _stock_sam()
    for name, pixels, clicks, scale in [
        ("a coin, 0.1 MP", COINS, COIN, 1),
        ("a cup that fills the photo, 0.2 MP", bundled.coffee(), CUP, 1),
        ("the same cup, 12 MP", bundled.coffee(), CUP, 7),
    ]:
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale)
        clicks = [(x * scale, y * scale, on) for x, y, on in clicks]
        (ours, mask), (theirs, their_mask) = (
            _further_click(begin(pixels), clicks) for begin in (_ours, stock)
        )
        note = f"the two masks agree at {jaccard(mask, their_mask):.2f}"
        peer = "transformers SAM 2.1 tiny: its decoder and resizing"
        yield Row(f"A further click on {name}", ours, peer, theirs, note)
    with tempfile.TemporaryDirectory() as folder:
        yield from over_http(Path(folder))


def _further_click(assist, clicks) -> tuple[float, np.ndarray]:
    """The median time of each click but the first, and the last mask at full size."""
    times = []
    for shift in np.linspace(0, 1, 6):  # so that no step is remembered
        moved = [(x + shift, y, on) for x, y, on in clicks]
        for count in range(1, len(moved) + 1):
            started = time.perf_counter()
            mask = assist(moved[:count])
            if shift and count > 1:
                times.append(time.perf_counter() - started)
    return statistics.median(times), mask


def _ours(pixels):
    picture = Picture(pixels)
    prepare(picture, ClickRequest())
    return lambda clicks: mask_from_clicks(picture, ClickRequest(clicks=clicks)).render()


def _stock_sam():
    stock = StockSam(1024)

    @torch.inference_mode()
    def begin(pixels):
        embeddings = stock.encode(pixels)
        previous = None

        @torch.inference_mode()
        def assist(clicks):
            nonlocal previous
            marks, is_first = np.array([[clicks]], np.float32), len(clicks) == 1
            output = stock.model(
                image_embeddings=embeddings,
                input_points=torch.tensor(marks[..., :2] * 1024 / pixels.shape[1::-1]).float(),
                input_labels=torch.tensor(marks[..., 2]).int(),
                input_masks=None if is_first else previous,
                multimask_output=is_first,
            )
            previous = output.pred_masks[:, :, output.iou_scores.argmax()]
            enlarged = torch.nn.functional.interpolate(previous, pixels.shape[:2], mode="bilinear")
            return (enlarged[0, 0] > 0).numpy()

        return assist

    return begin


def over_http(folder: Path, objects: int = OBJECTS, batch_size: int = BATCH) -> Iterator[Row]:
    photos = write_photos(folder / "photos", batch_size, seed=0)
    with running_server(folder / "data") as server, Client(server.url, server.token) as client:
        run_batch(client, write_photos(folder / "warm", 2, seed=1))
        image = client.upload(save(folder / "coins.png", COINS), "coins.png")["id"]
        hint = {"image": image, "category": "coin", "box": [130, 25, 50, 50]}
        terms = {"strategy": "fine", "kinds": ["draw"], "budget": {"seconds": 600}}
        drawn = client.post("/v1/batches", {"images": [image], "annotations": [hint]} | terms)
        task = next(iter(client.tasks("benchmark", batch=drawn["id"])))

        def assist(clicks) -> float:
            body = {"lease": task["lease"], "clicks": clicks, "object_side": COIN_SIDE}
            started = time.perf_counter()
            rle.decode(client.post(f"/v1/tasks/{task['id']}/assist", body)["mask"])
            return time.perf_counter() - started

        assist([])
        images = [client.upload(path, path.name)["id"] for path in photos]
        bulk = client.post("/v1/batches", {"images": images, "budget": {"seconds": 0}})["id"]
        times = []
        for shift in np.linspace(-4, 4, objects):
            moved = [(x + shift, y, on) for x, y, on in COIN]
            for count in range(1, len(moved) + 1):
                times.append(assist(moved[:count]))
                time.sleep(PAUSE_SECONDS)
        counts = client.get(f"/v1/batches/{bulk}")["counts"]
    if not counts["pending"]:
        raise RuntimeError("The batch ended before the clicks did. Raise BATCH.")
    note = (
        f"{len(times)} clicks, median {statistics.median(times) * 1000:.0f} ms; "
        f"the batch finished {counts['ok']} photos meanwhile"
    )
    yield Row(
        "`assist` over HTTP while a batch runs, 95th percentile",
        float(np.percentile(times, 95)),
        note=note,
    )
