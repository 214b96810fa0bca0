"""Small pictures of a mask over its image."""

import cv2
import numpy as np

from ..masks.patch import MaskPatch
from .picture import Picture, Pixels, fit_within, shrink

OUTLINE = (255, 214, 10)
OUTSIDE_BRIGHTNESS = 0.6
TINT = 0.15
JPEG_SIDE = 288


def draw_overlay(picture: Picture, mask: MaskPatch, side: int) -> Pixels:
    """The object, lightly tinted, on a dimmed image, edged in a light line on a dark one."""
    pixels = shrink(picture.working, side)
    if max(picture.shape) < side:
        rows, columns = fit_within((picture.shape[0] * side, picture.shape[1] * side), side)
        pixels = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_CUBIC)
    inside = mask.render((pixels.shape[0], pixels.shape[1]))
    overlay: Pixels = cv2.convertScaleAbs(pixels, alpha=OUTSIDE_BRIGHTNESS)
    tinted = cv2.addWeighted(pixels, 1 - TINT, np.full_like(pixels, OUTLINE), TINT, 0)
    cv2.copyTo(tinted, inside.view(np.uint8), overlay)
    edges, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(overlay, edges, -1, (0, 0, 0), 2, cv2.LINE_AA)
    cv2.drawContours(overlay, edges, -1, OUTLINE, 1, cv2.LINE_AA)
    return overlay


def overlay_jpeg(picture: Picture, mask: MaskPatch) -> bytes:
    blue_first = cv2.cvtColor(draw_overlay(picture, mask, JPEG_SIDE), cv2.COLOR_RGB2BGR)
    options = [cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return bytes(cv2.imencode(".jpg", blue_first, options)[1])
