import json

import numpy as np
import PIL.Image
import pytest

from maskwright.common.formats.folders import list_images
from maskwright.common.formats.imports import read_annotations
from tests.common.formats.imports.samples import SHAPE
from tests.support.pictures import encoded


@pytest.fixture
def read(tmp_path):
    """Lays out files by path, with None for an image, and reads `annotations` for `images`."""

    def read(files, annotations=".", images=".", **options):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None or isinstance(content, np.ndarray | PIL.Image.Image):
                content = encoded(np.zeros(SHAPE, np.uint8) if content is None else content)
            elif not isinstance(content, str | bytes):
                content = json.dumps(content)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_annotations(tmp_path / annotations, list_images([tmp_path / images]), **options)

    return read
