"""Speed, in frames per second and in equivalent filter operations (EFO), which normalize for the machine."""

import time
from functools import cache

import numpy as np

from cocolot.measures.arrays import Floats
from cocolot.measures.runs import FAILURE, REGION, Results

REAL_TIME_EFO = 20
IMAGE_SIZE = 600
# The challenge's toolkit asks for a size of 20 and loops from -10 to 10, which makes a 21x21 window.
FILTER_RADIUS = 10
TIMING_COUNT = 5


def compute_fps(results: Results) -> float:
    """Return the rate over tracked frames, without initializations; NaN unless every run was timed."""
    durations = []
    for run in (run for runs in results for run in runs):
        if run.seconds is None:
            return np.nan
        durations.append(run.seconds[1:][np.isin(run.codes[1:], (REGION, FAILURE)) & ~np.isnan(run.seconds[1:])])
    seconds = np.concatenate(durations)
    return float(len(seconds) / seconds.sum()) if seconds.sum() > 0 else np.nan


def apply_maximum_filter(image: Floats, radius: int = FILTER_RADIUS) -> Floats:
    """Naive on purpose, with a bounds check per element: the unit is the time of this loop."""
    height, width = image.shape
    filtered = np.empty_like(image)
    for y in range(height):
        for x in range(width):
            maximum = image[y, x]
            for row in range(y - radius, y + radius + 1):
                for column in range(x - radius, x + radius + 1):
                    if 0 <= row < height and 0 <= column < width:
                        maximum = max(maximum, image[row, column])
            filtered[y, x] = maximum
    return filtered


@cache
def measure_filter_seconds() -> float:
    """Return the processor time of one filter operation on this machine, in native code."""
    import numba

    compiled_filter = numba.njit(apply_maximum_filter)
    image = np.random.default_rng(0).random((IMAGE_SIZE, IMAGE_SIZE))
    compiled_filter(image[:1].copy(), FILTER_RADIUS)
    durations = []
    for _ in range(TIMING_COUNT):
        start = time.thread_time()
        compiled_filter(image, FILTER_RADIUS)
        durations.append(time.thread_time() - start)
    return float(np.median(durations))
