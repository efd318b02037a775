"""Blurring targets so that a tracking failure hides too much, not too little."""

import math

import cv2
import numpy as np

from cocolot.errors import CocolotError
from cocolot.exports.tracked_video import TrackedVideo
from cocolot.exports.tracks import Track
from cocolot.geometry.frame import Pixels
from cocolot.measures.arrays import Flags, Floats, Integers

LOST_MODES = ("frame", "path")
# Each side of a box moves outwards by this fraction of the box's longer side.
DEFAULT_MARGIN = 0.3
MIN_CONFIDENCE = 0.5
# A region also covers the boxes of this many rows before and after, as a box lags behind fast motion.
NEIGHBOR_ROW_COUNT = 2
# Up to this many frames without a row, as `--drop` leaves, are covered by the boxes around them.
MAX_SKIPPED_FRAME_COUNT = 10
# A tracker reports a loss late, so the blur for a lost target starts this many frames earlier.
LOSS_LEAD_FRAME_COUNT = 3
# With the mode "path", the first and the last region are held for this many frames outside a target's rows.
HOLD_FRAME_COUNT = 15
# The blur keeps only the mean colours of a grid, with this many cells along a region's or the frame's longer side.
REGION_CELL_COUNT, MAX_FRAME_CELL_COUNT = 4, 24


class Blur:
    """A target is lost on a frame where it is not visible, has a confidence under `MIN_CONFIDENCE`, or is not tracked.

    There `lost_mode` "frame" blurs the whole frame, and "path" the rectangle around where it was, where the tracker
    guesses it, and where it is next found. `is_whole_frame` flags the frames that are blurred whole.
    """

    def __init__(self, video: TrackedVideo, lost_mode: str = "frame", margin: float = DEFAULT_MARGIN) -> None:
        if lost_mode not in LOST_MODES:
            raise CocolotError(f"--when-lost must be {' or '.join(LOST_MODES)}, got {lost_mode!r}.")
        if not 0 <= margin <= 10:
            raise CocolotError(f"--margin must be a fraction of the box's size from 0 to 10, got {margin:g}.")
        self._frame_width, frame_count = video.width, len(video.times)
        self._spans: list[tuple[range, Floats]] = []
        self.is_whole_frame = np.zeros(frame_count, bool)
        # A cell is no finer for the whole frame than for the largest target.
        self._frame_cell_size = max(video.width, video.height) / MAX_FRAME_CELL_COUNT
        for track in video.tracks:
            regions, is_lost = compute_regions(track, frame_count, margin)
            frame_indices = np.flatnonzero(~np.isnan(regions[:, 0]))
            if len(frame_indices):  # Only this span is kept, since a long video may have many short tracks.
                start, stop = int(frame_indices[0]), int(frame_indices[-1]) + 1
                self._spans.append((range(start, stop), regions[start:stop].copy()))
            self.is_whole_frame |= is_lost & (lost_mode == "frame")
            max_side = track.boxes[track.visible, 2:].max(initial=0) * (1 + 2 * margin)
            self._frame_cell_size = max(self._frame_cell_size, max_side / REGION_CELL_COUNT)

    def apply(self, image: Pixels, frame_index: int) -> None:
        """Blur `image`, the frame at any scale, in place."""
        scale_factor = image.shape[1] / self._frame_width
        if self.is_whole_frame[frame_index]:
            _blur_pixels(image, self._frame_cell_size * scale_factor)
            return
        for region in (regions[frame_index - span.start] for span, regions in self._spans if frame_index in span):
            left, top, right, bottom = (region * scale_factor).tolist()
            if right > 0 and bottom > 0:  # False for NaN.
                pixels = image[max(int(top), 0) : math.ceil(bottom), max(int(left), 0) : math.ceil(right)]
                _blur_pixels(pixels, max(right - left, bottom - top) / REGION_CELL_COUNT)


def compute_regions(track: Track, frame_count: int, margin: float) -> tuple[Floats, Flags]:
    """Return, for each frame, the (left, top, right, bottom) to blur, or NaN, and whether the target is lost."""
    # With left and top negated, the rectangle around several rectangles is their maximum. `fmax` ignores NaN.
    corners, sizes = np.hsplit(track.boxes, 2)
    extents = np.hstack([-corners, corners + sizes]) + margin * sizes.max(axis=1, keepdims=True)
    is_found = track.visible & (track.confidences >= MIN_CONFIDENCE)
    regions, is_lost = np.full((frame_count, 4), np.nan), np.ones(frame_count, bool)
    if is_found.any():
        found_indices, frame_indices = track.frame_indices[is_found], np.arange(frame_count)
        previous = np.maximum(np.searchsorted(found_indices, frame_indices, "right") - 1, 0)
        following = np.minimum(np.searchsorted(found_indices, frame_indices), len(found_indices) - 1)
        found_extents = _compute_window_maxima(extents[is_found], found_indices)
        regions = np.maximum(found_extents[previous], found_extents[following])
        is_lost = found_indices[following] - found_indices[previous] > MAX_SKIPPED_FRAME_COUNT + 1
        is_lost |= (frame_indices < found_indices[0]) | (frame_indices > found_indices[-1])
        for lead_count in range(LOSS_LEAD_FRAME_COUNT + 1):
            is_lost[np.maximum(track.frame_indices[~is_found] - lead_count, 0)] = True
        regions[: max(track.frame_indices[0] - HOLD_FRAME_COUNT, 0)] = np.nan
        regions[track.frame_indices[-1] + HOLD_FRAME_COUNT + 1 :] = np.nan
    regions[track.frame_indices] = np.fmax(regions[track.frame_indices], extents)
    return regions * (-1, -1, 1, 1), is_lost


def _compute_window_maxima(extents: Floats, frame_indices: Integers) -> Floats:
    """Return the maximum over each row and its neighbours, without those that are across a gap."""
    maxima = extents.copy()
    for offset in range(1, NEIGHBOR_ROW_COUNT + 1):
        (rows,) = np.nonzero(frame_indices[offset:] - frame_indices[:-offset] <= MAX_SKIPPED_FRAME_COUNT + 1)
        maxima[rows] = np.maximum(maxima[rows], extents[rows + offset])
        maxima[rows + offset] = np.maximum(maxima[rows + offset], extents[rows])
    return maxima


def _blur_pixels(pixels: Pixels, cell_size: float) -> None:
    """Unlike a convolution, which can be inverted in part, resampling discards the detail."""
    if pixels.size:
        height, width = pixels.shape[:2]
        grid_size = max(int(width / cell_size), 1), max(int(height / cell_size), 1)
        pixels[:] = cv2.resize(cv2.resize(pixels, grid_size, interpolation=cv2.INTER_AREA), (width, height))
