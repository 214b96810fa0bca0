"""Paints a made-up scene as a camera or some kind of microscope might show it."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ....common.arrays import Singles
from ....common.imaging.picture import Pixels
from ....common.masks.geometry import Mask
from ....common.masks.rle import Crop
from .layouts import Layout, log_uniform

Painter = Callable[[Generator, Layout, float, Sequence[Pixels]], Singles]


def glowing(rng: Generator, layout: Layout, radius: float, photos: Sequence[Pixels]) -> Singles:
    """Stained bodies that shine, or that darken a bright field."""
    side = len(layout.labels)
    grain = _noise(rng, side, radius * log_uniform(rng, 0.04, 0.25))
    grain = np.exp(grain * log_uniform(rng, 0.03, 0.4))
    grain *= 1 + rng.uniform(-0.6, 1.2) * _spots(rng, side, radius * rng.uniform(0.08, 0.2))
    dome, seam, spread = rng.uniform(-0.2, 0.7), rng.uniform(0, 0.6), rng.uniform(0.08, 0.55)
    light = np.zeros((side, side), np.float32)
    for shape, distance, depth in _bodies(layout):
        profile = (1 - dome * (1 - depth) ** 2) * (1 - seam * np.exp(-distance / 1.5))
        light[shape.window][shape.mask] = (rng.lognormal(0, spread) * profile)[shape.mask]
    light *= grain
    haze = _blur(light, radius * rng.uniform(0.3, 1.2)) * np.exp(0.4 * _noise(rng, side, radius))
    light += haze * log_uniform(rng, 0.02, 0.7)
    light += log_uniform(rng, 0.01, 0.15) * _noise(rng, side, radius * rng.uniform(0.7, 6))
    light = _blur(light, min(radius * log_uniform(rng, 0.03, 0.2), 3))
    light /= np.percentile(light, 99.8) * rng.uniform(0.8, 1.2) + 0.1
    if rng.random() < 0.75:
        return _tinted(rng, light * 0.9 + 0.06, 0.15)
    field = 0.9 - rng.uniform(0, 0.2, 3) + 0.05 * _texture(rng, side, photos)[..., None]
    return np.asarray(field * np.exp(-light[..., None] * rng.uniform(0.3, 1.6, 3)))


def clear(rng: Generator, layout: Layout, radius: float, photos: Sequence[Pixels]) -> Singles:
    """Transparent bodies, which show only where their thickness changes."""
    side = len(layout.labels)
    thickness, rims, cores, hearts = np.zeros((4, side, side), np.float32)
    steep, spread, heart = rng.uniform(1, 5), rng.uniform(0.3, 0.8), rng.uniform(0, 1.2)
    flat = log_uniform(rng, 0.12, 1)
    for shape, distance, depth in _bodies(layout):
        height = rng.lognormal(0, spread) * (flat if rng.random() < 0.9 else 1)
        body = height * (0.6 * np.tanh(distance / steep) + heart * depth**1.5)
        thickness[shape.window][shape.mask] = body[shape.mask]
        rims[shape.window][shape.mask] = (height * np.exp(-distance / 1.2))[shape.mask]
        cores[shape.window][shape.mask] = depth[shape.mask]
        hearts[shape.window][shape.mask] = (depth > rng.uniform(0.5, 0.8))[shape.mask]
    ring = np.sqrt(cores) * (1 - rng.uniform(0.3, 0.9) * hearts)  # granules surround a nucleus
    grain = _noise(rng, side, log_uniform(rng, 0.6, 1.6)) * ring * rng.uniform(0.06, 0.3)
    grain += _spots(rng, side, rng.uniform(0.7, 1.4)) * ring * rng.uniform(0, 0.8)
    grain += _spots(rng, side, rng.uniform(1.3, 2.5)) * hearts * rng.uniform(0, 0.8)
    debris = np.clip(_noise(rng, side, rng.uniform(1, 2.2)) - rng.uniform(2.3, 3.6), 0, 1)
    uneven = np.exp(rng.uniform(0.2, 0.7) * _noise(rng, side, radius * rng.uniform(0.3, 1)))
    thickness = thickness * uneven**0.5 + grain + 1.5 * debris
    if rng.random() < 0.15:
        angle = rng.uniform(0, 7)
        down, across = np.gradient(_blur(thickness, 1))
        light = 2 * (np.cos(angle) * across + np.sin(angle) * down)
    else:
        light = _blur(thickness, log_uniform(rng, 1.3, 5)) - thickness
        light += rims * uneven * rng.uniform(0, 1) - thickness * rng.uniform(0, 0.2)
        light = np.where(light > 0, light * rng.uniform(1, 2), light) * rng.choice([1, 1, 1, -1])
    light = _blur(light, rng.uniform(0.5, 1.1))
    light /= np.percentile(np.abs(light), 99.7) + 0.05
    light += 0.03 * rng.random() * _noise(rng, side, rng.uniform(1, 20))
    return _tinted(rng, 0.5 + rng.uniform(0.3, 0.5) * light, 0.1)


def flat(rng: Generator, layout: Layout, radius: float, photos: Sequence[Pixels]) -> Singles:
    """Transparent bodies that fuse into sheets, where each shows mostly by its nucleus."""
    side = len(layout.labels)
    mounds, seams, rings, nuclei = np.zeros((4, side, side), np.float32)
    plump, balls, girth = log_uniform(rng, 0.1, 0.9), rng.uniform(0, 0.15), rng.uniform(0.4, 0.7)
    for shape, distance, depth in _bodies(layout):
        height = rng.lognormal(0, 0.5) * plump
        if rng.random() < balls and distance.max() < 0.8 * radius:
            height += rng.uniform(1, 3)
        core = _blur(depth, 1 + distance.max() / 4)
        nucleus = core > (girth + rng.normal(0, 0.07)) * core.max() + 0.1
        planes = height * np.sqrt(depth), np.exp(-distance), depth**0.7 * rng.lognormal(0, 0.3)
        for plane, values in zip((mounds, seams, rings, nuclei), (*planes, nucleus), strict=True):
            plane[shape.window][shape.mask] = values[shape.mask]
    sheet = _blur(layout.labels > 0, rng.uniform(0.6, 2)) * log_uniform(rng, 0.08, 0.7)
    seams *= np.clip(_noise(rng, side, radius * rng.uniform(0.2, 0.7)) + rng.uniform(-0.5, 1), 0, 2)
    rings *= 1 - rng.uniform(0.4, 0.9) * nuclei
    thickness = sheet * np.exp(0.5 * _noise(rng, side, radius / 2)) + mounds
    thickness -= seams * log_uniform(rng, 0.1, 0.9) + nuclei * rng.uniform(-0.05, 0.2)
    thickness += _noise(rng, side, log_uniform(rng, 0.6, 1.3)) * rings * rng.uniform(0.08, 0.3)
    thickness += _spots(rng, side, rng.uniform(0.7, 1.3)) * rings * rng.uniform(0, 0.8)
    thickness += _spots(rng, side, 0.8 + radius / 20) * nuclei * rng.uniform(0.2, 1)
    thickness += 2 * np.clip(_noise(rng, side, rng.uniform(1, 2)) - rng.uniform(2.3, 3.8), 0, 1)
    light = _blur(_blur(thickness, rng.uniform(1.3, 3.5)) - thickness, rng.uniform(0.5, 0.9))
    light = np.where(light > 0, light * rng.uniform(1, 1.8), light) - rng.uniform(0, 0.06) * mounds
    light *= rng.uniform(0.25, 0.5) / (np.percentile(np.abs(light), 99.8) + 0.05)
    return _tinted(rng, rng.uniform(0.42, 0.6) + light, 0.05)


def solid(rng: Generator, layout: Layout, radius: float, photos: Sequence[Pixels]) -> Singles:
    """Bodies that are lit from one side, glow at the rim, or shade what lies behind them."""
    side, is_coloured = len(layout.labels), rng.random() < 0.3
    is_shadow = rng.random() < 0.45
    ground, tone = rng.uniform(0.55, 0.9), rng.uniform(0.05, 0.5)
    if not is_shadow:
        ground, tone = rng.uniform(0.03, 0.45), rng.uniform(0.3, 0.8)
    tints = np.exp(rng.normal(0, 0.35 * is_coloured, (3, 3)))
    field = ground + log_uniform(rng, 0.004, 0.1) * _texture(rng, side, photos)
    field += rng.uniform(0, 0.06) * _noise(rng, side, side / 5)
    if rng.random() < 0.2:
        field += (tone - ground) * rng.uniform(0.1, 0.6) * _spots(rng, side, 0.6 + radius / 25)
    canvas = (field[..., None] * tints[0] ** 0.5).astype(np.float32)
    grain = log_uniform(rng, 0.01, 0.25) * _texture(rng, side, photos)
    grain += (rng.random() < 0.25) * rng.normal(0, 0.6) * _spots(rng, side, 0.6 + radius / 20)
    rim = rng.uniform(-0.7, 0.3) if is_shadow else rng.uniform(-0.4, 1)
    rim_width, dome = radius * log_uniform(rng, 0.03, 0.3), rng.uniform(-0.3, 0.7)
    lamp = rng.normal(0, 0.3, 2) * (not is_shadow)
    core, core_at = rng.normal(0, 0.5) * (rng.random() < 0.3), rng.uniform(0.15, 0.6)
    spread, sheer = log_uniform(rng, 0.03, 0.3), rng.uniform(0, 1) * is_shadow
    outside = rng.uniform(0, 0.25) if is_shadow else -rng.uniform(0, 0.6)
    for shape, distance, depth in _bodies(layout):
        bulge = np.sqrt(1 - (1 - depth) ** 2)
        down, across = (np.linspace(-1, 1, length) for length in shape.mask.shape)
        shade = 1 + lamp[0] * down[:, None] + lamp[1] * across + grain[shape.window]
        shade *= 1 + rim * np.exp(-distance / rim_width) + core * np.tanh(12 * (depth - core_at))
        body = tone * rng.lognormal(0, spread) * shade
        body += dome * (1 - bulge) * (ground - tone)
        colour = body[..., None] * tints[1 + (rng.random() < 0.2)]
        under = canvas[shape.window]
        colour *= (np.maximum(under, 0.02) / ground) ** sheer
        under *= 1 + outside * _blur(shape.mask.astype(np.float32), 1 + radius / 15)[..., None]
        under[shape.mask] = colour[shape.mask]
    return _blur(canvas, min(0.4 + radius * log_uniform(rng, 0.005, 0.1), 3))


def captioned(rng: Generator, image: Singles) -> tuple[Singles, Mask]:
    """With lettering and a scale bar, which are no objects. Also gives where they lie."""
    side = len(image)
    ink, paper = np.zeros((2, side, side), np.uint8)
    for _ in range(rng.integers(1, 4)):
        text = "".join(rng.choice(list("abcdeABCD()00125 nm"), rng.integers(1, 8)))
        size, (x, y) = rng.uniform(0.5, 1.6), (rng.choice([0.08, 0.8, 0.93], 2) * side).astype(int)
        x, length = x - 20, int(22 * size * len(text))
        cv2.putText(ink, text, (x, y), int(rng.integers(4)), size, 255, int(rng.integers(1, 4)))
        if rng.random() < 0.6:
            cv2.rectangle(ink, (x, y + 6), (x + length, y + int(rng.integers(8, 16))), 255, -1)
        if rng.random() < 0.3:
            reach = side if rng.random() < 0.4 and y > side / 2 else 6
            corner = x - reach, y - int(30 * size)
            cv2.rectangle(paper, corner, (x + length + reach, y + 14 + reach), 255, -1)
    shade = float(rng.integers(2))
    image = np.where(paper[..., None] > 127, 1 - shade, image)
    return np.asarray(image + (shade - image) * ink[..., None] / 255), np.maximum(ink, paper) > 127


def photographed(rng: Generator, image: Singles, most_noise: float = 0.055) -> Pixels:
    """With a sensor's noise, enlarged or compressed."""
    side = len(image)
    coarse = round(side / rng.choice([1, 1, 1.4, 2]))
    image = cv2.resize(image.astype(np.float32), (coarse, coarse), interpolation=cv2.INTER_AREA)
    noise = rng.standard_normal((coarse, coarse, 1), np.float32) * log_uniform(
        rng, 0.003, most_noise
    )
    image = np.clip(image + noise * np.sqrt(np.abs(image) + 0.2), 0, 1) ** rng.uniform(0.8, 1.25)
    pixels = (image * 255).astype(np.uint8)
    if rng.random() < 0.4:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
    return np.asarray(cv2.resize(pixels, (side, side)))


