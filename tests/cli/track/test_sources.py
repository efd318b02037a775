"""`cocolot track` on each kind of source, whole or corrupt."""

import os
import re
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile

from cocolot.media.frames import read_frames
from cocolot.media.read import container as video_container
from media_clips import (
    BOX,
    DEFAULT_ARGUMENTS,
    HOTSPOT,
    OUT,
    assert_true_boxes,
    launch_track,
    read_track_rows,
    render_scene,
    render_scenes,
    run_track,
    save_image,
    save_video,
)


def test_a_box_means_what_a_player_shows():
    save_video(Path("phone.mp4"), [np.rot90(image).copy() for image in render_scenes(10)], rotation=(-90, False))
    assert run_track("phone.mp4", *DEFAULT_ARGUMENTS) == 0
    assert_true_boxes(read_track_rows(OUT), range(10))


def test_raw_thermal_video_is_tracked_below_the_eighth_bit():
    images = [8000 + image[..., 0].astype(np.uint16) // 4 for image in render_scenes(10)]
    save_video(Path("raw.mkv"), images, "ffv1", "gray16le", "gray16le")
    assert run_track("raw.mkv", *DEFAULT_ARGUMENTS, "--overlay", "o.mp4") == 0
    assert_true_boxes(read_track_rows(OUT), range(10))


@pytest.mark.parametrize("name", ["my clip", "vidéo", "追跡", "100%d %03d", "a:b", "[red]"])
def test_awkward_paths(name):
    for source in (Path("a.mkv").rename(f"{name}.mkv"), Path("frames").rename(name)):
        out, overlay = Path(f"new {name}/{name}.csv"), f"{name}.mp4"
        assert run_track(source, *HOTSPOT, "--box", BOX, "--out", out, "--overlay", overlay, "--overwrite") == 0
        assert_true_boxes(read_track_rows(out), range(10))
        assert len(list(read_frames(overlay))) == 10


def test_a_change_of_size_keeps_the_earlier_rows():
    save_image(Path("frames/6.png"), render_scene(6)[:50])
    message = run_track("frames", *DEFAULT_ARGUMENTS, "--overlay", "o.mp4")
    assert "Frame 6 of frames (6.png) is 128x50, but the first was 128x96" in message
    assert "Frames 0 to 5 are written to t.csv, o.mp4" in message
    assert_true_boxes(read_track_rows(OUT), range(6))
    assert len(list(read_frames("o.mp4"))) == 6


def test_a_change_of_size_inside_a_video():
    parts = [
        save_video(Path("part.h264"), images).read_bytes() for images in (render_scenes(6), [render_scene(6)[:48]] * 3)
    ]
    Path("a.h264").write_bytes(b"".join(parts))
    assert "Frame 6 of a.h264 is 128x48" in run_track("a.h264", *DEFAULT_ARGUMENTS)
    assert_true_boxes(read_track_rows(OUT), range(6))


def test_a_damaged_frame_keeps_the_earlier_rows():
    Path("frames/7.png").write_bytes(b"\x89PNG")
    assert re.search(r"7\.png is corrupt.*Frames 0 to 6 are written", run_track("frames", *DEFAULT_ARGUMENTS))
    assert_true_boxes(read_track_rows(OUT), range(7))


def test_a_cut_off_video_keeps_every_good_row():
    path = save_video(Path("cut.mov"), render_scenes(30), "png", "rgb24", movflags="faststart")
    with av.open(str(path)) as container:
        os.truncate(path, list(container.demux())[17].pos + 20)
    assert re.search(
        "truncated or corrupt at frame 17.*Frames 0 to 16 are written", run_track(path, *DEFAULT_ARGUMENTS)
    )
    assert_true_boxes(read_track_rows(OUT), range(17))


@pytest.fixture
def server(tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        yield server


def test_a_stream(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        assert run_track(f"http://127.0.0.1:{server.server_port}/a.mkv", *DEFAULT_ARGUMENTS) == 0
        assert_true_boxes(read_track_rows(OUT), range(10))
        late = run_track(
            f"http://127.0.0.1:{server.server_port}/a.mkv", *DEFAULT_ARGUMENTS, "--box", f"{BOX}@50", "--overwrite"
        )
        assert "past the last one" in late and "Frames 0 to 9 are written" in late
        message = run_track(f"http://me:secret@127.0.0.1:{server.server_port}/none.mkv?key=secret", *DEFAULT_ARGUMENTS)
        assert "The stream from 127.0.0.1 cannot be opened" in message and not re.search("secret|none", message)
    finally:
        server.shutdown()


def test_a_silent_stream_is_given_up(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(video_container, "TIMEOUT", 0.2)
    assert "nothing came for 0.2 s" in run_track(f"http://127.0.0.1:{server.server_port}/a.mkv", *DEFAULT_ARGUMENTS)


def test_a_missing_image_keeps_the_later_frame_numbers(capfd):
    Path("frames/4.png").unlink()
    assert run_track("frames", *DEFAULT_ARGUMENTS, "--overlay", "o.mp4", "--quiet") == 0
    assert "these frames are missing: 4." in capfd.readouterr().err
    assert_true_boxes(read_track_rows(OUT), [0, 1, 2, 3, 5, 6, 7, 8, 9])
    assert len(list(read_frames("o.mp4"))) == 10
    assert "on frame 4, which the source lacks" in run_track("frames", *HOTSPOT, "--box", f"{BOX}@4")


def test_frames_that_an_avi_recorder_dropped_keep_the_later_frame_numbers():
    frame_indices = [0, 1, 2, 5, 6, 8, 9]
    images = [render_scene(frame_index) for frame_index in frame_indices]
    save_video(Path("a.avi"), images, "mjpeg", "yuvj420p", timestamps=frame_indices)
    assert run_track("a.avi", *DEFAULT_ARGUMENTS, "--overlay", "o.mp4") == 0
    assert_true_boxes(read_track_rows(OUT), frame_indices)
    assert len(list(read_frames("o.mp4"))) == 10


def test_a_truncated_standard_input_is_an_error():
    data = save_video(Path("long.mkv"), render_scenes(60)).read_bytes()
    with launch_track("-", *DEFAULT_ARGUMENTS, stdin=subprocess.PIPE) as process:
        errors = process.communicate(data[: len(data) * 3 // 4], timeout=120)[1]
    assert process.returncode == 1 and b"Standard input is truncated" in errors
    assert_true_boxes(rows := read_track_rows(OUT), range(len(rows)))


def test_float_thermal_pages_with_nan_are_tracked_and_drawn():
    pages = np.array([20 + image[..., 0] / 16 for image in render_scenes(10)], np.float32)
    pages[:, 40:44, ::7] = np.nan
    tifffile.imwrite("celsius.tif", pages, photometric="minisblack")
    assert run_track("celsius.tif", *DEFAULT_ARGUMENTS, "--overlay", "o.mp4") == 0
    assert_true_boxes(read_track_rows(OUT), range(10))
    overlay_image = next(read_frames("o.mp4"))
    assert overlay_image[72, 110].min() > overlay_image[88, 20].max() + 90
