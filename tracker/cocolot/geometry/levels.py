"""Automatic gain control: the range of raw sensor values that is mapped onto 8 bits."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.exposure import Exposure
from cocolot.geometry.frame import Frame
from cocolot.geometry.pixels import Pixels, inpaint_non_finite, split_alpha, subsample

# The first and the last are the robust extremes. Those between them measure the sensor's offset.
QUANTILES = (0.005, 0.1, 0.3, 0.5, 0.7, 0.9, 0.995)
NEIGHBOURHOOD_FACTOR = 1.5
MIN_NEIGHBOURHOOD_SIZE = 9
# The target and its neighbourhood span at least this many of the 255 grey levels, unless noise forbids it.
MIN_TARGET_CONTRAST = 96
# The gain keeps the standard deviation of the noise below this many grey levels.
MAX_NOISE_LEVEL = 16
# A low quantile of the median filter's absolute residuals ignores texture. In Gaussian noise it is 0.27 deviations.
NOISE_QUANTILE, NOISE_QUANTILE_DEVIATIONS = 0.3, 0.27
ADAPTATION_RATE = 0.05


class IntensityStatistics(NamedTuple):
    quantiles: NDArray[np.float64]
    noise_deviation: float

    @property
    def low(self) -> float:
        return float(self.quantiles[0])

    @property
    def high(self) -> float:
        return float(self.quantiles[-1])


class Levels:
    """Maps the whole scene's range onto 8 bits, as a thermal camera does, and changes that mapping slowly.

    Where this leaves the target less than `MIN_TARGET_CONTRAST`, a narrower range around its values is mapped instead.
    Frames that hold no raw values are left as they are, unless `amplify_dark_frames` is set.
    """

    def __init__(self, amplify_dark_frames: bool = False) -> None:
        self._exposure = Exposure() if amplify_dark_frames else None
        self._scene: IntensityStatistics | None = None
        self._initial_target_span = self._center = self._span = 0.0

    def apply(self, frame: Frame, target: Box) -> None:
        """Set `frame.levels`. After one frame of raw values, floats from 0 to 1 are raw values too."""
        if not (frame.deep or (self._scene and frame.raw.dtype.kind == "f")):
            if self._exposure:
                self._exposure.apply(frame, target)
            return
        values, _ = split_alpha(frame.raw)
        if scene := _measure_intensities(values):
            size = [max(NEIGHBOURHOOD_FACTOR * extent, MIN_NEIGHBOURHOOD_SIZE) for extent in target.size]
            x, y, w, h = map(int, Box.around(target.centre, (size[0], size[1])).clipped(frame.width, frame.height))
            self._update_range(scene, _measure_intensities(values[y : y + h, x : x + w]) or scene)
        if self._scene:
            half_span = self._span / 2 or 1.0  # The span is 0 while every frame has been uniform.
            frame.levels = self._center - half_span, self._center + half_span

    def _update_range(self, scene: IntensityStatistics, target: IntensityStatistics) -> None:
        previous_scene, self._scene = self._scene, scene
        if previous_scene is None:
            self._initial_target_span = target.high - target.low
        low, high = min(scene.low, target.low), max(scene.high, target.high)
        # The initial span keeps the gain from rising while the target is absent.
        target_span = max(target.high - target.low, self._initial_target_span)
        span = max(
            min(high - low, target_span * 255 / MIN_TARGET_CONTRAST) or high - low,
            min(scene.noise_deviation, target.noise_deviation) * 255 / MAX_NOISE_LEVEL,
        )
        if previous_scene is None or not self._span:
            self._span, self._center = span, _select_center(low, high, target, span)
            return
        if span:
            # Geometric, so that a fire beside the target does not flatten it within one frame.
            self._span *= (span / self._span) ** ADAPTATION_RATE
        self._center += _estimate_offset_change(previous_scene, scene)
        error = _select_center(low, high, target, self._span) - self._center
        self._center += error if abs(error) > self._span / 2 else ADAPTATION_RATE * error


def _select_center(low: float, high: float, target: IntensityStatistics, span: float) -> float:
    """Return the center of the range of width `span` that is nearest to `target`'s and inside `low` to `high`."""
    if span >= high - low:
        return (low + high) / 2
    median = float(np.median(target.quantiles))
    center = (max(target.low, median - 0.8 * span) + min(target.high, median + 0.8 * span)) / 2
    return min(max(center, low + span / 2), high - span / 2)


def _estimate_offset_change(previous: IntensityStatistics, current: IntensityStatistics) -> float:
    """Return the shift common to all quantiles, as after a flat-field correction, or 0 if they shift differently."""
    shifts = (current.quantiles - previous.quantiles)[1:-1]
    shift = float(np.median(shifts))
    return shift if np.ptp(shifts) <= abs(shift) / 2 else 0.0


def _measure_intensities(pixels: Pixels) -> IntensityStatistics | None:
    """Return the statistics of a bounded sample of `pixels`, or None if it has no finite value."""
    with np.errstate(over="ignore", invalid="ignore"):
        sample = np.ascontiguousarray(subsample(pixels), np.float32)
        is_finite = np.isfinite(sample)
        if not is_finite.any():
            return None
        # The median filter removes single hot and dead pixels, and the quantiles remove small clusters of them.
        filtered = cv2.medianBlur(inpaint_non_finite(sample), 3)
        residuals = np.abs(sample - filtered)[is_finite]
        noise_deviation = float(np.quantile(residuals, NOISE_QUANTILE, method="lower")) / NOISE_QUANTILE_DEVIATIONS
    ordered = np.sort(filtered[is_finite])
    indices = [math.floor(quantile * len(ordered)) for quantile in QUANTILES]
    return IntensityStatistics(ordered[indices].astype(np.float64), noise_deviation)