def _bodies(layout: Layout) -> Iterator[tuple[Crop, Singles, Singles]]:
    """Each shape with the distance to its edge, in pixels and as a share of the greatest."""
    for shape in layout.shapes:
        distance = cv2.distanceTransform(shape.mask.astype(np.uint8), cv2.DIST_L2, 5)
        distance = np.minimum(distance, max(shape.mask.shape))
        yield shape, distance, distance / max(distance.max(), 1)


def _tinted(rng: Generator, grey: Singles, chance: float) -> Singles:
    return np.asarray(
        grey[..., None] * (rng.uniform(0.2, 1, 3) if rng.random() < chance else [1] * 3)
    )


def _blur(image: Singles | Mask, sigma: float) -> Singles:
    return np.asarray(cv2.GaussianBlur(image.astype(np.float32), (0, 0), min(sigma, 20)))


def _noise(rng: Generator, side: int, grain: float) -> Singles:
    count = int(np.clip(side / (2 * grain), 2, side))
    noise = rng.standard_normal((count, count), np.float32)
    return np.asarray(cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC))


def _spots(rng: Generator, side: int, size: float) -> Singles:
    return np.clip(2 * (_noise(rng, side, size) - rng.uniform(1, 2)), 0, 1)


def _texture(rng: Generator, side: int, photos: Sequence[Pixels]) -> Singles:
    """Of unit spread: noise at a few scales, perhaps in streaks, or a photo's finer details."""
    if photos and rng.random() < 0.25:
        grey = cv2.resize(photos[int(rng.integers(len(photos)))][..., 1], (side, side)).astype("f4")
        texture = grey - _blur(grey, rng.uniform(2, 8))
    else:
        texture = sum(rng.random() * _noise(rng, side, log_uniform(rng, 0.6, 10)) for _ in range(3))
        if rng.random() < 0.15:
            texture = np.rot90(cv2.blur(texture, (1, side // 6)), int(rng.integers(2)))
    return np.asarray(texture / (np.std(texture) + 1e-6))
