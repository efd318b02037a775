"""Whole-pixel windows of an image, for the networks whose crops are cut first and resized afterwards."""

import math

import numpy as np

from cocolot.geometry.frame import Pixels

# A window this many times the image's longer side comes from a runaway box, and is thinned to bound its memory.
MAX_EXTENT = 6


def cut(image: Pixels, left: int, top: int, width: int, height: int, fill: int = 0) -> Pixels:
    """The window, which may lie partly or wholly outside the image, where it has the value `fill`."""
    step = math.ceil(max(width, height) / (MAX_EXTENT * max(*image.shape[:2], 100)))
    image, left, top = image[::step, ::step], left // step, top // step
    window = np.zeros((math.ceil(height / step), math.ceil(width / step), 3), np.uint8)
    if fill:
        window.fill(fill)
    x, y = max(left, 0), max(top, 0)
    part = image[y : max(top + window.shape[0], 0), x : max(left + window.shape[1], 0)]
    window[y - top : y - top + part.shape[0], x - left : x - left + part.shape[1]] = part
    return window
