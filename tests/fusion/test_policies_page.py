"""The examples of docs/policies.md work as they stand."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cocolot import Tracker
from cocolot.data.labels import read_boxes
from cocolot.fusion.vote import VoteSettings
from cocolot.geometry.box import iou
from media_clips import save_video
from paper_rig import scene, seeded_runtime
from warm_scene import draw, walk

PAGE = (Path(__file__).parents[2] / "docs/policies.md").read_text("utf-8")


@pytest.fixture
def examples(tmp_path):
    for name, text in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", PAGE, re.S):
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_users_member_tracks_by_its_dotted_path(examples):
    boxes = walk(15)
    save_video(examples / "video.mp4", [draw(box) for box in boxes], input_format="gray")
    (command,) = re.findall(r"^PYTHONPATH=.*", PAGE, re.M)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Alone too, or its partner could hide that it does not work.
    (examples / "alone.toml").write_text('members = ["template.Template"]\npolicy.name = "alone"')
    for line in command, command.replace("template.toml", "alone.toml"):
        subprocess.run(line, shell=True, check=True, cwd=examples, env=os.environ | {"PATH": path})
        assert iou(read_boxes(examples / "track.csv"), boxes).min() > 0.8
        (examples / "track.csv").unlink()


def test_a_paper_member_pairs_with_a_default_one(examples, tmp_path_factory, monkeypatch):
    """STARK has seeded weights here, so the filter must carry the track."""
    monkeypatch.setenv("COCOLOT_CACHE", str(seeded_runtime(tmp_path_factory).cache))
    tracker = Tracker(examples / "mixed.toml")
    tracker.init(*scene(0))
    for image, box in map(scene, (1, 2, 3)):
        result = tracker.update(image)
        assert [answer["member"] for answer in tracker.explain()["evidence"]] == [0, 1, None]
        assert result.box.iou(box) > 0.7


def test_the_page_gives_every_setting_its_default():
    section = PAGE.partition("| Setting |")[2].partition("\n\n")[0]
    stated = tomllib.loads("\n".join(map(" = ".join, re.findall(r"^\| `(\w+)` \| `(.+?)` \|", section, re.M))))
    assert stated == VoteSettings().model_dump(mode="json")
