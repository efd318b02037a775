"""The motion of objects that look like the target, which tells them from it when their paths cross."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cocolot.fusion.base import Neighbor
from cocolot.fusion.guarded.candidates import SEPARATE_IOU
from cocolot.fusion.guarded.motion_model import Shift, compute_distance, compute_shift
from cocolot.geometry.box import Box

MAX_DISTRACTOR_COUNT, MAX_UNSEEN_COUNT = 4, 8
# A track's motion is known after this many observations. It is steady if its running error is under this many sizes.
MIN_OBSERVATION_COUNT, MAX_STEADY_ERROR = 5, 0.08
# A crossing is an overlap at a relative speed of at least this many sizes a frame, for at most this many frames.
MIN_CROSSING_SPEED, MAX_CROSSING_COUNT = 0.03, 40
# The boxes are enlarged by these factors. The second is larger, as extrapolated boxes part before the objects do.
START_REACH_FACTOR, END_REACH_FACTOR = 1.2, 1.6
MAX_MATCH_DISTANCE = 0.6


@dataclass(frozen=True)
class LinearTrack:
    """An alpha-beta filter: a least-squares line through the first observations, then a fading memory."""

    box: Box
    velocity: Shift = (0.0, 0.0)
    error: float = 0.0
    observation_count: int = 1
    unseen_count: int = 0

    def predict(self, camera_shift: Shift, elapsed_count: float) -> LinearTrack:
        shift = elapsed_count * self.velocity[0], elapsed_count * self.velocity[1]
        return replace(self, box=self.box.shifted(camera_shift).shifted(shift))

    def update(self, box: Box, elapsed_count: float) -> LinearTrack:
        count = self.observation_count + 1
        alpha, beta = max(2 * (2 * count - 1) / (count * (count + 1)), 0.3), max(6 / (count * (count + 1)), 0.05)
        (vx, vy), (dx, dy) = self.velocity, compute_shift(self.box, box)
        error = self.error + 0.2 * (compute_distance(box, self.box) - self.error)
        gain = beta / max(elapsed_count, 1.0)
        return LinearTrack(self.box.blend(box, alpha), (vx + gain * dx, vy + gain * dy), error, count)

    def is_crossing(self, other: LinearTrack, reach_factor: float) -> bool:
        is_overlapping = self.box.scaled(reach_factor).intersection(other.box.scaled(reach_factor)).area > 0
        return is_overlapping and math.dist(self.velocity, other.velocity) > MIN_CROSSING_SPEED * self.box.side


class DistractorTracker:
    """While the target crosses a distractor or a neighbor, neither is observed: both keep their velocities."""

    def __init__(self, box: Box) -> None:
        self.elapsed_count = 1.0
        self.reset(box)

    def reset(self, box: Box) -> None:
        self.target, self.distractors, self.crossing_count = LinearTrack(box), list[LinearTrack](), 0
        self.boxes: list[Box] = []
        self.crossed_tracks: list[LinearTrack] = []

    @property
    def is_crossing(self) -> bool:
        return 0 < self.crossing_count <= MAX_CROSSING_COUNT

    def predict(self, camera_shift: Shift, elapsed_count: float, neighbors: Sequence[Neighbor]) -> None:
        """Starts a frame. `boxes` are then where the known distractors and the neighbors are expected."""
        self.elapsed_count = elapsed_count
        self.target = target = self.target.predict(camera_shift, elapsed_count)
        self.distractors = [track.predict(camera_shift, elapsed_count) for track in self.distractors]
        others = [track for track in self.distractors if track.observation_count >= MIN_OBSERVATION_COUNT]
        others += [LinearTrack(other.box, other.velocity).predict(camera_shift, elapsed_count) for other in neighbors]
        self.boxes = [track.box for track in others]
        is_steady = target.observation_count >= MIN_OBSERVATION_COUNT and target.error < MAX_STEADY_ERROR
        # An object that is being crossed may be occluded, so its own track carries it until the paths part.
        crossed = (track.predict(camera_shift, elapsed_count) for track in self.crossed_tracks)
        self.crossed_tracks = [track for track in crossed if target.is_crossing(track, END_REACH_FACTOR)] or [
            track for track in others if is_steady and target.is_crossing(track, START_REACH_FACTOR)
        ]
        self.crossing_count = self.crossing_count + 1 if self.crossed_tracks else 0

    def update(self, target_box: Box | None, observed_boxes: Sequence[Box] | None) -> None:
        """Takes the accepted box, if any, and the boxes of all that resembles the target, or None if nothing looked."""
        if self.is_crossing:
            return
        if target_box:
            self.target = self.target.update(target_box, self.elapsed_count)
        if observed_boxes is None:
            return
        unmatched = [box for box in observed_boxes if target_box and box.iou(target_box) < SEPARATE_IOU]
        tracks = []
        for track in self.distractors:
            nearest = min(unmatched, key=lambda box: compute_distance(box, track.box), default=None)
            if nearest and compute_distance(nearest, track.box) < MAX_MATCH_DISTANCE:
                unmatched.remove(nearest)
                tracks.append(track.update(nearest, self.elapsed_count))
            elif track.unseen_count < min(MAX_UNSEEN_COUNT, track.observation_count):
                tracks.append(replace(track, unseen_count=track.unseen_count + 1))
        self.distractors = [*tracks, *map(LinearTrack, unmatched)][:MAX_DISTRACTOR_COUNT]
