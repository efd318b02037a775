"""The README's commands and example, run as written."""

import csv
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cocolot.toolkit.offline import run_vot
from drawn import drifting
from media_clips import save_video

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


@pytest.fixture
def folder(tmp_path):
    frames, boxes = drifting(8)
    save_video(tmp_path / "video.mp4", frames)
    (sequence := tmp_path / "my-sequences" / "drift").mkdir(parents=True)
    (sequence / "video.mp4").write_bytes((tmp_path / "video.mp4").read_bytes())
    np.savetxt(sequence / "groundtruth.txt", boxes, "%d", ",")
    return tmp_path


def test_the_commands(folder):
    lines = [line for block in blocks("sh") for line in block.splitlines() if line.startswith(".venv/bin/")]
    assert len(lines) == 5
    for program, *arguments in map(shlex.split, lines):
        if program.endswith("vot"):
            done = run_vot(*arguments, cwd=folder)
        else:
            done = subprocess.run([sys.executable, "-m", "cocolot", *arguments], cwd=folder, capture_output=True)
        assert done.returncode == 0, done
        if arguments[0] == "workspace":  # The 200 redetection frames are copies of two images.
            stack_path = folder / "my-workspace" / "longterm.yaml"
            stack_text, replacement_count = re.subn("length: 200", "length: 10", stack_path.read_text())
            assert replacement_count == 1
            stack_path.write_text(stack_text)
    *_, last = csv.DictReader((folder / "track.csv").read_text().splitlines())
    assert [float(last[key]) for key in "xywh"] == pytest.approx([121, 87, 40, 30], abs=4)
    assert any((folder / "my-workspace" / "analysis").iterdir())
    assert "CoCoLoT" in (folder / "my-workspace" / "reports" / "report.html").read_text()


def test_the_example(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    (example,) = blocks("python")
    exec(example, {})
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["True"] * 7


def test_every_link_between_pages_leads_to_a_file():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
