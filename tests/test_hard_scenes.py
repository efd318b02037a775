"""One small synthetic scene for each kind of failure, with the default tracker on its real weights."""

import math

import cv2
import numpy as np
import pytest

from cocolot import Box, MultiTracker, Tracker
from cocolot.nets.pixels import typical_picture
from drawn import drifting, follow, ground, with_target

TEXTURE = typical_picture(320)[0].numpy()[:240] // 2 + 60


@pytest.fixture(scope="module")
def tracker():
    return Tracker()


def add_noise(image, seed):
    return (image + np.random.default_rng(seed).normal(0, 2, (*image.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def is_on(result, box, min_iou=0.5):
    return result.visible and result.box.iou(box) > min_iou


def test_a_stationary_target_does_not_oscillate(tracker):
    box = Box(100, 80, 70, 50)
    results = follow(tracker, (add_noise(with_target(TEXTURE, box), seed) for seed in range(20)), box)
    centers = np.array([result.box.centre for result in results])
    assert np.hypot(*np.diff(centers, axis=0).T).mean() < 0.1


def test_motion_of_a_tenth_of_a_pixel_a_frame_is_followed(tracker):
    box = Box(100, 80, 70, 50)
    matrices = (np.array([[1, 0, 0.1 * index], [0, 1, 0]]) for index in range(31))
    frames = (cv2.warpAffine(with_target(TEXTURE, box), matrix, (320, 240)) for matrix in matrices)
    assert follow(tracker, frames, box)[-1].box.centre[0] - box.centre[0] == pytest.approx(3, abs=0.5)


def test_after_a_cut_another_object_in_the_targets_position_does_not_take_the_track(tracker):
    before, after = Box(60, 90, 44, 44), Box(220, 120, 44, 44)
    next_shot = cv2.ellipse(TEXTURE[::-1].copy() // 2, (82, 112), (20, 24), 0, 0, 360, (60, 220, 200), -1)
    frames = [with_target(ground(), before)] * 8 + [next_shot] * 4 + [with_target(next_shot, after)] * 8
    results = follow(tracker, frames, before)
    assert not any(result.visible for result in results[8:12])
    assert is_on(results[-1], after)


def test_two_identical_targets_keep_their_names_through_a_crossing():
    targets = MultiTracker()
    for index in range(36):
        boxes = {"right": Box(70 + 4 * index, 100, 30, 30), "left": Box(200 - 4 * index, 106, 30, 30)}
        image = add_noise(with_target(with_target(TEXTURE, boxes["right"]), boxes["left"]), index)
        results = targets.update(image) or {name: targets.add(name, image, box) for name, box in boxes.items()}
    assert all(is_on(results[name], box) for name, box in boxes.items())


def test_a_small_fast_target_is_followed_through_motion_blur(tracker):
    def draw_ball(start, end):
        exposure = np.linspace(start, end, 9).round().astype(int).tolist()
        return np.mean([cv2.circle(TEXTURE.copy(), center, 7, (250, 240, 60), -1) for center in exposure], 0)

    centers = np.array([(30 + 0.9 * index**2, 120 + 30 * math.sin(index / 4)) for index in range(17)])
    steps = np.diff(centers, axis=0, prepend=centers[:1]) / 4
    frames = [
        draw_ball(center - step, center + step).astype(np.uint8) for center, step in zip(centers, steps, strict=True)
    ]
    results = follow(tracker, frames, Box.around(centers[0], (15, 15)))
    assert all(math.dist(result.box.centre, center) < 6 for result, center in zip(results, centers, strict=True))
    assert all(result.visible for result in results)


def test_a_target_that_is_mostly_occluded_in_its_first_box_is_followed_as_it_comes_out(tracker):
    boxes = [Box(100 + 4 * index, 90, 50, 50) for index in range(18)]
    frames = [with_target(ground(), box) for box in boxes]
    for frame in frames:
        frame[:, :130] = TEXTURE[:, :130]
    assert is_on(follow(tracker, frames, boxes[0])[-1], boxes[-1])


def test_every_model_is_fitted_again_once_a_target_emerges_from_behind_a_textured_occluder(tracker):
    boxes = [Box(100 + 3 * index, 90, 50, 50) for index in range(30)]
    frames = [with_target(ground(), box) for box in boxes]
    for frame in frames:
        frame[:, :141] = TEXTURE[:, :141]
    first_mask = np.zeros(frames[0].shape[:2], bool)
    first_mask[90:140, 141:150] = True
    tracker.init(frames[0], boxes[0], first_mask)
    emergence_count = 0
    for frame in frames[1:]:
        result = tracker.update(frame)
        proposals = [entry["answer"] for entry in tracker.explain()["evidence"] if entry["ask"] == "propose"]
        emergence_count += any(proposal["has_emerged"] for proposal in proposals)
    assert emergence_count == 1 and is_on(result, boxes[-1])


def test_underexposed_video_is_tracked_like_the_same_video_well_exposed(tracker):
    frames, boxes = drifting(6, background=TEXTURE)
    dark_frames = [np.minimum(frame // 8, 20) for frame in frames]
    results = follow(tracker, dark_frames, boxes[0])
    assert results == follow(tracker, [frame * 8 for frame in dark_frames], boxes[0])
    assert is_on(results[-1], boxes[-1])
