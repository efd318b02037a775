import numpy as np
import pytest

from cocolot import Box
from cocolot.geometry.exposure import HIGHLIGHT_LEVEL
from cocolot.geometry.frame import Frame
from cocolot.geometry.levels import Levels

TARGET = Box(90, 90, 4, 4)
RAMP = np.tile(np.arange(200, dtype=np.uint8), (200, 1))


def amplify_frames(images, amplify_dark_frames=True):
    levels, frames = Levels(amplify_dark_frames), [Frame(image) for image in images]
    for frame in frames:
        levels.apply(frame, TARGET)
    return [frame.rgb[..., 0] for frame in frames]


@pytest.mark.parametrize(
    "convert", [lambda image: image, lambda image: image / 255, lambda image: np.dstack([image] * 3)]
)
def test_a_dark_frame_is_amplified(convert):
    (image,) = amplify_frames([convert(RAMP // 5)])
    assert image == pytest.approx(RAMP // 5 * (HIGHLIGHT_LEVEL / 39), abs=1)


def test_a_dark_frame_is_unchanged_unless_amplification_is_requested():
    assert np.array_equal(amplify_frames([RAMP // 5], amplify_dark_frames=False)[0], RAMP // 5)


def test_a_bright_frame_is_unchanged_even_after_black_ones():
    assert np.array_equal(amplify_frames([RAMP * 0, RAMP * 0, RAMP])[-1], RAMP)


def test_a_small_bright_target_on_a_dark_sky_is_not_saturated():
    image = np.full((200, 200), 10, np.uint8)
    image[90:94, 90:94] = 200
    assert np.array_equal(amplify_frames([image])[0], image)


def test_the_gain_rises_slowly():
    maxima = [int(image.max()) for image in amplify_frames([RAMP, *[RAMP // 5] * 60])[1:]]
    assert maxima == sorted(maxima) and maxima[0] < 50 and maxima[-1] == pytest.approx(HIGHLIGHT_LEVEL, abs=2)


def test_applying_the_gain_again_changes_nothing():
    levels, frames = Levels(amplify_dark_frames=True), [Frame(RAMP // 5) for _ in range(2)]
    for frame in (frames[0], *frames):
        levels.apply(frame, TARGET)
    assert frames[0].levels == frames[1].levels == pytest.approx((0, 255 * 39 / HIGHLIGHT_LEVEL))
