"""Where the target is expected, and how large it is when all of it is visible."""

import math

from cocolot.fusion.guarded.flow_sizes import FlowSizes
from cocolot.geometry.box import Box

Shift = tuple[float, float]
# Distances are in sizes of the target, which counts as at least this many pixels.
MIN_TARGET_SIZE = 8.0
# At the frame's edge, a target under this fraction of its reference area is leaving.
LEAVING_FRACTION = 0.6
# After a longer gap between frames, a velocity says no more about where the target is.
MAX_EXTRAPOLATION_COUNT = 10.0


def compute_shift(source: Box, target: Box) -> Shift:
    return target.centre[0] - source.centre[0], target.centre[1] - source.centre[1]


def compute_distance(box: Box, reference_box: Box) -> float:
    """The distance between their centers, in sizes of `reference_box`."""
    return math.dist(box.centre, reference_box.centre) / max(reference_box.side, MIN_TARGET_SIZE)


class MotionModel:
    """`box` is the last accepted box, carried along with the camera and the target's own velocity.

    `reference_box` has the size of the recent frames on which the target was reliably seen. `error` is the running
    distance between predicted and accepted boxes.
    """

    def __init__(self, box: Box, frame: Box) -> None:
        self.frame, self.flow_sizes = frame, FlowSizes.create(box)
        self.first_box = self.box = self.predicted_box = self.reference_box = box
        self.velocity, self.error, self.elapsed_count = (0.0, 0.0), 0.1, 1.0
        # The sums of a running regression of each step on the velocity before it.
        self._covariance, self._variance = 0.5, 1.0

    def predict(self, camera_shift: Shift, elapsed_count: float) -> Box:
        """Starts a frame. The box moves a whole step where the motion has been steady, and less where it turns."""
        self.box, self.elapsed_count = self.box.shifted(camera_shift), min(elapsed_count, MAX_EXTRAPOLATION_COUNT)
        gain = min(max(self._covariance / self._variance, 0.0), 1.0) * self.elapsed_count
        x, y = self.box.shifted((gain * self.velocity[0], gain * self.velocity[1])).centre
        self.predicted_box = Box.around((min(max(x, 0.0), self.frame.w), min(max(y, 0.0), self.frame.h)), self.box.size)
        return self.predicted_box

    def update(self, box: Box, reference_rate: float) -> None:
        """Takes an accepted box. The reference size moves towards it by `reference_rate`."""
        vx, vy = self.velocity
        dx, dy = (step / max(self.elapsed_count, 1.0) for step in compute_shift(self.box, box))
        self._covariance = 0.8 * self._covariance + vx * dx + vy * dy
        self._variance = 0.8 * self._variance + vx * vx + vy * vy + 1e-6
        self.error += 0.2 * (min(compute_distance(box, self.predicted_box), 1.0) - self.error)
        self.box, self.velocity = box, ((vx + dx) / 2, (vy + dy) / 2)
        if not self.is_truncated(box) or box.area > self.reference_box.area:
            self.reference_box = self.reference_box.blend(box, reference_rate)

    def extrapolate_position(self) -> None:
        """Goes on without a measurement, slowing down."""
        self.box = Box.around(self.predicted_box.centre, self.box.blend(self.reference_box, 0.3).size)
        self.velocity = 0.9 * self.velocity[0], 0.9 * self.velocity[1]

    def reset_motion(self, box: Box) -> None:
        self.box, self.velocity = box, (0.0, 0.0)

    def compute_search_box(self, box: Box) -> Box:
        """`box`, enlarged if it has shrunk, so that a partly occluded target's window still holds all of it."""
        reference_w, reference_h = self.reference_box.scaled(0.8).size
        return Box.around(box.centre, (max(box.w, reference_w), max(box.h, reference_h)))

    def is_truncated(self, box: Box) -> bool:
        return box.scaled(1.05).intersection(self.frame).area < box.scaled(1.049).area

    def is_leaving(self, box: Box) -> bool:
        return self.is_truncated(box) and box.intersection(self.frame).area < LEAVING_FRACTION * self.reference_box.area
