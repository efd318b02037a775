"""The default tracker through its API, on the real weights."""

import json
import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cocolot import Box, CocolotError, MultiTracker, Tracker
from cocolot.fusion.evidence import LoggedEvidence
from drawn import drifting, follow, ground, with_target


@pytest.fixture(scope="module")
def tracker():
    return Tracker()


def is_real(result, width, height):
    x, y, w, h = result.box
    inside = min(x, y) >= 0 and x + w <= width + 1e-6 and y + h <= height + 1e-6
    return inside and min(w, h) >= 1 and 0 <= result.confidence <= 1


@pytest.mark.parametrize("preset", ["CoCoLoT", "CoCoLoT-fast", "CoCoLoT-segmenter", "CoCoLoT-filter"])
def test_it_follows_a_target(preset):
    frames, boxes = drifting(10)
    results = follow(Tracker(preset), frames, boxes[0])
    assert all(result.visible and result.box.iou(box) > 0.7 for result, box in zip(results, boxes, strict=True))


def test_the_large_preset_follows_a_target():
    frames, boxes = drifting(3)
    assert follow(Tracker("CoCoLoT-large", precision="float32"), frames, boxes[0])[-1].box.iou(boxes[-1]) > 0.8


def test_masks_cover_the_target_and_asking_for_them_changes_no_box(tracker):
    frames = [cv2.circle(ground(), (100 + 3 * number, 90), 25, (230, 50, 40), -1) for number in range(8)]
    boxes = [Box(75, 65, 51, 51)]
    plain, masked = follow(tracker, frames, boxes[0]), follow(Tracker(masks=True), frames, boxes[0])
    assert plain == masked
    for results in (plain, masked):
        for result, frame in zip(results, frames, strict=True):
            truth = (frame != ground()).any(2)
            assert (result.mask & truth).sum() > 0.85 * (result.mask | truth).sum()


def test_a_second_init_is_a_fresh_tracker(tracker):
    other, other_boxes = drifting(12, (300, 200, 90, 120), ground(640, 480, seed=1))
    follow(tracker, other, other_boxes[0])
    frames, boxes = drifting(12)
    assert follow(tracker, frames, boxes[0]) == follow(Tracker(), frames, boxes[0])


def test_the_number_of_threads_changes_no_box():
    frames, boxes = drifting(12)
    assert follow(Tracker(threads=1), frames, boxes[0]) == follow(Tracker(threads=2), frames, boxes[0])


def test_a_refused_call_leaves_the_tracker_as_it_was(tracker):
    frames, boxes = drifting(5)
    expected = follow(tracker, frames, boxes[0])
    follow(tracker, frames[:3], boxes[0])
    with pytest.raises(CocolotError, match="not finite"):
        tracker.init(frames[3], (math.nan, 1, 2, 3))
    with pytest.raises(CocolotError, match="mask is empty"):
        tracker.init(frames[3], boxes[3], np.zeros((240, 320)))
    with pytest.raises(CocolotError, match="is 320x100, but the first was 320x240"):
        tracker.update(frames[3][:100])
    with pytest.raises(CocolotError, match="ambiguous"):
        tracker.update(frames[3].astype(float))
    assert list(map(tracker.update, frames[3:])) == expected[3:]


def test_update_needs_init():
    with pytest.raises(CocolotError, match="Call init"):
        Tracker().update(ground())


def test_a_log_replays_the_policy_without_networks(tracker):
    frames, boxes = drifting(8)
    tracker.init(frames[0], boxes[0])
    policy = tracker.preset.policy_settings().start(boxes[0], Box(0, 0, 320, 240))
    for frame in [*frames[1:], *[ground()] * 6, frames[3]]:
        result = tracker.update(frame)
        decision = policy.decide(LoggedEvidence(json.loads(json.dumps(tracker.explain()))["evidence"]))
        assert (decision.box.clipped(320, 240), decision.confidence) == (result.box, result.confidence)


@pytest.mark.parametrize(
    "box", [(50, 200, 500, 10), (300, 40, 2, 400), (99, 99, 1, 1), (20.25, 30.5, 41.7, 33.3), (-0.5, 440.5, 50, 40)]
)
def test_awkward_boxes_are_tracked(tracker, box):
    frame = with_target(ground(640, 480), box)
    for result in follow(tracker, [frame] * 3, box)[1:]:
        assert is_real(result, 640, 480) and result.visible
        assert math.dist(result.box.centre, Box(*box).centre) < 2 + 0.05 * max(box[2:])


def test_the_whole_frame_is_tracked(tracker):
    frame = with_target(ground(), (100, 60, 120, 120))
    assert follow(tracker, [frame] * 3, (0, 0, 320, 240))[-1].box.iou(Box(0, 0, 320, 240)) > 0.8


