"""A bounded copy of the frame on which a target was given, from which any tracker can learn it again."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.mask import Mask

# The reference image spans this many target sizes, and its longer side has at most this many pixels.
CONTEXT_FACTOR, MAX_REFERENCE_SIZE = 8, 512


@dataclass(frozen=True)
class ReferenceImage:
    """The surroundings of the latest given box in 8-bit RGB, with that box and the given mask in its coordinates."""

    image: Pixels
    box: Box
    mask: NDArray[np.bool_] | None

    @classmethod
    def crop_frame(cls, frame: Frame, box: Box, mask: Mask | None) -> ReferenceImage:
        window = Box.around(box.centre, (CONTEXT_FACTOR * max(box.size),) * 2).clipped(frame.width, frame.height)
        scale_factor = min(MAX_REFERENCE_SIZE / max(window.size), 1.0)
        size = max(round(window.w * scale_factor), 1), max(round(window.h * scale_factor), 1)
        box = Box(*(value * scale_factor for value in box.shifted((-window.x, -window.y))))
        pixels = mask.sample(window, size) if mask else None
        return cls(frame.crop(window, size, "edge"), box, pixels if pixels is not None and pixels.any() else None)
