"""The examples of docs/tracking.md, run as they stand with the default tracker."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest

from cocolot import Box
from cocolot.media.frames import read_frames
from media_clips import get_true_box, read_track_rows, render_scenes, run_track, save_video

PAGE = (Path(__file__).parents[2] / "docs/tracking.md").read_text("utf-8")


def find_code_blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_video(tmp_path / "video.mp4", render_scenes(4))


def test_the_commands():
    Path("boxes.csv").write_text(*find_code_blocks("csv"))
    for command in find_code_blocks("sh"):
        assert run_track(*shlex.split(command.removeprefix("cocolot track"))) == 0
    assert len(read_track_rows(Path("track.csv"))) == len(list(read_frames("track.mp4"))) == 4
    two = read_track_rows(Path("two.csv"))
    assert [row[1] for row in two] == ["car", "car", "car", "bus", "car", "bus"]
    assert [line.split(",")[2:7] for line in Path("mot.txt").read_text().splitlines()] == [row[2:7] for row in two]
    assert len(list(Path("masks").glob("*/*.png"))) == Path("log.jsonl").read_text().count("\n") == 6


def test_the_python_examples():
    names = {}
    for example in find_code_blocks("python"):
        exec(example, names)
    assert names["result"].box.iou(Box(*get_true_box(3))) > 0.5
    assert names["results"]["bus"].box.iou(Box(*get_true_box(3, 1))) > 0.5


def test_the_limits():
    limits = re.findall(r"\| (\d+) \| `(cocolot\S+)` \|", PAGE)
    assert len(limits) == 3
    assert [pkgutil.resolve_name(name) for _, name in limits] == [int(value) for value, _ in limits]
