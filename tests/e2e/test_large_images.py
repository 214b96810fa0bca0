"""A real worker's memory, on a small file that holds the most pixels."""

import io
import zlib

import numpy as np
import pytest
import tifffile

from tests.support.system import running_server, wait_for
from tests.support.workload import PATIENCE_SECONDS, patient_client

SHAPE, TILE = (12_500, 16_000), (512, 512)


def float_tiff():
    tile, file = np.zeros(TILE, np.float32), io.BytesIO()
    tile[200:300, 200:300] = 9
    tiles = iter([zlib.compress(tile.tobytes())] * (25 * 32))
    tifffile.imwrite(file, tiles, shape=SHAPE, dtype=tile.dtype, tile=TILE, compression="zlib")
    return file.getvalue()


@pytest.mark.slow
def test_200_megapixels_of_floats_fit_a_worker_which_gives_the_memory_back(tmp_path):
    with running_server(tmp_path) as server, patient_client(server.url) as client:
        batch = client.create([client.upload(float_tiff(), "large.tif")])
        assert client.wait(batch, PATIENCE_SECONDS).counts["ok"] == 1
        peak = max(server.megabytes_each("segment", "VmHWM"))
        print(f"{peak} MB at the peak, and {max(server.megabytes_each('segment'))} MB afterwards")
        assert peak < 1500
        wait_for(lambda: max(server.megabytes_each("segment")) < 500, 60, 1)
