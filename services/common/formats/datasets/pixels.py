"""Pictures in exports: upright images for trainers, and objects on a transparent background."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ...choices import DEFAULT_CATEGORY
from ...errors import InvalidInput
from ...imaging.loading import Plane, load_picture, load_raster
from ...imaging.picture import Pixels
from ...imaging.rasters import open_raster
from ...masks import rle
from ..mask_names import MaskNames
from .model import Dataset
from .writing import File, Losses, Table, Unfinished

_JPEG, _PNG = b"\xff\xd8", b"\x89PNG"
_PIXELS_A_BAND = 400  # a soft edge is a pixel wider each side for so many of the object's size
_WIDEST_BAND = 4
_COLOUR_WEIGHT = 0.75  # the rest of an edge's opacity comes from its shape
_NOISE = 20.0  # in levels: colours closer than this say little about an edge


def upright_file(data: bytes, plane: Plane | None) -> tuple[str, bytes]:
    """A suffix and a file that any trainer reads as we did: the original, where that is so."""
    is_jpeg = data.startswith(_JPEG)
    with open_raster(data) as file:
        if file.orientation == 1 and file.plane_count == 1 and (is_jpeg or data.startswith(_PNG)):
            with PIL.Image.open(BytesIO(data)) as header:
                is_plain = header.mode in ("L", "RGB") and not header.has_transparency_data
                if is_plain and header.format != "MPO" and (is_jpeg or data[24] == 8):
                    return ".jpg" if is_jpeg else ".png", data
    blue_first = cv2.cvtColor(true_pixels(data, plane), cv2.COLOR_RGB2BGR)
    suffix, options = (".jpg", [cv2.IMWRITE_JPEG_QUALITY, 97]) if is_jpeg else (".png", [])
    return suffix, bytes(cv2.imencode(suffix, blue_first, options)[1])


def true_pixels(data: bytes, plane: Plane | None) -> Pixels:
    """Upright RGB. Levels of 8 bits stay as they are, however dim."""
    values, alpha, _ = load_raster(data, plane)
    if values.dtype != np.uint8 or (alpha is not None and alpha.min() < alpha.max()):
        return load_picture(data, plane).pixels
    return np.ascontiguousarray(np.broadcast_to(values, (*values.shape[:2], 3)))


def write_cutouts(dataset: Dataset, losses: Losses) -> Iterator[File]:
    """A PNG an object. Each stands alone, so an unfinished image gives those that it has."""
    names = MaskNames(folder="cutouts")
    columns = "name", "file", "annotation", "category", "split", "quality", "x", "y"
    with Unfinished(losses) as unfinished, Table(*columns) as table:
        for image in dataset.images:
            rows = [(item, name) for item, name in image.named_rows() if item.status == "ok"]
            try:
                pixels = true_pixels(dataset.read_file(image), image.plane) if rows else None
            except InvalidInput as error:
                unfinished.leave_out(image, error)
                continue
            if image.overall_status != "ok":
                unfinished.leave_out(image)
            for item, name in rows:
                if pixels is not None and (crop := item.crop()):
                    rgba, left, top = cut_out(pixels, crop)
                    path = names.claim(name)
                    facts = item.annotation, item.category or DEFAULT_CATEGORY, image.split
                    file, quality = path.removeprefix("cutouts/"), item.facts().get("quality")
                    table.add(image.name, file, *facts, quality, left, top)
                    yield path, rgba_png(rgba)
        yield "cutouts/objects.csv", table.chunks()
        yield "cutouts/unfinished.csv", unfinished.chunks()


def rgba_png(rgba: NDArray[np.uint8]) -> bytes:
    return bytes(cv2.imencode(".png", cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA))[1])


def cut_out(pixels: Pixels, crop: rle.Crop) -> tuple[NDArray[np.uint8], int, int]:
    """RGBA, and its left and top in the image. What is at least half opaque is the mask.

    Along the edge, a pixel is as opaque as its colour lies from the background's nearby towards
    the object's, and the background's share is taken out of it. Hidden pixels are erased.
    """
    band = min(1 + max(crop.mask.shape) // _PIXELS_A_BAND, _WIDEST_BAND)
    crop = crop.padded(4 * band, (pixels.shape[0], pixels.shape[1]))
    colours, inside = pixels[crop.window], crop.mask.view(np.uint8)
    square = np.ones((2 * band + 1,) * 2, np.uint8)
    core, reach = cv2.erode(inside, square), cv2.dilate(inside, square)
    edge = reach > core
    rgba = np.dstack([colours * reach[..., None], core * np.uint8(255)])
    if edge.any():
        seen = colours[edge].astype(np.float32)
        front, has_front = _nearby_mean(colours, core, edge, 3 * band)
        back, has_back = _nearby_mean(colours, 1 - reach, edge, 3 * band)
        contrast = ((front - back) ** 2).sum(axis=1) * (has_front & has_back)
        by_colour = (((seen - back) * (front - back)).sum(axis=1) / (contrast + 1e-6)).clip(0, 1)
        by_shape = cv2.GaussianBlur(inside * np.uint8(255), square.shape, 0)[edge] / 255
        trust = _COLOUR_WEIGHT * contrast / (contrast + _NOISE**2)
        opacity = np.rint(255 * (trust * by_colour + (1 - trust) * by_shape))
        opacity = np.where(crop.mask[edge], opacity.clip(128), opacity.clip(0, 127))
        cleaned = seen + ((1 - by_colour) * trust / _COLOUR_WEIGHT)[:, None] * (front - back)
        rgba[edge] = np.c_[cleaned.clip(0, 255).round() * (opacity > 0)[:, None], opacity]
    shown = rle.Crop(rgba[..., 3] > 0, 0, 0).tight()
    return rgba[shown.window], crop.left + shown.left, crop.top + shown.top


def _nearby_mean(
    colours: Pixels, among: NDArray[np.uint8], at: NDArray[np.bool_], radius: int
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The mean colour of the pixels `among` those around each place, and whether there are any."""

    def total(values: NDArray[np.uint8]) -> NDArray[Any]:
        size = (2 * radius + 1,) * 2
        return np.asarray(cv2.boxFilter(values, cv2.CV_32F, size, normalize=False)[at])

    counts = total(among)
    return total(colours * among[..., None]) / counts.clip(1)[:, None], counts > 0
