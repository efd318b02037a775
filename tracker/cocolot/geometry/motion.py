"""Image motion between consecutive frames: the camera's, and the optical flow of a target's box."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels

THUMBNAIL_AREA = 128 * 96
# Below this phase correlation the frames have no common translation.
MIN_PHASE_CORRELATION = 0.12
# Objects that move before a static camera give shifts of up to this many pixels of the thumbnail.
MIN_CAMERA_SHIFT = 0.25
# A cut has no common translation, and changes the frame's coarse colors by this many levels on average, and by
# this many times as much as recent frames have.
MIN_CUT_DIFFERENCE, MIN_CUT_RATIO, MAX_CUT_CORRELATION = 15.0, 4.0, 0.5
PATCH_SIZE, PATCH_FACTOR, MIN_WINDOW_SIZE = 96, 2.0, 24.0
MAX_ROUND_TRIP_ERROR, MIN_INLIER_COUNT = 1.0, 5
_GRID = np.stack(np.meshgrid(*[np.linspace(-0.35, 0.35, 6)] * 2), -1).reshape(-1, 2)


@dataclass(frozen=True)
class CameraMotion:
    """The translation of the whole image in pixels, and whether the frame starts a new shot."""

    shift: tuple[float, float] = (0.0, 0.0)
    is_cut: bool = False


@dataclass(frozen=True)
class BoxFlow:
    """The median optical flow inside the previous frame's box.

    `inlier_fraction` counts the points that flow back to their origin. `dispersion` is the median distance of their
    flow from the box's, as a fraction of the box's size.
    """

    shift: tuple[float, float] = (0.0, 0.0)
    scale_factor: float = 1.0
    inlier_fraction: float = 0.0
    dispersion: float = 0.0

    def transform_box(self, box: Box) -> Box:
        return box.shifted(self.shift).scaled(self.scale_factor)


class _Thumbnail(NamedTuple):
    """A frame in gray; that image centered and tapered, for phase correlation; and the frame's 4x4 coarse colors."""

    gray: Pixels
    tapered: Pixels
    colors: Pixels


