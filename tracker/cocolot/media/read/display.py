"""How a source asks to be displayed."""

from dataclasses import dataclass
from fractions import Fraction

import cv2

from cocolot.geometry.pixels import Pixels, multiply_by_alpha

UNSPECIFIED = 2


@dataclass(frozen=True)
class DisplayTags:
    """A pixel's width over its height after rotation, and the colour tags as code points of ITU-T H.273."""

    sample_aspect_ratio: Fraction = Fraction(1)
    color_primaries: int = UNSPECIFIED
    color_transfer: int = UNSPECIFIED
    color_matrix: int = UNSPECIFIED


def composite_on_black(pixels: Pixels) -> Pixels:
    """Return the three colour channels of `pixels`, multiplied by the fourth, which is straight alpha."""
    return multiply_by_alpha(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), cv2.extractChannel(pixels, 3))
