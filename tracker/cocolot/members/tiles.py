"""The order in which a frame is searched, one tile at a time."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.windows import search_tiles

NEAR = 4
THUMBNAIL = 384
FLAT = 2


def next_tile(frame: Frame, size: tuple[float, float], target: Box, turn: int) -> Box | None:
    """Successive turns go round the tiles that are not blank, from the nearest to `target` outwards.

    Where there are many, every third turn goes back to the nearest, as most targets return near where they left.
    """
    tiles = _not_blank(frame, search_tiles(frame.box, size, target))
    if len(tiles) > 2 * NEAR:
        turn = turn // 3 % NEAR if turn % 3 == 2 else turn - turn // 3
    return Box(*tiles[turn % len(tiles)].tolist()) if len(tiles) else None


def _not_blank(frame: Frame, tiles: NDArray[np.float64]) -> NDArray[np.float64]:
    zoom = min(THUMBNAIL / max(frame.width, frame.height), 1.0)
    small = frame.crop(frame.box, (math.ceil(frame.width * zoom), math.ceil(frame.height * zoom)), "edge")
    contrast = cv2.cvtColor(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), cv2.COLOR_RGB2GRAY)
    sums = cv2.integral((contrast > FLAT).view(np.uint8))
    boxes = tiles * zoom
    limits = small.shape[1], small.shape[0]
    left, top = boxes[:, :2].clip(0, limits).astype(int).T
    right, bottom = np.ceil(boxes[:, :2] + boxes[:, 2:]).clip(0, limits).astype(int).T
    marked = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return tiles[marked > 0]
