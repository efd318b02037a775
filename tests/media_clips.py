"""Small generated clips, and ways to run `cocolot track` on them."""

import csv
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np

from cocolot.cli import main

WIDTH, HEIGHT = 128, 96
BOX = "10,20,12,12"
HOTSPOT = ("--tracker", "HotSpot")
OUT = Path("t.csv")
DEFAULT_ARGUMENTS = (*HOTSPOT, "--box", BOX, "--out", OUT)


def get_true_box(frame_index, target=0):
    """Return the box of one of two squares that move back and forth on separate rows."""
    offset = abs((2 * frame_index + 90) % 180 - 90)
    return (10 + offset, 20, 12, 12) if target == 0 else (104 - offset, 66, 12, 12)


def format_box(box):
    return ",".join(map(str, box))


def render_scene(frame_index, noise=0):
    image = np.full((HEIGHT, WIDTH, 3), (50, 40, 30), np.uint8)
    if noise:
        image += np.random.default_rng(frame_index).integers(0, noise, image.shape, np.uint8)
    for target in (0, 1):
        x, y, w, h = get_true_box(frame_index, target)
        image[y : y + h, x : x + w] = (250, 220, 180)
    return image


def render_scenes(frame_count, noise=0):
    return [render_scene(frame_index, noise) for frame_index in range(frame_count)]


def save_image(path, image):
    path.write_bytes(cv2.imencode(path.suffix.lower(), image[..., ::-1] if image.ndim == 3 else image)[1].tobytes())


def save_directory(directory, images, suffix=".png"):
    directory.mkdir(parents=True)
    for frame_index, image in enumerate(images):
        save_image(directory / f"{frame_index}{suffix}", image)
    return directory


def save_video(
    path,
    images,
    codec="libx264",
    pixel_format="yuv420p",
    input_format="rgb24",
    rotation=None,
    audio_seconds=0,
    timestamps=None,
    encoder_settings=None,
    **options,
):
    """The tests' one video writer. `rotation` is (degrees anticlockwise, is_mirrored).

    `timestamps` count in 1/25 s. `encoder_settings` are attributes of the codec context, and `options` the muxer's.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream(codec, 25)
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt, encoder.thread_count = pixel_format, 1
        for name, value in (encoder_settings or {}).items():
            setattr(encoder, name, value)
        if rotation:
            stream.set_display_rotation(rotation[0], hflip=rotation[1])
        if audio_seconds:
            audio_stream = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * audio_seconds), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio_stream.encode(silence) + audio_stream.encode(None))
        for image, timestamp in zip(images, timestamps or range(len(images)), strict=True):
            frame = av.VideoFrame.from_ndarray(image, input_format)
            frame.pts = timestamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def run_track(*arguments):
    return run_command("track", *arguments)


def run_command(*arguments):
    """Runs the command in this process. Returns its exit status, or the message that it exits with."""
    with mock.patch.object(sys, "argv", ["cocolot", *map(str, arguments)]):
        try:
            main()
        except SystemExit as system_exit:
            return system_exit.code or 0
    return 0


def launch_track(*arguments, **options):
    command = [sys.executable, "-m", "cocolot", "track", *map(str, arguments)]
    return subprocess.Popen(command, **{"stderr": subprocess.PIPE, **options})


def wait_until(condition):
    for _ in range(2400):
        if result := condition():
            return result
        time.sleep(0.05)
    raise TimeoutError(condition)


def read_track_rows(path):
    """A CSV file's rows, which must all be whole."""
    text = path.read_text("utf-8")
    header, *rows = csv.reader(text.splitlines())
    assert header == ["frame", "target", "x", "y", "w", "h", "confidence", "visible", "time"]
    assert text.endswith("\n") and all(len(row) == 9 for row in rows)
    return rows


def assert_true_boxes(rows, frame_indices, target=0):
    assert [int(row[0]) for row in rows] == list(frame_indices)
    boxes = [[float(cell) for cell in row[2:6]] for row in rows]
    np.testing.assert_allclose(boxes, [get_true_box(frame_index, target) for frame_index in frame_indices], atol=1.5)
