"""A session's finished masks: refined, kept and downloaded."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from maskwright.common.errors import ModelUnavailable
from maskwright.common.formats.datasets import pixels
from maskwright.common.masks import rle
from maskwright.segmenter.tools.grabcut import reach_of
from tests.support.batch_rig import error_of
from tests.support.players import (
    OBJECT,
    PIXELS,
    f1,
)
from tests.support.system import run_jobs

# After fewer, an estimate can miss so much of the object that GrabCut learns it as background.
ANSWERS_TO_COVER = 22


def test_the_finished_mask_is_refined_stored_and_downloaded(start, backend):
    player = start(auto_finish=False)
    rough = player.play(ANSWERS_TO_COVER)["estimate"]["mask"]
    assert player.move("accept")["estimate"]["mask"] == rough
    assert player.move("accept", tool="grabcut")["state"] == "thinking"
    session = player.work("refine", "predict")
    mask = rle.decode(session["estimate"]["mask"])
    np.testing.assert_array_equal(mask, OBJECT & reach_of(rle.decode(rough)))
    png = Image.open(io.BytesIO(player.client.get(f"{player.path}/mask.png").data))
    np.testing.assert_array_equal(png, mask * 255)

    with ThreadPoolExecutor(1) as pool:
        download = pool.submit(player.client.get, f"{player.path}/cut-out.png")
        while not download.done():
            run_jobs(backend, ["refine"])
            time.sleep(0.01)
    cut_out = np.asarray(Image.open(io.BytesIO(download.result().data)))
    exported, _, _ = pixels.cut_out(PIXELS, rle.Crop(mask, 0, 0).tight())
    np.testing.assert_array_equal(cut_out, exported)
    assert np.count_nonzero(cut_out[..., 3] >= 128) == np.count_nonzero(mask)
    assert not cut_out[cut_out[..., 3] == 0].any()

    assert player.move("undo")["estimate"]["mask"] == rough


def test_finishing_with_grabcut_needs_no_neural_model(start, monkeypatch):
    def missing(*_, **__):
        raise ModelUnavailable("There is no model.")

    monkeypatch.setattr("maskwright.segmenter.neural.find_neural", missing)
    player = start(tool="grabcut", auto_finish=False)
    rough = player.play(ANSWERS_TO_COVER)
    player.move("accept")
    session = player.work("refine", "predict")
    assert session["notices"] == []
    assert f1(session) > f1(rough)


def test_a_failed_refinement_keeps_the_estimate_and_says_why(start, backend, image):
    player = start(tool="grabcut", auto_finish=False)
    rough = player.play(8)["estimate"]["mask"]
    backend.blobs.delete(backend.images.get(image).original)
    player.move("accept")
    session = player.work("refine", "predict")
    assert (session["outcome"], session["estimate"]["mask"]) == ("accepted", rough)
    assert "refining it failed" in session["notices"][0]


def test_finished_objects_are_kept_by_category_and_exported(start):
    player = start(categories=["cup", "plate"])
    assert error_of(player.post("next-object")) == (409, "no_result")
    first = player.play()["estimate"]["mask"]
    session = player.move("next-object", category="plate")
    assert (session["state"], session["answers"]) == ("asking", 0)
    assert session["objects"] == [{"category": "plate", "mask": first}]
    second = player.move("accept")["estimate"]["mask"]
    coco = player.client.get(f"{player.path}/export").json
    names = {category["id"]: category["name"] for category in coco["categories"]}
    exported = [(names[each["category_id"]], each["segmentation"]) for each in coco["annotations"]]
    assert exported == [("plate", first), ("object", second)]
    player.move("undo")
    assert player.move("undo")["estimate"]["mask"] == first
