"""Upright boxes in continuous pixel coordinates: pixel (0, 0) covers the square from (0, 0) to (1, 1)."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cocolot.errors import CocolotError


class Box(NamedTuple):
    """Left, top, width and height."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, centre: tuple[float, float], size: tuple[float, float]) -> Box:
        return cls(centre[0] - size[0] / 2, centre[1] - size[1] / 2, size[0], size[1])

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def size(self) -> tuple[float, float]:
        return self.w, self.h

    @property
    def area(self) -> float:
        return self.w * self.h

    @property
    def side(self) -> float:
        """The side of a square of the same area."""
        return math.sqrt(self.w * self.h)

    def scaled(self, factor: float) -> Box:
        return Box.around(self.centre, (self.w * factor, self.h * factor))

    def shifted(self, shift: tuple[float, float]) -> Box:
        return Box(self.x + shift[0], self.y + shift[1], self.w, self.h)

    def blend(self, other: Box, weight: float) -> Box:
        """This box moved towards `other`, all the way at weight 1."""
        return Box(*(a + weight * (b - a) for a, b in zip(self, other, strict=True)))

    def intersection(self, other: Box) -> Box:
        """The shared part, whose area is 0 where there is none."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right, bottom = min(self.x + self.w, other.x + other.w), min(self.y + self.h, other.y + other.h)
        return Box(x, y, max(right - x, 0.0), max(bottom - y, 0.0))

    def iou(self, other: Iterable[float]) -> float:
        """The same value as the function `iou`, without its overhead on a single pair."""
        (x, y, w, h), (other_x, other_y, other_w, other_h) = self, other
        shared_w = min(x + w, other_x + other_w) - max(x, other_x)
        shared_h = min(y + h, other_y + other_h) - max(y, other_y)
        shared = shared_w * shared_h if shared_w > 0 and shared_h > 0 else 0.0
        union = w * h + other_w * other_h - shared
        return float(shared / union) if union > 0 else 0.0

    def clipped(self, width: int, height: int) -> Box:
        """The part inside a frame; where that is under a pixel wide or high, the nearest pixel's worth."""
        x, y = min(max(self.x, 0.0), width - 1.0), min(max(self.y, 0.0), height - 1.0)
        return Box(x, y, max(min(self.x + self.w, width) - x, 1.0), max(min(self.y + self.h, height) - y, 1.0))


def iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of x, y, w, h rows, broadcast; 0 where either is empty or NaN."""
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)
    union = a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def checked_box(values: Iterable[float], width: int, height: int) -> Box:
    """A user's first box, refused unless it is finite, not empty and at least partly in the frame."""
    try:
        if isinstance(values, str | bytes):
            raise TypeError
        box = Box(*(float(value) for value in values))
    except TypeError, ValueError:
        raise CocolotError(f"The box {values!r} is not four numbers. Give it as (x, y, w, h), in pixels.") from None
    shown = ",".join(f"{value:g}" for value in box)
    if not all(map(math.isfinite, box)):
        raise CocolotError(f"The box {shown} is not finite. Start on a frame where the target is visible.")
    if box.w <= 0 or box.h <= 0:
        raise CocolotError(f"The box {shown} is empty. Give x,y,w,h with a width and a height above 0.")
    if box.intersection(Box(0, 0, width, height)).area == 0:
        raise CocolotError(
            f"The box {shown} lies outside the {width}x{height} frame. Give x,y,w,h in pixels from the top left corner."
        )
    return box
