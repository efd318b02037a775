"""The colors of a target's top, middle and bottom, apart from its surroundings'. They tell one person from another."""

import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame

# The box is resampled to BOX_SIZE pixels, in a crop of twice its size.
BOX_SIZE, STRIPE_COUNT, BIN_COUNT = 24, 3, 8
# The running mean forgets at this rate for each update, so that a few updates on another object hardly change it.
MIN_UPDATE_RATE = 0.05

Layout = NDArray[np.float64]

_INSIDE = (slice(BOX_SIZE // 2, 3 * BOX_SIZE // 2),) * 2
_TAPER = np.hanning(BOX_SIZE + 2)[1:-1]
_IS_SURROUNDING = np.pad(np.zeros((BOX_SIZE + 2,) * 2, bool), BOX_SIZE // 2 - 1, constant_values=True)
_STRIPE_OFFSETS = (np.arange(BOX_SIZE) * STRIPE_COUNT // BOX_SIZE * BIN_COUNT**3)[:, None]
# Spreads each bin's count to its neighbors along one channel.
_BLUR = np.exp(-2.0 * np.subtract.outer(np.arange(BIN_COUNT), np.arange(BIN_COUNT)) ** 2)


class ColorLayoutModel:
    """Keeps the first frame's layout permanently, and a slow running mean of later ones."""

    def __init__(self, layout: Layout) -> None:
        self.first, self.mean, self.sample_count = layout, layout, 1

    def update(self, layout: Layout) -> None:
        self.sample_count += 1
        self.mean = self.mean + max(1 / self.sample_count, MIN_UPDATE_RATE) * (layout - self.mean)

    def compute_similarities(self, layout: Layout) -> tuple[float, float]:
        """The stripes' mean Bhattacharyya coefficient with the first layout, and with the running mean."""
        first_similarity, similarity = np.sqrt(np.stack([self.first, self.mean]) * layout).sum(2).mean(1).tolist()
        return first_similarity, similarity


def compute_layout(frame: Frame, box: Box) -> Layout:
    """An RGB histogram for each stripe. A pixel weighs as much as its color is rarer around the box than inside it."""
    levels = frame.crop(box.scaled(2), (2 * BOX_SIZE,) * 2, "edge") // (256 // BIN_COUNT)
    bins = np.ravel_multi_index(tuple(levels.transpose(2, 0, 1)), (BIN_COUNT,) * 3)
    (inside,) = _compute_histograms(bins[_INSIDE], np.outer(_TAPER, _TAPER))
    (surrounding,) = _compute_histograms(bins, _IS_SURROUNDING)
    target_probability = (inside / (inside + surrounding + 1e-4))[bins[_INSIDE]]
    return _compute_histograms(bins[_INSIDE] + _STRIPE_OFFSETS, target_probability**2 * _TAPER + 1e-6, STRIPE_COUNT)


def _compute_histograms(bins: NDArray[np.intp], weights: NDArray, histogram_count: int = 1) -> Layout:
    counts = np.bincount(bins.ravel(), weights.ravel(), histogram_count * BIN_COUNT**3)
    counts = _BLUR @ counts.reshape(histogram_count, BIN_COUNT, BIN_COUNT, BIN_COUNT) @ _BLUR
    counts = (_BLUR @ counts.reshape(histogram_count, BIN_COUNT, -1)).reshape(histogram_count, -1)
    return counts / counts.sum(1, keepdims=True)
