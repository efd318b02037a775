"""Where the target is, the patches cut around it, and the way between the two."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels
from cocolot.nets.paper.dimp import PATCH

Floats = NDArray[np.float32]

SEARCH_FACTOR = 6
MIDDLE = (PATCH - 1) / 2
MAX_SHRINK = 1.5
SHIFTS = ((0, 0), (105, 105), (-105, 105), (105, -105), (-105, -105))
BLURS = ((3, 1), (1, 3), (2, 2))
ROTATIONS = (10, -10, 45, -45)


@dataclass(frozen=True)
class Target:
    """`scale` is the frame's pixels for each pixel of the next search patch."""

    centre: Floats
    size: Floats
    scale: np.float32

    @classmethod
    def at(cls, centre: Floats, size: Floats) -> Target:
        return cls(centre, size, np.sqrt((size * SEARCH_FACTOR).prod()) / PATCH)

    @classmethod
    def of(cls, box: Box) -> Target:
        centre = box.y + (box.h - 1) / 2, box.x + (box.w - 1) / 2
        return cls.at(np.array(centre, np.float32), np.array((box.h, box.w), np.float32))

    def corrected(self, box: Box) -> Target:
        """At `box`, with the scale unchanged."""
        return replace(Target.of(box), scale=self.scale)

    @property
    def box(self) -> Box:
        return Box(*(self.centre - (self.size - 1) / 2)[::-1].tolist(), *self.size[::-1].tolist())


@dataclass(frozen=True)
class View:
    """Where a patch lies in the frame. The two conversions differ by half a pixel, as they do in the release."""

    centre: Floats
    scale: np.float32

    @classmethod
    def of(cls, bounds: Floats) -> View:
        """From the top, left, bottom and right of a search patch."""
        return cls(np.divide(bounds[:2] + bounds[2:] - 1, 2), (bounds[2] - bounds[0]) / PATCH)

    def to_patch(self, target: Target) -> Floats:
        """The target as x, y, w, h in the patch."""
        size = target.size / self.scale
        corner = (target.centre - self.centre) / self.scale + MIDDLE - (size - 1) / 2
        return np.concatenate([corner[::-1], size[::-1]])

    def to_frame(self, box: Floats) -> Target:
        corner, size = box.reshape(2, 2)[:, ::-1]
        return Target.at((corner + size / 2 - MIDDLE) * self.scale + self.centre, size * self.scale)


def cut_patch(image: Pixels, centre: Floats, side: np.float32, size: int, inside: bool) -> tuple[Floats, Floats]:
    """A square of about `side` pixels resized to `size`, and its top, left, bottom and right.

    With `inside` it is shrunk and moved so that as much of it as possible shows the image.
    """
    if inside:
        side = np.trunc(side / np.clip(side / max(image.shape[:2]), 1, MAX_SHRINK))
    step = max(int(float(side) / size - 0.1), 1)
    count = max(round(float(side / step)), 2)
    starts = []
    for axis in (0, 1):
        middle, offset = divmod(int(centre[axis]), step)
        kept = np.arange(min(offset, image.shape[axis] - 1), image.shape[axis], step)
        start = middle - (count - 1) // 2
        if inside:
            start += max(-start, 0) - max(start + count - len(kept), 0)
            if (excess := (max(-start, 0) + max(start + count - len(kept), 0)) // 2) > 0:
                start = -excess
        image = image.take(kept.take(np.arange(start, start + count), mode="clip"), axis)
        starts.append(start)
    bounds = step * np.array([*starts, starts[0] + count, starts[1] + count], np.float32)
    return np.asarray(cv2.resize(image.astype(np.float32), (size, size)), np.float32), bounds


def first_patches(
    image: Pixels, target: Target, draws: NDArray[np.floating], rotations: tuple[int, ...] = ROTATIONS
) -> Iterator[tuple[Floats, Floats]]:
    """The first frame shifted, mirrored, blurred and rotated, each with the target's box in it.

    `draws` are eight pairs from [0, 1) that shift the last three kinds; 0.5 is no shift.
    """
    view = View(target.centre.round(), target.scale)
    wide, _ = cut_patch(image, view.centre, target.scale * (2 * PATCH), 2 * PATCH, inside=False)
    shifts = [*SHIFTS, *((draws - 0.5) * PATCH / 3).astype(int).tolist()]
    for variant, (y, x) in zip(_variants(wide, rotations), shifts, strict=False):
        top, left = PATCH // 2 - y, PATCH // 2 - x
        patch = np.ascontiguousarray(variant[top : top + PATCH, left : left + PATCH], np.float32)
        yield patch, view.to_patch(target) + np.array([x, y, 0, 0], np.float32)


def _variants(wide: Floats, rotations: tuple[int, ...]) -> Iterator[Pixels]:
    yield from [wide] * len(SHIFTS)
    yield wide[:, ::-1]
    for y, x in BLURS:
        yield cv2.GaussianBlur(wide, (2 * math.ceil(2 * x) + 1, 2 * math.ceil(2 * y) + 1), sigmaX=x, sigmaY=y)
    for degrees in rotations:
        turn = cv2.getRotationMatrix2D((PATCH - 0.5, PATCH - 0.5), degrees, 1)
        yield cv2.warpAffine(wide, turn, (2 * PATCH, 2 * PATCH), borderMode=cv2.BORDER_REPLICATE)
