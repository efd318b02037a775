"""Timestamps, and the frame that many targets share."""

import numpy as np
import pytest

from cocolot import Box, CocolotError, MultiTracker, Tracker
from cocolot.geometry import motion
from cocolot.geometry.clock import FrameClock
from cocolot.geometry.frame import Frame
from cocolot.members.thermal.hotspot import HotSpot
from drawn import drifting, ground


@pytest.mark.parametrize(
    ("frame_rate", "timestamps", "expected"),
    [
        (None, [index / 29.97 + 1.8e9 for index in (0, 1, 2, 5, 6)], [1, 1, 1, 3, 1]),
        (None, [0, 0, 0], [1, 1, 1]),
        (None, [0, 1, None, 7, 9], [1, 1, 1, 1, 2]),
        (10, [0, 0.3, 0.6, 0.6001, 1000], [1, 3, 3, 0.1, 100]),
    ],
)
def test_clock_counts_elapsed_frames(frame_rate, timestamps, expected):
    assert list(map(FrameClock(frame_rate).advance_to, timestamps)) == expected


def test_members_receive_the_elapsed_frame_count(monkeypatch):
    counts, commit = [], HotSpot.commit
    monkeypatch.setattr(HotSpot, "commit", lambda *args: counts.append(args[1].elapsed_frame_count) or commit(*args))
    (images, boxes), tracker = drifting(4), MultiTracker("HotSpot", frame_rate=10)
    tracker.add("first", images[0], boxes[0], timestamp=np.float32(5))
    tracker.update(images[1], 5.2)
    tracker.add("second", images[1], boxes[1], timestamp=5.2)
    tracker.load_state_dict(tracker.state_dict())
    tracker.update(images[2], 5.5)
    tracker.update(images[3])
    assert counts == [2, 3, 3, 1, 1]


@pytest.mark.parametrize("timestamp", [0.5, float("nan"), "2"])
def test_invalid_timestamp_leaves_the_tracker_unchanged(timestamp):
    (images, boxes), trackers = drifting(2), [Tracker("HotSpot"), Tracker("HotSpot")]
    for tracker in trackers:
        tracker.init(images[0], boxes[0], timestamp=1)
    with pytest.raises(CocolotError, match="timestamp"):
        trackers[0].update(images[1], timestamp)
    assert trackers[0].update(images[1], 2) == trackers[1].update(images[1], 2)


@pytest.mark.parametrize("frame_rate", [0, -1, float("inf"), "30"])
def test_invalid_frame_rate_is_rejected(frame_rate):
    with pytest.raises(CocolotError, match="frame_rate"):
        Tracker("HotSpot", frame_rate=frame_rate)


def test_views_share_a_conversion_only_at_equal_levels():
    frame = Frame(np.full((8, 8), 1000, np.uint16))
    same, other = frame.create_view(), frame.create_view()
    other.levels = 0.0, 1000.0
    assert same.rgb is frame.rgb
    assert (frame.rgb.max(), other.rgb.min()) == (4, 255)


def test_views_share_the_camera_motion(monkeypatch):
    calls, compare = [], motion._compare_thumbnails
    monkeypatch.setattr(motion, "_compare_thumbnails", lambda *args: calls.append(args) or compare(*args))
    estimators = [motion.MotionEstimator(Frame(ground()), Box(x, 50, 30, 30)) for x in (20, 200)]
    frame = Frame(np.roll(ground(), 10, 1))
    first, second = (estimator.estimate_camera_motion(frame.create_view()) for estimator in estimators)
    assert first == second and first.shift == pytest.approx((10, 0), abs=1.5)
    assert len(calls) == 1
