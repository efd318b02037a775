"""`cocolot demo` and its footage."""

import json
import re
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from cocolot import CocolotError
from cocolot.data import scenes
from cocolot.toolkit import demo
from media_clips import run_command


@pytest.mark.parametrize("scene", scenes.COLOUR + scenes.THERMAL, ids=lambda scene: scene.name)
def test_a_colour_target_leaves_and_returns_and_a_thermal_one_stays(scene):
    presence = [seen for seen, _ in groupby(not np.isnan(box[0]) for _, box in scene.frames())]
    assert presence == ([True] if scene.thermal else [True, False, True])


def test_the_demo_prints_the_scores_that_the_toolkit_stored(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    # Each sequence costs a tracker process for each experiment and repetition.
    monkeypatch.setattr(demo, "STACKS", {stack: stack_scenes[:1] for stack, stack_scenes in demo.STACKS.items()})
    assert run_command("demo", "--tracker", "hotspot", "--out", "my démo") == 0
    directory, output = tmp_path / "my démo", capfd.readouterr().out
    stored = json.loads((directory / "longterm/analysis/HotSpot.json").read_text())["results"]["longterm"]["results"]
    assert re.search(rf"F-score +{stored[0][0][-1]['f_score']:.3f}\n", output)
    assert re.search(r"EAO +0\.\d+\n", output)
    for results in ("longterm/results/HotSpot", "thermal/results/HotSpot"):
        assert str(directory / results) in output and any((directory / results).rglob("*.bin"))


def test_a_rerun_tracks_afresh_and_keeps_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setitem(demo.STACKS, "thermal", [replace(scenes.THERMAL[1], length=4)])
    directory, preset = tmp_path / "demo", tmp_path / "mine.toml"
    demo.claim_directory(directory)
    preset.write_text('extends = "HotSpot"\n')
    assert demo.run_stack(directory, "thermal", str(preset))["failures"] == 0

    mine = [directory / "notes.txt", directory / "thermal/results/Other/run.txt"]
    mine.append(directory / "thermal/results/mine/baseline/car/notes.txt")
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    preset.write_text("broken")
    demo.claim_directory(directory)
    with pytest.raises(CocolotError, match=r"did not finish: The analysis failed.* no result"):
        demo.run_stack(directory, "thermal", str(preset))
    assert [file.read_text() for file in mine] == ["mine"] * 3


@pytest.mark.parametrize(("options", "message"), [([], "is not a demo's directory"), (["--tracker", "x"], "no preset")])
def test_a_refused_demo_writes_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo" / "thesis.tex").write_text("mine")
    assert message in run_command("demo", *options)
    assert [path.name for path in tmp_path.rglob("*")] == ["demo", "thesis.tex"]
