"""The examples of docs/labelling.md, with a tracker that needs no weights."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from cocolot.cli import main
from labelling_parts import write_masking_preset
from media_clips import (
    BOX,
    HOTSPOT,
    assert_true_boxes,
    read_track_rows,
    render_scenes,
    run_command,
    run_track,
    save_video,
)

PAGE = (Path(__file__).parents[2] / "docs/labelling.md").read_text("utf-8")


def test_the_commands(monkeypatch):
    shutil.copy(save_video(Path("video.mp4"), render_scenes(4)), "other.mp4")
    Path("videos.csv").write_text(f"video,x,y,w,h\nvideo.mp4,{BOX}\n")
    for line in re.findall("^cocolot .*", PAGE, re.MULTILINE):
        if (arguments := shlex.split(line, comments=True))[1] == "review":
            monkeypatch.setattr("aiohttp.web.run_app", lambda *_, **__: None)
            assert run_command(*arguments[1:], "--no-browser", *HOTSPOT) == 0
        elif arguments[1] == "track":
            assert run_track(*arguments[2:], *write_masking_preset()) == 0
        else:
            monkeypatch.setattr(sys, "argv", arguments)
            with pytest.raises(SystemExit, match=r"^0$"):
                main()
    assert len(json.loads(Path("labels/annotations.json").read_text())["annotations"]) == 4
    assert [row[7] for row in read_track_rows(Path("other.csv"))] == ["1"] * 4
    assert_true_boxes(read_track_rows(Path("tracks/video.csv")), range(4))


def test_the_python_example_with_the_default_tracker(capsys):
    save_video(Path("video.mp4"), render_scenes(4))
    exec(*re.findall("```python\n(.*?)```", PAGE, re.DOTALL), {})
    assert re.findall(r"visible=(\w+)", capsys.readouterr().out) == ["True", "True", "True", "False"]
