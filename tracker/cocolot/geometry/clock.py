"""Converts the timestamps of updates into elapsed frame counts."""

import math
import statistics
from collections import deque
from numbers import Real

from cocolot.errors import CocolotError

INTERVAL_HISTORY_LENGTH = 31
# A motion model divides by the elapsed count and extrapolates over it.
MIN_ELAPSED_FRAME_COUNT, MAX_ELAPSED_FRAME_COUNT = 0.1, 100.0


class FrameClock:
    """The usual frame interval is `1 / frame_rate`, or without one the median of the recent intervals."""

    def __init__(self, frame_rate: float | None = None) -> None:
        if frame_rate is not None and not (isinstance(frame_rate, Real) and 0 < frame_rate < math.inf):
            raise CocolotError(f"frame_rate must be a number > 0 or None, got {frame_rate!r}.")
        self.frame_rate = None if frame_rate is None else float(frame_rate)
        self._timestamp: float | None = None
        self._intervals: deque[float] = deque(maxlen=INTERVAL_HISTORY_LENGTH)

    def validate_timestamp(self, timestamp: float | None) -> None:
        if timestamp is None:
            return
        if not (isinstance(timestamp, Real) and math.isfinite(timestamp)):
            raise CocolotError(f"timestamp must be a finite number of seconds or None, got {timestamp!r}.")
        if self._timestamp is not None and timestamp < self._timestamp:
            raise CocolotError(
                f"timestamp {timestamp} is earlier than the previous frame's, {self._timestamp}. "
                "Give frames in order, with times from one monotonic clock."
            )

    def advance_to(self, timestamp: float | None) -> float:
        """Return the usual frame intervals since the previous call: 1 if a timestamp is missing or repeated."""
        self.validate_timestamp(timestamp)
        previous, self._timestamp = self._timestamp, None if timestamp is None else float(timestamp)
        if previous is None or self._timestamp is None or self._timestamp == previous:
            return 1.0
        self._intervals.append(interval := self._timestamp - previous)
        frame_count = interval * (self.frame_rate or 1 / statistics.median_low(self._intervals))
        # Rounding makes evenly spaced timestamps give exactly the results of none.
        return min(max(round(frame_count, 3), MIN_ELAPSED_FRAME_COUNT), MAX_ELAPSED_FRAME_COUNT)
