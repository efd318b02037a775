from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot.exports.blur import compute_regions
from cocolot.exports.tracks import Track
from cocolot.media.frames import Source, read_frames
from cocolot.media.view.painter import get_target_color
from media_clips import HEIGHT, WIDTH, render_scenes, save_directory, save_video
from saved_tracks import run_render, save_track

SAMPLE_RATE = 48000
CLICK_TIME = 0.3
# The standard deviation of a checkered square is 127 without a blur.
MAX_BLURRED_CONTRAST = 20


def save_video_with_click(path, video_codec, audio_codec, first_timestamp=0):
    """Write 10 frames at 25 frames/s, and 0.6 s of audio that is silent until `CLICK_TIME`."""
    with av.open(path, "w") as container:
        video = container.add_stream(video_codec, 25, width=WIDTH, height=HEIGHT)
        audio = container.add_stream(audio_codec, SAMPLE_RATE, layout="mono")
        container.metadata["comment"] = "private"
        times = np.arange(round(0.6 * SAMPLE_RATE)) / SAMPLE_RATE
        samples = (np.sin(times * 6000) * (times >= CLICK_TIME) / 2).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux(audio.encode(frame) + audio.encode(None))
        for timestamp, image in enumerate(render_scenes(10), first_timestamp):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = timestamp
            container.mux(video.encode(frame))
        container.mux(video.encode(None))


def measure_click_time(path):
    """Return the time of the click after the first video frame."""
    with av.open(path) as container:
        first_time = next(container.decode(video=0)).time
    with av.open(path) as container:
        for frame in container.decode(audio=0):
            samples = np.abs(frame.to_ndarray()[0]) / (32768 if "s16" in frame.format.name else 1)
            if samples.max() > 0.25:
                return frame.time + np.argmax(samples > 0.25) / frame.sample_rate - first_time


def read_audio_packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


@pytest.mark.parametrize(
    ("name", "video_codec", "audio_codec", "first_timestamp", "suffix"),
    [
        ("in.mp4", "libx264", "aac", 0, ".mp4"),
        ("in.mp4", "libx264", "aac", 3, ".mov"),
        ("in.mp4", "libx264", "aac", 0, ".webm"),
        ("in.mkv", "libx264", "flac", 3, ".mkv"),
        ("in.ts", "libx264", "aac", 3, ".mp4"),
        ("in.ts", "libx264", "aac", 0, ".mkv"),
        ("in.avi", "mpeg4", "pcm_s16le", 0, ".mp4"),
        ("in.mpg", "mpeg2video", "mp2", 0, ".mp4"),
    ],
)
def test_audio_stays_in_sync(name, video_codec, audio_codec, first_timestamp, suffix):
    save_video_with_click(name, video_codec, audio_codec, first_timestamp)
    assert run_render(f"out{suffix}", video=name) == 0
    assert measure_click_time(f"out{suffix}") == pytest.approx(measure_click_time(name), abs=0.003)
    assert len(list(read_frames(f"out{suffix}"))) == 10
    assert b"private" not in Path(f"out{suffix}").read_bytes()
    if name.endswith(suffix):
        assert read_audio_packets(f"out{suffix}") == read_audio_packets(name)


