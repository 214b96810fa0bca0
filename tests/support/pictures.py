"""Small images and masks whose right answers are known."""

import io

import numpy as np
import tifffile
from PIL import Image


def ring_and_dot(shape=(48, 72)):
    """Not square and not symmetric, with a hole and two parts."""
    rows, columns = np.indices(shape) / np.array(shape)[:, None, None]
    radius = np.hypot(rows - 0.45, columns - 0.4)
    return ((radius < 0.3) & (radius > 0.1)) | (np.hypot(rows - 0.8, columns - 0.88) < 0.08)


def blob(shape=(60, 90)):
    rows, columns = np.indices(shape) / np.array(shape)[:, None, None]
    return np.hypot((rows - 0.42) / 0.25, (columns - 0.4) / 0.22) < 1


def grey_scene(mask=None, seed=0):
    """A well-exposed, slightly noisy picture of a bright object."""
    mask = blob() if mask is None else mask
    noise = np.random.default_rng(seed).integers(-8, 9, mask.shape)
    return (np.where(mask, 235, 20) + noise).astype(np.uint8)


def colour_scene(mask=None):
    return np.where(
        (blob() if mask is None else mask)[..., None], (240, 200, 40), (16, 40, 90)
    ).astype(np.uint8)


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer, format, **options)
    return buffer.getvalue()


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


def save(path, image, format="PNG", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(image, format, **options))
    return path


def random_masks(count=150, seed=0):
    """Of every density, from empty to full, and from one pixel to long runs."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        cells = rng.random(rng.integers(1, 14, 2)) < rng.choice([0, 0.05, 0.5, 0.8, 1])
        yield np.kron(cells, np.ones(rng.choice([1, 2, 7, 40], 2), bool))
    yield ring_and_dot()