@settings(max_examples=8)
@given(
    st.sampled_from([(1, 1), (3, 200), (97, 61), (1921, 1081)]),
    st.sampled_from([(), (1,), (3,), (4,)]),
    st.sampled_from([np.uint8, np.uint16]),
    st.tuples(st.floats(-0.2, 0.9), st.floats(-0.2, 0.9), st.floats(0.21, 1.5), st.floats(0.21, 1.5)),
)
def test_any_frame_and_box_give_real_boxes(tracker, size, channels, kind, shares):
    noise = np.random.default_rng(0).integers(0, 256, (2, size[1], size[0], *channels), kind)
    if channels == (4,):
        noise[..., 3] |= 1
    frames = [noise[0], noise[1], *[noise[0] * 0] * 5]
    assert all(is_real(result, *size) for result in follow(tracker, frames, np.multiply(shares, size * 2))[1:])


def test_raw_thermal_frames_are_tracked_despite_hot_and_dead_pixels(tracker):
    frames, boxes = drifting(10)
    raw = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY).astype(np.uint16) // 3 + 7000 for frame in frames]
    for frame in raw:
        frame[::17, ::13], frame[5::19, 3::11] = 65535, 0
    assert follow(tracker, raw, boxes[0])[-1].box.iou(boxes[-1]) > 0.7


def test_it_is_absent_through_a_blackout_and_found_again(tracker):
    frames, boxes = drifting(20)
    results = follow(tracker, [*frames[:10], *[np.zeros_like(frames[0])] * 500, *frames[10:]], boxes[0])
    assert not any(result.visible for result in results[10:510])
    assert all(is_real(result, 320, 240) and result.box.area < 2 * boxes[0].area for result in results[10:510])
    assert results[-1].visible and results[-1].box.iou(boxes[-1]) > 0.7


def test_a_target_that_slides_out_is_found_on_the_other_side(tracker):
    flat = np.full((240, 320, 3), 110, np.uint8)
    places = [*range(240, 320, 8), *[400] * 300, *range(-40, 120, 8)]
    boxes = [Box(x, 100, 40, 40) for x in places]
    results = follow(tracker, (with_target(flat, box) for box in boxes), boxes[0])
    assert not any(result.visible for result in results[10:310])
    assert max(result.box.area for result in results) < 2 * boxes[0].area
    assert results[-1].visible and results[-1].box.iou(boxes[-1]) > 0.7


def test_a_target_that_shrinks_to_six_pixels_and_grows_back_is_followed(tracker):
    sides = np.geomspace(200, 6, 70)
    boxes = [Box.around((200, 160), (side, side)) for side in (*sides, *sides[::-1])]
    results = follow(tracker, (with_target(ground(400, 320), box) for box in boxes), boxes[0])
    assert min(result.box.iou(box) for result, box in zip(results, boxes, strict=True)) > 0.3
    assert all(result.visible for result in results)
    assert results[-1].box.iou(boxes[-1]) > 0.7


def test_it_stays_on_its_own_among_identical_dots(tracker):
    def centre(dot, number):
        return round(60 + (1 + dot % 3) * number + 8 * dot), round(70 + 26 * dot + 4 * math.sin(number / 5 + dot))

    frames = [np.full((240, 320, 3), 30, np.uint8) for _ in range(50)]
    for number, frame in enumerate(frames):
        for dot in range(5):
            cv2.circle(frame, centre(dot, number), 7, (240, 240, 240), -1)
    results = follow(tracker, frames, Box.around(centre(2, 0), (15, 15)))
    assert all(math.dist(result.box.centre, centre(2, number)) < 5 for number, result in enumerate(results))


def test_targets_that_are_far_apart_each_get_what_they_would_alone(tracker):
    frames, boxes = drifting(8, background=ground(480, 360))
    still = Box(380, 270, 50, 50)
    frames = [with_target(frame, still)[..., ::-1] for frame in frames]
    group, together = MultiTracker(), {"moving": [], "late": []}
    for number, frame in enumerate(frames):
        for name, result in group.update(frame).items():
            together[name].append(result)
        if number in (0, 3):
            name, box = ("late", still) if number else ("moving", boxes[0])
            together[name].append(group.add(name, frame, box))
    assert together == {"moving": follow(tracker, frames, boxes[0]), "late": follow(tracker, frames[3:], still)}
    with pytest.raises(CocolotError, match="already a target named 'late'"):
        group.add("late", frames[0], still)
    group.remove("late")
    assert list(group.update(frames[-1])) == ["moving"]
