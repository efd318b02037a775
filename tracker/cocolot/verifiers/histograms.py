"""A target's colors, or its gray levels. Deep features hardly tell a red car from a blue one."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame

CROP_SIZE = 24

# A box's center is the likeliest to be the target.
_WEIGHTS = np.outer(np.hanning(CROP_SIZE), np.hanning(CROP_SIZE)).ravel()
# Lightness, which changes with the illumination, has wider bins than the two chroma axes.
_BINS = np.linspace(0, 255, 5), np.linspace(80, 176, 7), np.linspace(80, 176, 7)
# For each channel, the weight of each of the 256 levels in each bin.
_BIN_WEIGHTS = [
    (1 - np.abs(np.arange(256).clip(bins[0], bins[-1]) - bins[:, None]) / (bins[1] - bins[0])).clip(0) for bins in _BINS
]


class ColorHistogramModel:
    """Keeps the first frame's histogram permanently, and the latest `slot_count` others."""

    def __init__(self, frame: Frame, box: Box, slot_count: int) -> None:
        self.first = _compute_histogram(frame, box)
        self.recent = deque[NDArray[np.float64]](maxlen=slot_count)

    def update(self, frame: Frame, box: Box) -> None:
        self.recent.append(_compute_histogram(frame, box))

    def compute_similarities(self, frame: Frame, box: Box) -> tuple[float, float]:
        """The box's Bhattacharyya coefficient with the first histogram, and its highest with any."""
        similarities = np.array([self.first, *self.recent]) @ _compute_histogram(frame, box)
        return float(similarities[0]), float(similarities.max())


def _compute_histogram(frame: Frame, box: Box) -> NDArray[np.float64]:
    """The square roots of a soft Lab histogram, so that a dot product of two is their Bhattacharyya coefficient."""
    lab = cv2.cvtColor(frame.crop(box, (CROP_SIZE, CROP_SIZE), "edge"), cv2.COLOR_RGB2Lab).reshape(-1, 3)
    light, red, yellow = (weights.take(levels, 1) for weights, levels in zip(_BIN_WEIGHTS, lab.T, strict=True))
    counts = ((light * _WEIGHTS)[:, None] * red).reshape(-1, len(lab)) @ yellow.T
    return np.sqrt(counts.ravel() / counts.sum())


def compute_grayness(frame: Frame, box: Box) -> float:
    """1 where the box and its surroundings are monochrome, and near 0 where they have any color."""
    pixels = frame.crop(box.scaled(2), (48, 48), "edge").astype(np.float32)
    return float(np.exp(-np.abs(pixels - pixels.mean(2, keepdims=True)).mean() / 2))
