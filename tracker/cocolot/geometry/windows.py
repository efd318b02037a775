"""The parts of a frame that members look at."""

import math

import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box

MAX_ASPECT = 5.0
WINDOW_STRETCH, MIN_WINDOW_FACTOR = 0.2, 1.5


def search_window(box: Box, factor: float, smallest: float = 6.0) -> Box:
    """A square of `factor` times the box's side around it, stretched along a long, thin box so as to hold it.

    A box whose side is under `smallest` counts as that large.
    """
    w, h = max(box.w, 1.0), max(box.h, 1.0)
    side = factor * max(math.sqrt(w * h), smallest)
    stretch = math.sqrt(max(w / h / MAX_ASPECT, 1.0) / max(h / w / MAX_ASPECT, 1.0))
    return Box.around(box.centre, (side * stretch, side / stretch))


def fit_window(box: Box, factor: float, min_size: float, frame: Box) -> Box:
    """A window of `factor` times the box's size that lies inside `frame`, stretched part of the way along the box.

    A box under `min_size` (the square root of its area) counts as that large.
    """
    size = factor * max(box.side, min_size)
    stretch = (box.w / box.h) ** WINDOW_STRETCH
    w = min(max(size * stretch, MIN_WINDOW_FACTOR * box.w), frame.w)
    h = min(max(size / stretch, MIN_WINDOW_FACTOR * box.h), frame.h)
    x, y, _, _ = Box.around(box.centre, (w, h))
    return Box(min(max(x, 0.0), frame.w - w), min(max(y, 0.0), frame.h - h), w, h)


def to_crop(box: Box, window: Box, side: float) -> Box:
    """A box in the frame, in the coordinates of a square crop of `window` that is `side` units wide."""
    x, y = side / window.w, side / window.h
    return Box((box.x - window.x) * x, (box.y - window.y) * y, box.w * x, box.h * y)


def from_crop(box: Box, window: Box, side: float) -> Box:
    x, y = window.w / side, window.h / side
    return Box(window.x + box.x * x, window.y + box.y * y, box.w * x, box.h * y)


def search_tiles(frame: Box, tile: tuple[float, float], target: Box) -> NDArray[np.float64]:
    """Rows of x, y, w, h: tiles that cover a frame and overlap by the target's size, the nearest to `target` first."""
    axes = []
    for extent, length, overlap in zip(frame.size, tile, target.size, strict=True):
        count = max(math.ceil((extent - overlap) / max(length - overlap, length / 2)), 1)
        step = (extent - length) / (count - 1) if count > 1 else 0.0
        axes.append([length / 2 + index * step if count > 1 else extent / 2 for index in range(count)])
    x, y = (axis.ravel() for axis in np.meshgrid(*axes, indexing="ij"))
    tiles = np.stack(np.broadcast_arrays(x - tile[0] / 2, y - tile[1] / 2, *tile), 1)
    return tiles[np.hypot(x - target.centre[0], y - target.centre[1]).argsort(kind="stable")]
