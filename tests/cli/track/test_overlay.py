"""The video that `cocolot track --overlay` writes."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from cocolot import Box, Result
from cocolot.geometry.frame import MAX_SIDE
from cocolot.media.frame_result import FrameResult
from cocolot.media.frames import Source, read_frames
from cocolot.media.read.display import DisplayTags
from cocolot.media.view.painter import get_target_color
from cocolot.media.write.encoder import VideoSettings
from cocolot.media.write.overlay import OverlayWriter
from media_clips import BOX, HOTSPOT, render_scenes, run_track, save_directory, save_video


@pytest.mark.parametrize("name", ["o.mp4", "o.MOV", "o.mkv", "o.avi", "o.webm"])
def test_the_overlay_shows_every_frame_with_its_box(name):
    save_directory(Path("odd"), [image[:95, :127] for image in render_scenes(10)])
    assert run_track("odd", *HOTSPOT, "--box", "5,15,22,22", "--overlay", name, "--fps", 12.5) == 0
    frames = list(read_frames(name))
    assert np.shape(frames) == (10, 96, 128, 3) and Source(name).frame_rate == 12.5
    for frame_index, frame in enumerate(frames):
        assert np.abs(frame[33:40, 16 + 2 * frame_index].astype(int) - get_target_color(0)).max(1).min() < 70
        np.testing.assert_allclose(frame[88, 20], (50, 40, 30), atol=8)


@pytest.mark.parametrize("name", ["o.mp4", "o.mkv", "o.webm", "o.avi"])
@pytest.mark.parametrize(("rotation", "expected_ratio"), [(None, Fraction(4, 3)), ((90, False), Fraction(3, 4))])
def test_the_overlay_keeps_the_pixel_shape_and_the_colour_tags(name, rotation, expected_ratio):
    hlg_tags = {"color_primaries": 9, "color_trc": 18, "colorspace": 9}
    images = [np.full((96, 96, 3), (200, 40, 40), np.uint8)] * 2
    settings = {**hlg_tags, "sample_aspect_ratio": Fraction(4, 3)}
    save_video(Path("hdr.mov"), images, "libx264", "yuv420p10le", rotation=rotation, encoder_settings=settings)
    assert run_track("hdr.mov", *HOTSPOT, "--box", BOX, "--overlay", name) == 0
    source = Source(name)
    np.testing.assert_allclose(next(source.read_frames())[1][80, 80], next(read_frames("hdr.mov"))[80, 80], atol=4)
    assert source.display_tags == DisplayTags(expected_ratio, 9, 18, 9)


def test_the_overlay_of_the_largest_frame_is_scaled_down():
    image = np.zeros((MAX_SIDE, MAX_SIDE), np.uint8)
    result = Result(Box(8000, 8000, 4000, 4000), 1.0, True, None, image.shape)
    with Path("o.mp4").open("wb", buffering=0) as file:
        writer = OverlayWriter(file, ".mp4", ["a"], VideoSettings(image.shape, Fraction(25), DisplayTags()))
        writer.write_frame(FrameResult(0, image, {"a": result}))
        writer.close()
    (overlay_image,) = read_frames("o.mp4")
    assert overlay_image.shape == (5948, 5948, 3)
    np.testing.assert_allclose(overlay_image[3600, 8000 * 5948 // MAX_SIDE], get_target_color(0), atol=12)
