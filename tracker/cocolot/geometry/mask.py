"""Masks, held at a network's resolution and drawn at the frame's only on request."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.pixels import Pixels, convert_to_array

# Boxes often omit limbs and tails, so only this fraction of a mask must lie inside its box.
MIN_FRACTION_IN_BOX = 0.5


@dataclass(frozen=True)
class Mask:
    """`logits`, positive on the target, stretched over `window` in the frame."""

    logits: NDArray[np.float32]
    window: Box

    @classmethod
    def of(cls, pixels: NDArray[np.bool_]) -> Mask:
        """From a boolean image that is not empty and whose corner is the frame's."""
        x, y, w, h = cv2.boundingRect(pixels.astype(np.uint8))
        return cls(np.where(pixels[y : y + h, x : x + w], 1, -1).astype(np.float32), Box(x, y, w, h))

    def moved(self, source: Box, target: Box) -> Mask:
        """Shifted and stretched as `source` is onto `target`."""
        zoom_x, zoom_y = target.w / source.w, target.h / source.h
        x, y, w, h = self.window
        window = Box(target.x + (x - source.x) * zoom_x, target.y + (y - source.y) * zoom_y, w * zoom_x, h * zoom_y)
        return Mask(self.logits, window)

    def sample(self, window: Box, size: tuple[int, int]) -> NDArray[np.bool_]:
        """The mask over `window`, at `size` (width, height)."""
        cell_x, cell_y = self.window.w / self.logits.shape[1], self.window.h / self.logits.shape[0]
        zoom_x, zoom_y = window.w / size[0] / cell_x, window.h / size[1] / cell_y
        to_logits = np.array(
            [
                [zoom_x, 0, (window.x - self.window.x) / cell_x + zoom_x / 2 - 0.5],
                [0, zoom_y, (window.y - self.window.y) / cell_y + zoom_y / 2 - 0.5],
            ]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self.logits, to_logits, size, flags=flags, borderValue=(-1.0,)) > 0

    def draw(self, width: int, height: int) -> NDArray[np.bool_]:
        """The mask over a whole frame."""
        pixels = np.zeros((height, width), bool)
        x, y, crop = self.draw_crop(width, height)
        pixels[y : y + crop.shape[0], x : x + crop.shape[1]] = crop
        return pixels

    def draw_crop(self, width: int, height: int) -> tuple[int, int, NDArray[np.bool_]]:
        """Return `(x, y, pixels)` of the mask's bounding box in a frame. The cost grows with that box alone."""
        cell_x, cell_y = self.window.w / self.logits.shape[1], self.window.h / self.logits.shape[0]
        left, top, w, h = cv2.boundingRect((self.logits > 0).astype(np.uint8))
        # Interpolation extends the mask by less than a cell.
        bounds = Box((left - 1) * cell_x, (top - 1) * cell_y, (w + 2) * cell_x, (h + 2) * cell_y)
        inside = bounds.shifted(self.window[:2]).intersection(self.window).clipped(width, height)
        x, y = int(inside.x), int(inside.y)
        w, h = min(math.ceil(inside.x + inside.w), width) - x, min(math.ceil(inside.y + inside.h), height) - y
        pixels = self.sample(Box(x, y, w, h), (w, h))
        left, top, w, h = cv2.boundingRect(pixels.view(np.uint8))
        return x + left, y + top, pixels[top : top + h, left : left + w]


def validate_mask(mask: Pixels, box: Box | None, width: int, height: int) -> Mask:
    """Return a user's binary `mask` of the target in `box`, for a frame of `width` by `height` pixels.

    The result's window is the mask's bounding box.
    """
    values = convert_to_array(mask, "mask")
    if values.shape != (height, width):
        raise CocolotError(f"The mask has shape {values.shape}. Give one of the frame's, {(height, width)}.")
    if values.dtype.kind not in "biuf":
        raise CocolotError(f"The mask cannot hold {values.dtype}. Give a boolean array.")
    is_target = values != 0
    target_values = values[is_target]
    if not target_values.size:
        raise CocolotError("The mask is empty. Mark the target's pixels, or give the box alone.")
    label = float(target_values[0])
    if not (label > 0 and label.is_integer() and (target_values == target_values[0]).all()):
        raise CocolotError(
            f"The mask is not binary: it has {len(np.unique(values))} distinct values from {float(values.min()):g} to "
            f"{float(values.max()):g}. Give probabilities > 0.5, logits > 0, or labels == the target's label."
        )
    result = Mask.of(is_target)
    if box is None:
        return result
    x, y, w, h = box.clipped(width, height)
    inside_count = np.count_nonzero(is_target[int(y) : math.ceil(y + h), int(x) : math.ceil(x + w)])
    if inside_count < MIN_FRACTION_IN_BOX * target_values.size:
        mask_text, box_text = (",".join(f"{value:g}" for value in each) for each in (result.window, box))
        raise CocolotError(
            f"Only {inside_count} of the mask's {target_values.size} pixels are inside the box {box_text}; the mask "
            f"spans {mask_text}. Give a mask and a box (x, y, w, h) of the same target."
        )
    return result
