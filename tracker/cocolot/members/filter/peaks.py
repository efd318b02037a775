"""The peaks of a correlation filter's response map."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.windows import from_crop, to_crop

PEAK_COUNT = 3


class Peak(NamedTuple):
    box: Box
    height: float
    row: int
    column: int

    @property
    def confidence(self) -> float:
        return min(max(self.height, 0.0), 1.0)


def find_peaks(response: NDArray[np.float32], window: Box, size: tuple[float, float], frame: Frame) -> list[Peak]:
    """The highest separate peaks inside the frame, as boxes of `size`, interpolated between cells by parabolas."""
    map_size = len(response)
    radius_x, radius_y = (max(round(extent / 2), 1) for extent in to_crop(Box(0, 0, *size), window, map_size).size)
    x, y, w, h = to_crop(frame.box, window, map_size).clipped(map_size, map_size)
    inside = slice(int(y), math.ceil(y + h)), slice(int(x), math.ceil(x + w))
    is_local_maximum = response >= cv2.dilate(response, np.ones((3, 3), np.uint8))
    remaining = np.full_like(response, -1e3)
    remaining[inside] = np.where(is_local_maximum, response, response - 10)[inside]
    peaks: list[Peak] = []
    while len(peaks) < PEAK_COUNT:
        row, column = divmod(int(remaining.argmax()), map_size)
        if peaks and remaining[row, column] < -5:
            break
        (dx, gain_x), (dy, gain_y) = _fit_parabola(response[row], column), _fit_parabola(response[:, column], row)
        center = from_crop(Box(column + 0.5 + dx, row + 0.5 + dy, 0, 0), window, map_size).centre
        peaks.append(Peak(Box.around(center, size), float(response[row, column]) + gain_x + gain_y, row, column))
        remaining[max(row - radius_y, 0) : row + radius_y + 1, max(column - radius_x, 0) : column + radius_x + 1] = -1e3
    return peaks


def _fit_parabola(line: NDArray[np.float32], index: int) -> tuple[float, float]:
    """The offset from `index` of the vertex of the parabola through it and its neighbors, and its extra height."""
    before, center, after = (float(line[(index + step) % len(line)]) for step in (-1, 0, 1))
    if center < max(before, after) or before == center == after:
        return 0.0, 0.0
    offset = (after - before) / (2 * (2 * center - before - after))
    return offset, offset * (after - before) / 4
