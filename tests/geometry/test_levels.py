import numpy as np
import pytest

from cocolot import Box, CocolotError, Tracker
from cocolot.geometry.frame import Frame
from cocolot.geometry.levels import Levels
from drawn import drifting, follow

TARGET = Box(90, 90, 20, 20)


def normalize_frames(images, boxes=None):
    levels, frames = Levels(), [Frame(image) for image in images]
    for frame, box in zip(frames, boxes or [TARGET] * len(frames), strict=True):
        levels.apply(frame, box)
    return np.array([frame.rgb[..., 0] for frame in frames], float)


def create_raw_image(target_contrast=60, noise_deviation=0, seed=0):
    image = np.random.default_rng(seed).normal(8000, noise_deviation, (200, 200))
    image[90:110, 90:110] += target_contrast
    return image.round().astype(np.uint16)


def create_grey_sequence(frame_count):
    """Return 8-bit frames that use the whole range, as a camera's do, and the target's boxes."""
    frames, boxes = drifting(frame_count)
    grey = np.array(frames)[..., 0]
    grey[:, :10], grey[:, -10:] = 0, 255
    return grey, boxes


@pytest.mark.parametrize("offset_jump", [0, 100, 600, -5000])
def test_raw_frames_match_the_cameras_8_bit_frames(offset_jump):
    grey, boxes = create_grey_sequence(12)
    raw = 7000 + 4 * grey.astype(np.int32)
    raw[5:] += offset_jump
    assert np.abs(normalize_frames(raw.astype(np.uint16), boxes) - grey).max() <= 1


def test_a_low_contrast_target_survives_hot_and_dead_pixels_and_a_fire_elsewhere():
    image = create_raw_image()
    image[:30, :30] = 60000
    image[87, 87], image[112, 95], image[86:88, 111:113] = 65535, 0, 65535
    (output,) = normalize_frames([image])
    assert output[100, 100] - output[100, 80] > 90


def test_a_fire_that_passes_the_target_does_not_flatten_it():
    images = [create_raw_image(noise_deviation=1, seed=seed) for seed in range(5)]
    for image in images[1:]:
        image[60:89, 80:120] = 60000
    output = normalize_frames(images)[-1]
    assert output[95:105, 95:105].mean() - output[120:130, 95:105].mean() > 40


def test_noise_is_not_amplified_while_the_target_is_absent():
    images = [create_raw_image(200 * (seed == 0), 2, seed) for seed in range(100)]
    for image in images:
        image[:30] = 8400
    outputs = normalize_frames(images)[:, 120:]
    assert outputs[-1].std() < 1.2 * outputs[0].std() < 2


def test_the_gain_is_limited_on_a_noisy_uniform_scene():
    assert normalize_frames([create_raw_image(20, 10)])[0, 120:].std() < 18


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_temperatures_are_normalized_as_16_bit_counts_are(dtype):
    grey, boxes = create_grey_sequence(3)
    temperatures = (grey * 4.0 - 300) * (1 if dtype is np.int16 else 0.01)
    assert np.abs(normalize_frames(temperatures.astype(dtype), boxes) - grey).max() <= 1


def test_temperatures_that_pass_through_0_to_1_stay_raw():
    image = create_raw_image() / 100 - 80
    first, second = normalize_frames([image + 5, image + 0.2])
    assert np.abs(first - second).max() <= 1


def test_temperatures_with_nan_are_tracked_as_16_bit_frames_are():
    grey, boxes = create_grey_sequence(10)
    temperatures = (18 + 0.04 * grey).astype(np.float32)
    temperatures[np.random.default_rng(0).random(grey.shape) < 0.02] = np.nan
    temperatures[:, 150:200, :60], temperatures[:, 30, 30] = np.nan, np.inf
    expected = follow(Tracker("SRDCFir"), 7000 + 4 * grey.astype(np.uint16), boxes[0])
    results = follow(Tracker("SRDCFir"), temperatures, boxes[0])
    assert all(result.box.iou(other.box) > 0.9 for result, other in zip(results, expected, strict=True))
    assert results[-1].box.iou(boxes[-1]) > 0.7


def test_a_frame_of_nan_is_blank_and_changes_no_later_frame():
    image, blank = create_raw_image() / 100, np.full((200, 200), np.nan)
    before, during, after = normalize_frames([image, blank, image])
    assert np.ptp(during) == 0 and np.array_equal(before, after)
    with pytest.raises(CocolotError, match="box is NaN"):
        Tracker("HotSpot").init(blank, TARGET)
