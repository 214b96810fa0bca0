"""Shows a picture as through a microscope or a dermatoscope: a bright disc in a dark frame."""

import cv2
import numpy as np

from ...common.formats.labelled import Reference
from ...common.imaging.picture import Picture

LEAST_SIDE = 200  # a lens's rim is sharp, however few pixels the picture had
LARGEST_OBJECT = 0.45  # as a share of the field; a larger one leaves little field to be seen
DARK = 70  # a background's grey level, below which the picture is turned into its negative


def through_a_lens(
    picture: Picture, reference: Reference, rng: np.random.Generator
) -> tuple[Picture, Reference] | None:
    """None if the field would cut the object, or be filled by it."""
    scale = max(LEAST_SIDE / min(picture.shape), 1)
    pixels = cv2.resize(picture.pixels, None, fx=scale, fy=scale).astype(np.float32)
    mask, known = (
        cv2.resize(layer.astype(np.float32), pixels.shape[1::-1]) > 0.5
        for layer in (reference.mask, reference.known)
    )
    half = np.array(mask.shape) / 2
    offsets = np.indices(mask.shape).transpose(1, 2, 0) - half * rng.uniform(0.93, 1.07, 2)
    # From a whole disc with a margin to one that only darkens the corners.
    radius = np.interp(
        rng.random(), (0, 0.5, 1), (0.8 * min(half), min(half), 0.9 * np.hypot(*half))
    )
    radii = np.linalg.norm(offsets, axis=2) / radius
    if not mask.any() or np.mean(radii[mask] > 0.95) > 0.02:
        return None
    if mask.sum() > LARGEST_OBJECT * np.sum(radii < 1):
        return None

    if np.median(pixels[~mask]) < DARK:
        pixels = 255 - pixels
    if np.ptp(pixels, axis=2).max() == 0:  # stained, or lit by a lamp
        pixels *= rng.uniform(0.65, 1, 3).astype(np.float32)
    rim = np.clip((1 - radii) / rng.choice([0.01, 0.04, 0.15]) + 0.5, 0, 1)
    light = (rim * (1 - rng.uniform(0, 0.35) * radii**2))[..., None]
    frame = rng.uniform(0, 25) + rng.normal(0, 1.5, pixels.shape)
    seen = np.clip(light * pixels + (1 - rim[..., None]) * frame, 0, 255).astype(np.uint8)
    return Picture(seen), Reference(mask, known)
