"""Tiny sequences in the layouts that users bring, and ways to look at what became of them."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from media_clips import save_video

WIDTH, HEIGHT = 64, 48


def box(index, offset=0):
    return [8 + index + offset, 10 + index // 2, 12, 10]


def picture(index, offset=0):
    """A bright square that moves over seeded noise."""
    image = np.random.default_rng(index).integers(0, 40, (HEIGHT, WIDTH, 3), np.uint8)
    x, y, w, h = box(index, offset)
    image[y : y + h, x : x + w] = (250, 220, 200)
    return image


def rows(length, offset=0):
    return [",".join(map(str, box(index, offset))) for index in range(length)]


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def write_frames(directory, length, pattern="{:08d}.jpg", first=1, offset=0):
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(length):
        path = directory / pattern.format(first + index)
        path.write_bytes(cv2.imencode(path.suffix.lower(), picture(index, offset))[1].tobytes())


def write_video(path, frame_count):
    save_video(path, [picture(index) for index in range(frame_count)], "mpeg4")


def write_sequence(directory, length=6, offset=0):
    write_frames(directory / "color", length, offset=offset)
    write_lines(directory / "groundtruth.txt", rows(length, offset))
    return directory


def contents(directory):
    """Every file's bytes, and every folder."""
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def answers(workspace, tracker):
    """A tracker's regions and confidences. Times differ from run to run."""
    files = contents(workspace / "results" / tracker)
    return {name: data for name, data in files.items() if name.endswith((".bin", "_confidence.value"))}


def command(*args):
    return [sys.executable, "-m", "cocolot", *map(str, args)]


def cocolot(*args, env=None):
    return subprocess.run(command(*args), capture_output=True, text=True, env=env, timeout=600)


def one_pass_stack(directory, kind="unsupervised"):
    write_lines(directory / "quick.yaml", ["title: Quick", "experiments:", "  baseline:", f"    type: {kind}"])
    return str(directory / "quick.yaml")


def add_scripted_tracker(workspace, control, **variables):
    """Lists tests/scripted_tracker.py as `Scripted`."""
    control.mkdir(exist_ok=True)
    script = Path(__file__).with_name("scripted_tracker.py")
    lines = ["[Scripted]", "protocol = trax", f'command = "{sys.executable}" "{script}"', f"env_CONTROL = {control}"]
    lines += ["timeout = 600", *(f"env_{name} = {value}" for name, value in variables.items())]
    write_lines(workspace / "trackers.ini", [line.replace("%", "%%") for line in lines])