class MotionEstimator:
    """Keeps a thumbnail of the previous frame and a patch around its box, so its cost is bounded at any frame size."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self._thumbnail = self._next_thumbnail = _create_thumbnail(frame)
        self._usual_difference = MIN_CUT_DIFFERENCE
        self.commit(frame, box)

    def estimate_camera_motion(self, frame: Frame) -> CameraMotion:
        self._next_thumbnail = _create_thumbnail(frame)
        shift, difference, has_new_layout = frame.compute_once(
            ("camera_motion", self._thumbnail.gray.tobytes(), self._thumbnail.colors.tobytes()),
            lambda: _compare_thumbnails(self._thumbnail, self._next_thumbnail, frame),
        )
        is_abrupt = difference > max(MIN_CUT_DIFFERENCE, MIN_CUT_RATIO * self._usual_difference)
        self._usual_difference += 0.3 * (difference - self._usual_difference)
        # A flash changes the colors too, but keeps the layout.
        return CameraMotion(shift, is_abrupt and has_new_layout)

    def estimate_flow(self, frame: Frame, expected_shift: tuple[float, float]) -> BoxFlow:
        """The flow of the committed box, searched around `expected_shift`."""
        pixel_size = np.divide(self._window.size, PATCH_SIZE)
        # A shift of whole patch pixels samples a stationary target identically in both frames.
        offset = np.round(np.divide(expected_shift, 2 * pixel_size)) * 2 * pixel_size
        patch = _crop_patch(frame, self._window.shifted(offset.tolist()))
        box_size = self._box.size / pixel_size
        origins = (_GRID * box_size + (PATCH_SIZE - 1) / 2).astype(np.float32)
        targets, forward_status = _track_points(self._patch, patch, origins)
        returns, backward_status = _track_points(patch, self._patch, targets)
        inliers = forward_status & backward_status & (np.hypot(*(returns - origins).T) < MAX_ROUND_TRIP_ERROR)
        if (inlier_count := int(np.count_nonzero(inliers))) < MIN_INLIER_COUNT:
            return BoxFlow(expected_shift)
        # Indexed by frame (origins, targets), axis and point.
        points = np.array([origins.T, targets.T]).compress(inliers, 2) - (PATCH_SIZE - 1) / 2
        first, second = _list_pairs(inlier_count)
        squares = np.square((points.take(first, 2) - points.take(second, 2)) * pixel_size[:, None])
        origin_distances, target_distances = np.sqrt(squares[:, 0] + squares[:, 1])
        scale_factor = min(max(float(_compute_median(target_distances / origin_distances)), 0.8), 1.25)
        shifts = points[1] - scale_factor * points[0]
        shift = _compute_median(shifts)
        dispersion = float(_compute_median(np.hypot(*((shifts - shift[:, None]) / box_size[:, None]))))
        return BoxFlow(
            tuple((shift * pixel_size + offset).tolist()), scale_factor, inlier_count / len(inliers), dispersion
        )

    def commit(self, frame: Frame, box: Box) -> None:
        """Makes `frame` and `box` the origin of the next estimates."""
        self._thumbnail, self._box = self._next_thumbnail, box
        self._window = Box.around(box.centre, np.maximum(box.scaled(PATCH_FACTOR).size, MIN_WINDOW_SIZE).tolist())
        self._patch = _crop_patch(frame, self._window)


def _create_thumbnail(frame: Frame) -> _Thumbnail:
    def compute_thumbnail() -> _Thumbnail:
        scale_factor = math.sqrt(THUMBNAIL_AREA / frame.box.area)
        width, height = (min(max(round(size * scale_factor / 16), 1), 32) * 16 for size in frame.box.size)
        pixels = frame.crop(frame.box, (width, height), "edge")
        gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        tapered = (gray - np.float32(cv2.mean(gray)[0])) * cv2.createHanningWindow((width, height), cv2.CV_32F)
        return _Thumbnail(gray, tapered, cv2.resize(pixels, (4, 4), interpolation=cv2.INTER_AREA))

    return frame.compute_once("thumbnail", compute_thumbnail)


def _compare_thumbnails(first: _Thumbnail, second: _Thumbnail, frame: Frame) -> tuple[tuple[float, float], float, bool]:
    """Return their shift in pixels of `frame`, the difference of their coarse colors, and whether the layout is new."""
    height, width = first.gray.shape
    (dx, dy), correlation = cv2.phaseCorrelate(first.tapered, second.tapered)
    difference = cv2.norm(first.colors, second.colors, cv2.NORM_L1) / first.colors.size
    if correlation > MIN_PHASE_CORRELATION:
        if math.hypot(dx, dy) < MIN_CAMERA_SHIFT:
            dx = dy = 0.0
        return (dx * frame.width / width, dy * frame.height / height), difference, False
    before, after = (
        cv2.resize(gray.astype(np.float32), (16, 12), interpolation=cv2.INTER_AREA)
        for gray in (first.gray, second.gray)
    )
    return (0.0, 0.0), difference, cv2.matchTemplate(before, after, cv2.TM_CCOEFF_NORMED).item() < MAX_CUT_CORRELATION


@cache
def _list_pairs(point_count: int) -> tuple[Pixels, ...]:
    return np.triu_indices(point_count, 1)


def _compute_median(values: Pixels) -> Pixels:
    """Along the last axis. On arrays this short, `np.median` takes several times as long."""
    ordered, count = np.sort(values), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def _crop_patch(frame: Frame, window: Box) -> Pixels:
    return cv2.cvtColor(frame.crop(window, (PATCH_SIZE, PATCH_SIZE), "edge"), cv2.COLOR_RGB2GRAY)


def _track_points(source: Pixels, target: Pixels, points: Pixels) -> tuple[Pixels, Pixels]:
    tracked, status, _ = cv2.calcOpticalFlowPyrLK(source, target, points, points.copy(), winSize=(11, 11), maxLevel=2)
    return tracked, status[:, 0] > 0
