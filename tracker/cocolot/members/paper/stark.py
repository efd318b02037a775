"""STARK-ST50 as a member: tight boxes from a first and a renewed template, with a confidence that runs high."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.mask import Mask
from cocolot.members.base import Member, Proposal, Verdict
from cocolot.nets.paper.authors import load
from cocolot.nets.paper.inference import in_float32
from cocolot.nets.paper.stark import StarkNet, Tokens
from cocolot.nets.paper.windows import cut
from cocolot.runtime.settings import Runtime
from cocolot.runtime.transfer import upload_array

TEMPLATE_FACTOR, TEMPLATE_SIZE = 2.0, 128
WIDE_FACTOR, NARROW_FACTOR, SEARCH_SIZE = 5.0, 2.5, 320
MIN_SIDE = 10.0
RENEWAL_CONFIDENCE = 0.5


class Stark(Member):
    """`update_interval` is the number of frames between chances to renew the second template."""

    def __init__(self, runtime: Runtime, update_interval: PositiveInt = 200) -> None:
        super().__init__(runtime)
        self.net = load(StarkNet, runtime)
        self._device = runtime.torch_device
        self._interval = update_interval

    @in_float32
    def init(self, frame: Frame, box: Box, mask: Mask | None = None) -> None:
        self.box, self.factor, self._frames = truncated(box), WIDE_FACTOR, 0
        self.templates = [self._tokens(frame, self.box, TEMPLATE_FACTOR, TEMPLATE_SIZE)] * 2

    @in_float32
    def propose(self, frame: Frame, around: Box | None = None) -> Proposal:
        around = around or self.box
        search = self._tokens(frame, around, self.factor, SEARCH_SIZE)
        left, top, right, bottom, confidence = self.net(self.templates, search).tolist()
        side = crop_side(around, self.factor)
        x, y, _, _ = Box.around(around.centre, (side, side))
        box = Box(x + left * side, y + top * side, (right - left) * side, (bottom - top) * side)
        self._proposal = Proposal(confined(box, frame.width, frame.height), confidence, confidence > RENEWAL_CONFIDENCE)
        return self._proposal

    @in_float32
    def commit(self, frame: Frame, verdict: Verdict) -> None:
        self._frames += 1
        if self._frames % self._interval == 0 and (self._proposal.learns if verdict.learn is None else verdict.learn):
            self.templates[1] = self._tokens(frame, self._proposal.box, TEMPLATE_FACTOR, TEMPLATE_SIZE)
        self.box = self._proposal.box if verdict.box is None else truncated(verdict.box)
        self.factor = NARROW_FACTOR if verdict.narrow else WIDE_FACTOR

    def _tokens(self, frame: Frame, box: Box, factor: float, size: int) -> Tokens:
        pixels, padding = crop(frame.rgb, box, factor, size)
        return self.net.tokens(upload_array(pixels, self._device), upload_array(padding, self._device))


def crop_side(box: Box, factor: float) -> int:
    return max(math.ceil(box.side * factor), 1)


def crop(image: Pixels, box: Box, factor: float, size: int) -> tuple[Pixels, NDArray[np.bool_]]:
    """A square around the box at `size` pixels, and where it is padding."""
    side = crop_side(box, factor)
    left, top = (round(centre - side / 2) for centre in box.centre)
    # STARK was trained with the last row and column taken for padding.
    image = image[:-1, :-1]
    pixels = cv2.resize(cut(image, left, top, side, side), (size, size))
    return pixels, _outside(top, side, image.shape[0], size)[:, None] | _outside(left, side, image.shape[1], size)


def _outside(start: int, side: int, length: int, size: int) -> NDArray[np.bool_]:
    """Along one axis, the output pixels that take any of their value from beyond the image."""
    sources = start + ((np.arange(size) + 0.5) * side / size - 0.5).clip(0, side - 1)
    return (sources < 0) | (sources > length - 1)


def confined(box: Box, width: int, height: int) -> Box:
    """The box inside the frame, and at least ten pixels a side."""
    x, y = min(max(box.x, 0.0), width - MIN_SIDE), min(max(box.y, 0.0), height - MIN_SIDE)
    right, bottom = min(max(box.x + box.w, MIN_SIDE), width), min(max(box.y + box.h, MIN_SIDE), height)
    return Box(x, y, max(right - x, MIN_SIDE), max(bottom - y, MIN_SIDE))


def truncated(box: Box) -> Box:
    """In whole pixels, as the paper's release hands boxes to STARK, but never empty."""
    x, y, w, h = (float(int(value)) for value in box)
    return Box(x, y, max(w, 1.0), max(h, 1.0))