def test_concatenated_recordings_and_no_audio():
    save_video(Path("part.ts"), render_scenes(30), audio_seconds=1)
    Path("in.ts").write_bytes(Path("part.ts").read_bytes() * 2)
    assert run_render("out.mp4", video="in.ts") == run_render("silent.mp4", "--no-audio", video="in.ts") == 0
    assert len(read_audio_packets("out.mp4")) == 2 * len(read_audio_packets("part.ts"))
    with av.open("out.mp4") as container:
        # The second part's audio starts with its video, although the first part's audio is shorter than its video.
        times = [float(packet.pts * packet.time_base) for packet in container.demux(audio=0) if packet.size]
        assert times[len(times) // 2] - times[0] == pytest.approx(30 / 25, abs=0.003)
    with av.open("silent.mp4") as container:
        assert not container.streams.audio and container.streams.video[0].frames == 60


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm"])
def test_a_variable_rate_is_kept(name):
    timestamps = [0, 1, 2, 7, 8, 9, 20, 21, 23, 24]
    save_video(Path("in.mp4"), render_scenes(10), timestamps=timestamps, rotation=(180, False))
    assert run_render(name, video="in.mp4") == 0
    np.testing.assert_allclose(Source(name).video.complete_index().times, np.divide(timestamps, 25), atol=1e-6)
    with av.open(name) as container:
        assert container.duration / av.time_base == pytest.approx(1, abs=0.07)


def test_the_overlay_shows_boxes_and_masks_on_their_frames():
    save_directory(Path("frames"), [np.zeros((HEIGHT, WIDTH), np.uint8)] * 10)
    assert run_render("out.mp4", "--masks", "masks", "--fps", "12.5", video="frames") == 0
    frames = list(read_frames("out.mp4"))
    assert Source("out.mp4").frame_rate == Fraction(25, 2) and len(frames) == 10
    assert frames[0].max() < 10 and frames[3][20:50].max() < 40
    np.testing.assert_allclose(frames[5][28, 24], np.multiply(get_target_color(0), 0.45), atol=35)


def render_blur(rows, *options):
    """Blur a checkered square that jumps on frame 15. Return each frame's contrast on it, and on a static one."""
    images = np.full((30, HEIGHT, WIDTH), 128, np.uint8)
    pattern = np.kron(np.indices((4, 4)).sum(axis=0) % 2, np.full((4, 4), 255))
    images[:15, 20:36, 10:26] = images[15:, 20:36, 90:106] = images[:, 76:92, 50:66] = pattern
    save_video(Path("in.mkv"), list(images), "ffv1", "gray", "gray")
    save_track(rows)
    assert run_render("out.mp4", "--blur", *options, video="in.mkv") == 0
    frames = np.array(list(read_frames("out.mp4")), float)[..., 1]
    target_pixels = np.concatenate([frames[:15, 20:36, 10:26], frames[15:, 20:36, 90:106]])
    return target_pixels.std(axis=(1, 2)), frames[:, 76:92, 50:66].std(axis=(1, 2))


def format_rows(frame_indices, confidence=1, visible=1, x=None):
    return [f"{index},a,{x or (10 if index < 15 else 90)},20,16,16,{confidence},{visible}" for index in frame_indices]


@pytest.mark.parametrize("options", [(), ("--when-lost", "path")])
@pytest.mark.parametrize(("confidence", "visible"), [(0.1, 0), (0.3, 1)])
def test_the_blur_covers_a_target_that_the_tracker_has_lost(options, confidence, visible):
    rows = format_rows([*range(2, 15), *range(18, 28)]) + format_rows(range(15, 18), confidence, visible, x=10)
    target_contrasts, other_contrasts = render_blur(rows, *options)
    assert target_contrasts.max() < MAX_BLURRED_CONTRAST
    expected_indices = [] if options else [0, 1, *range(12, 18), 28, 29]
    assert np.flatnonzero(other_contrasts < 100).tolist() == expected_indices


def test_the_blur_covers_skipped_frames_and_a_late_box():
    target_contrasts, other_contrasts = render_blur(format_rows([0, 5, 10, 14, 17, 23, 29]) + format_rows([16], x=10))
    assert target_contrasts.max() < MAX_BLURRED_CONTRAST and other_contrasts.min() > 100


@given(st.dictionaries(st.integers(0, 59), st.tuples(st.integers(0, 99), st.booleans()), min_size=1))
def test_regions_cover_every_box_and_every_invisible_row_is_lost(rows):
    frame_indices = np.array(sorted(rows))
    lefts, visible = map(np.array, zip(*(rows[index] for index in frame_indices), strict=True))
    boxes = np.array([(left, 5, 10, 20) for left in lefts], float)
    regions, is_lost = compute_regions(Track("a", frame_indices, boxes, np.ones(len(rows)), visible), 60, 0.25)
    assert (regions[frame_indices, :2] <= boxes[:, :2] - 5).all()
    assert (regions[frame_indices, 2:] >= boxes[:, :2] + boxes[:, 2:] + 5).all()
    assert is_lost[frame_indices[~visible]].all() and np.isfinite(regions[~is_lost]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("video.mp4 --overwrite", "write over the input"),
        ("out.avi", "ends in .mp4"),
        ("out.mp4 --margin 1", "Add --blur"),
        ("out.mp4 --blur --margin -1", "from 0 to 10"),
        ("out.mp4 --blur --when-lost box", "frame or path"),
        ("out.mp4 --blur --masks masks", "Remove --masks"),
    ],
)
def test_bad_arguments_are_rejected(arguments, message):
    assert message in run_render(*arguments.split())
    assert not list(Path().glob("out*"))
