"""Gain control for underexposed 8-bit video, in which the networks' features are weak."""

import numpy as np

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.pixels import convert_to_uint8, subsample

# A frame is amplified, by at most MAX_GAIN, until this quantile of its values reaches this level.
HIGHLIGHT_QUANTILE, HIGHLIGHT_LEVEL, MAX_GAIN = 0.995, 160, 8.0
RISE_RATE = 0.1


class Exposure:
    """The gain rises slowly and falls at once, so that neither a dark frame nor a bright one saturates the next."""

    def __init__(self) -> None:
        self._gain: float | None = None

    def apply(self, frame: Frame, target: Box) -> None:
        """Narrow `frame.levels` from the range of its type, if both the scene and `target` are dark."""
        frame.levels = 0.0, frame.full_scale
        level = frame.compute_once(
            "highlights", lambda: _measure_highlights(convert_to_uint8(subsample(frame.raw)[::2, ::2], frame.levels))
        )
        if level < HIGHLIGHT_LEVEL:
            level = max(level, _measure_highlights(frame.crop(target.scaled(2), (32, 32), "edge")))
        gain = min(max(HIGHLIGHT_LEVEL / max(level, 1), 1.0), MAX_GAIN)
        previous_gain = self._gain or gain
        self._gain = min(gain, previous_gain * (gain / previous_gain) ** RISE_RATE)
        frame.levels = 0.0, frame.full_scale / self._gain


def _measure_highlights(pixels: Pixels) -> int:
    index = int(HIGHLIGHT_QUANTILE * pixels.size)
    return int(np.partition(pixels, index, axis=None)[index])
