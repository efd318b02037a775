"""A user's image, converted to 8-bit RGB only in the regions that are read."""

import copy
import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Literal, Self, cast

import cv2
import numpy as np

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.pixels import (
    MAX_SIDE,
    Pixels,
    convert_to_uint8,
    is_in_unit_range,
    split_alpha,
    subsample,
    validate_image,
)

__all__ = ["MAX_SIDE", "Frame", "Pixels"]


class Frame:
    """A view of an array or a PIL image, which is never written to and is valid for one update.

    `raw` holds its values, with any alpha channel. `number` counts from the target's first frame. `levels` are the
    values that are mapped to black and white. `elapsed_frame_count` is the time since the previous update over the
    usual frame interval: from 0.1 to 100, and 1 without a `timestamp`.
    """

    def __init__(self, image: Pixels, timestamp: float | None = None) -> None:
        self.raw = validate_image(image)
        self.height, self.width = self.raw.shape[:2]
        self.number = 0
        self.timestamp = timestamp
        self.elapsed_frame_count: float = 1.0
        self.full_scale = 1.0 if self.raw.dtype.kind == "f" else 255.0 if self.raw.itemsize == 1 else 65535.0
        self.levels = 0.0, self.full_scale
        self._shared_values: dict[Hashable, Any] = {}

    def create_view(self) -> Self:
        """Return this frame for one of many targets: with its own fields, but sharing `compute_once` and `rgb`."""
        return copy.copy(self)

    def compute_once[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return `compute()`, which runs once for all views with equal `levels`. The value must not be modified."""
        if (key := (key, self.levels)) not in self._shared_values:
            self._shared_values[key] = compute()
        return cast(Value, self._shared_values[key])

    @property
    def box(self) -> Box:
        return Box(0.0, 0.0, float(self.width), float(self.height))

    @cached_property
    def deep(self) -> bool:
        """Whether the frame holds raw sensor values: integers of 16 bits or more, or floats outside 0 to 1."""
        return not is_in_unit_range(subsample(self.raw)) if self.raw.dtype.kind == "f" else self.raw.itemsize > 1

    def require_size(self, size: tuple[int, int] | None) -> None:
        """Raise a `CocolotError` unless the frame has `size`, that of the target's first frame, or that is None."""
        if size and (self.width, self.height) != size:
            raise CocolotError(
                f"This frame is {self.width}x{self.height}, but the first was {size[0]}x{size[1]}. "
                "Give frames of one size, or start again on this one."
            )

    def require_visible_pixels(self, box: Box) -> None:
        """Raise a `CocolotError` if every pixel in `box` is transparent or NaN."""
        x, y, w, h = map(int, box.clipped(self.width, self.height))
        values, alpha = split_alpha(self.raw[y : y + h, x : x + w])
        if alpha is not None and not alpha.any():
            raise CocolotError(
                "Every pixel in the box has alpha 0, so the target is invisible. Correct the box, or, if the last "
                "channel is not alpha, pass image[..., :3]."
            )
        if values.dtype.kind == "f" and not np.isfinite(values).any():
            raise CocolotError("Every pixel in the box is NaN. Correct the box, or start on another frame.")

    @property
    def rgb(self) -> Pixels:
        """The whole frame as contiguous 8-bit RGB. Its cost grows with the frame, which that of `crop` does not."""
        return self.compute_once("rgb", lambda: _convert_to_rgb(convert_to_uint8(self.raw, self.levels)))

    def crop(self, window: Box, size: tuple[int, int], pad: Literal["mean", "edge"] = "mean") -> Pixels:
        """`window` resampled to `size` (width, height) as 8-bit RGB; `pad` fills what lies beyond the frame."""
        scales = window.w / size[0], window.h / size[1]
        # Reading at most two or three samples for each output pixel bounds the cost and still smooths.
        step_x, step_y = (max(math.ceil(scale / 2.5), 1) for scale in scales)
        inside = Box(window.x - scales[0] - 1, window.y - scales[1] - 1, *(
            extent + 2 * scale + 2 for extent, scale in zip(window.size, scales, strict=True)
        )).clipped(self.width, self.height)  # fmt: skip
        left, top = int(inside.x), int(inside.y)
        part = convert_to_uint8(
            self.raw[top : math.ceil(inside.y + inside.h) : step_y, left : math.ceil(inside.x + inside.w) : step_x],
            self.levels,
        )
        scale_x, scale_y = scales[0] / step_x, scales[1] / step_y
        if max(scale_x, scale_y) > 1.5:
            taps = [np.array([0.25, 0.5, 0.25] if scale > 1.5 else [1.0], np.float32) for scale in (scale_x, scale_y)]
            part = cv2.sepFilter2D(part, -1, taps[0], taps[1], borderType=cv2.BORDER_REPLICATE)
        to_part = np.array(
            [
                [scale_x, 0, (window.x + scales[0] / 2 - 0.5 - left) / step_x],
                [0, scale_y, (window.y + scales[1] / 2 - 0.5 - top) / step_y],
            ]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        if pad == "edge":
            return _convert_to_rgb(cv2.warpAffine(part, to_part, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
        return _convert_to_rgb(cv2.warpAffine(part, to_part, size, flags=flags, borderValue=cv2.mean(part)))


def _convert_to_rgb(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
