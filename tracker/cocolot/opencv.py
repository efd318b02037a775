"""The tracker behind OpenCV's `cv2.Tracker` interface."""

import os
from collections.abc import Iterable
from typing import Any, Self

import cv2
import numpy as np

from cocolot.geometry.frame import Pixels
from cocolot.tracker import Result, Tracker


class TrackerCoCoLoT:
    """Replaces `cv2.TrackerCSRT` and its like. Takes the arguments of `Tracker`, and BGR, BGRA or grey frames.

    `result` is the latest `Result`, with the unrounded box and the mask.
    """

    def __init__(self, preset: str | os.PathLike[str] = "CoCoLoT", **options: Any) -> None:
        self._tracker = Tracker(preset, **options)
        self.result: Result | None = None

    @classmethod
    def create(cls, preset: str | os.PathLike[str] = "CoCoLoT", **options: Any) -> Self:
        return cls(preset, **options)

    def init(self, image: Pixels | cv2.UMat, boundingBox: Iterable[float]) -> None:
        self.result = self._tracker.init(_convert_to_rgb(image), boundingBox)

    def update(self, image: Pixels | cv2.UMat) -> tuple[bool, tuple[int, int, int, int]]:
        """Return `(ok, (x, y, w, h))` in integers. As in OpenCV, the box is all zeros unless `ok`."""
        self.result = self._tracker.update(_convert_to_rgb(image))
        if not self.result.visible:
            return False, (0, 0, 0, 0)
        x, y, w, h = self.result.box
        # Rounding the edges, not the size, keeps the box inside the frame.
        right, bottom = max(round(x + w), 1), max(round(y + h), 1)
        left, top = min(round(x), right - 1), min(round(y), bottom - 1)
        return True, (left, top, right - left, bottom - top)

    def getTrackingScore(self) -> float:
        """Return the latest confidence, or -1 before `init`."""
        return self.result.confidence if self.result else -1.0


def _convert_to_rgb(image: Pixels | cv2.UMat) -> Pixels:
    """Return a view without the fourth channel, which OpenCV's trackers ignore. `Tracker` rejects invalid images."""
    pixels = image.get() if isinstance(image, cv2.UMat) else image
    is_color = isinstance(pixels, np.ndarray) and pixels.shape[2:] in ((3,), (4,))
    return pixels[..., 2::-1] if is_color else pixels
