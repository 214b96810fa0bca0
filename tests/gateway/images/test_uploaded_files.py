import io
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageOps

from maskwright.common.formats.mask_files import load_mask
from maskwright.common.masks.overlap import jaccard
from tests.support.pictures import blob, encoded, grey_scene
from tests.support.system import run_jobs


def turned_photo():
    exif = Image.Exif()
    exif[274] = 7  # a quarter turn and a mirror
    return encoded(grey_scene()[::-1, ::-1].T, "JPEG", exif=exif)


@pytest.mark.parametrize(
    "data", [turned_photo(), encoded(grey_scene() * np.uint16(5), "TIFF")], ids=["turned", "deep"]
)
def test_the_upload_the_picture_shown_and_the_export_all_agree(client, backend, data):
    image = client.post("/v1/images", data={"file": (io.BytesIO(data), "../x.jpg")}).json
    request = {"images": [image["id"]], "budget": {"seconds": 0}, "method": "classic"}
    batch = client.post("/v1/batches", json=request).json["id"]
    run_jobs(backend)

    assert (image["height"], image["width"]) == blob().shape
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(client.get(image["url"]).data)))
    assert jaccard(np.asarray(shown.convert("L")) > 128, blob()) > 0.98
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"/v1/batches/{batch}/export?format=png").data))
    assert jaccard(load_mask(archive.read("masks/x.png"), blob().shape), blob()) > 0.8
