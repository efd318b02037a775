"""HotSpot, the baseline of the VOT-TIR2015 challenge: a threshold, a Kalman filter and the nearest blob."""

import math
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.mask import Mask
from cocolot.members.base import Member, Proposal, Verdict
from cocolot.runtime.settings import Runtime

WINDOW = 4.0  # The search window's side, in target sides.
MIN_WINDOW = 48
MAX_PIXELS = 192  # A larger window is scaled down to this side.
MAX_SEARCH_PIXELS = 640
CORE = 0.6  # The middle of the first box, which tells a hot target from a cold one.
MIN_CONTRAST = 4.0  # In grey levels: below it a blob is noise.
SIZE_RATE = 0.3
CONTRAST_RATE = 0.1


class Kalman:
    """A point of constant velocity. Both axes share one covariance, in units of the measurement's variance."""

    STEP = np.array([[1.0, 1.0], [0.0, 1.0]])
    NOISE = 4 * np.array([[0.25, 0.5], [0.5, 1.0]])

    def __init__(self, point: tuple[float, float]) -> None:
        self._state = np.array([point, (0.0, 0.0)])
        self._covariance = np.diag([1.0, 10.0])

    @property
    def ahead(self) -> tuple[float, float]:
        x, y = self._state.sum(0)
        return float(x), float(y)

    def step(self, seen: tuple[float, float] | None) -> None:
        self._state = self.STEP @ self._state
        self._covariance = self.STEP @ self._covariance @ self.STEP.T + self.NOISE
        if seen is None:
            self._state[1] *= 0.9  # An unseen target coasts to a halt, and does not fly off.
            return
        gain = self._covariance[:, 0] / (self._covariance[0, 0] + 1)
        self._state += np.outer(gain, seen - self._state[0])
        self._covariance -= np.outer(gain, self._covariance[0])


@dataclass(frozen=True)
class Blob:
    """Connected pixels past the threshold, and by how many grey levels the strongest differs from the background."""

    box: Box
    contrast: float


class HotSpot(Member):
    """Follows a target that is hotter or colder than its surroundings. It knows nothing of the target's look, so it
    fails on cluttered ground and where two warm things meet.

    `threshold` lies between the background (0) and the target's strongest pixel (1).
    """

    def __init__(self, runtime: Runtime, threshold: Annotated[float, Field(gt=0, lt=1)] = 0.4) -> None:
        super().__init__(runtime)
        self._threshold = threshold

    def init(self, frame: Frame, box: Box, mask: Mask | None = None) -> None:
        self._kalman, self._size = Kalman(box.centre), box.size
        self._found: tuple[Box, Blob] | None = None
        window = _window(frame, box)
        inside = _grey(frame, box.scaled(CORE), MAX_PIXELS) - np.median(_grey(frame, window, MAX_PIXELS))
        self._sign = 1.0 if inside.mean() >= 0 else -1.0
        self._contrast = max(float((self._sign * inside).max()), MIN_CONTRAST)
        # A box is seldom drawn tight, so each later blob is given the margins that the first one had.
        parts = [blob.box.intersection(box) for blob in self._blobs(frame, window, MAX_PIXELS)]
        first = max(parts, key=lambda part: part.area, default=box)
        self._margins = np.subtract(box, first if first.area else box)

    def propose(self, frame: Frame, around: Box | None = None) -> Proposal:
        expected = around or Box.around(self._kalman.ahead, self._size)
        window = _window(frame, expected)
        blobs = [blob for blob in self._blobs(frame, window, MAX_PIXELS) if self._likeness(blob, expected.size) > 0.2]
        blob = min(blobs, key=lambda blob: math.dist(self._framed(blob).centre, expected.centre), default=None)
        if blob is None:
            self._found = None
            return Proposal(expected.clipped(frame.width, frame.height), 0.0)
        seen = self._framed(blob)
        box = Box.around(seen.centre, expected.blend(seen, SIZE_RATE).size)
        self._found = box, blob
        confidence = self._likeness(blob, expected.size)
        return Proposal(box, confidence, learns=confidence > 0.5)

    def commit(self, frame: Frame, verdict: Verdict) -> None:
        if verdict.box is not None and (verdict.forget or not self._found or self._found[0].iou(verdict.box) == 0):
            self._kalman, self._size = Kalman(verdict.box.centre), verdict.box.size
        elif self._found is None:
            self._kalman.step(None)
        else:
            box = verdict.box or self._found[0]
            self._kalman.step(box.centre)
            self._size = box.size
            if verdict.learn is not False:
                self._contrast += CONTRAST_RATE * (max(self._found[1].contrast, MIN_CONTRAST) - self._contrast)

    def search(self, frame: Frame, size: tuple[float, float], turn: int) -> list[Proposal]:
        blobs = self._blobs(frame, frame.box, MAX_SEARCH_PIXELS)
        found = [Proposal(self._framed(blob), self._likeness(blob, size)) for blob in blobs]
        return sorted(found, key=lambda proposal: -proposal.confidence)[:3]

    def _blobs(self, frame: Frame, window: Box, pixels: int) -> list[Blob]:
        grey = _grey(frame, window, pixels)
        heat = self._sign * (grey - np.median(grey))
        hot = heat > self._threshold * self._contrast
        count, labels, stats, _ = cv2.connectedComponentsWithStats(hot.astype(np.uint8))
        peaks = np.zeros(count, np.float32)
        np.maximum.at(peaks, labels[hot], heat[hot])
        boxes = stats[:, :4] * np.tile(np.divide(window.size, grey.shape[::-1]), 2) + (window.x, window.y, 0, 0)
        return [Blob(Box(*box), peak) for box, peak in zip(boxes[1:].tolist(), peaks[1:].tolist(), strict=True)]

    def _framed(self, blob: Blob) -> Box:
        return Box(*(self._margins + blob.box).tolist())

    def _likeness(self, blob: Blob, size: tuple[float, float]) -> float:
        """1 for a blob of the expected size and at least the expected contrast, falling towards 0."""
        ratio = self._framed(blob).side / math.sqrt(size[0] * size[1])
        return min(ratio, 1 / ratio) * min(blob.contrast / self._contrast, 1.0)


def _window(frame: Frame, box: Box) -> Box:
    """The whole pixels of the frame that lie around `box`."""
    margin = max((WINDOW - 1) * box.side, MIN_WINDOW)
    centre = box.clipped(frame.width, frame.height).centre
    return Box(*map(round, Box.around(centre, (box.w + margin, box.h + margin)))).clipped(frame.width, frame.height)


def _grey(frame: Frame, window: Box, pixels: int) -> Pixels:
    zoom = min(pixels / max(window.size), 1.0)
    crop = frame.crop(window, (max(round(window.w * zoom), 1), max(round(window.h * zoom), 1)), "edge")
    return cv2.GaussianBlur(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32), (3, 3), 0)
