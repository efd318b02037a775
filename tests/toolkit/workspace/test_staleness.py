"""`evaluate`, `report` and `submit` notice a change to a user's member, to the weights, or to frames of one size."""

import shutil

import pytest

from cocolot.errors import CocolotError
from cocolot.runs.provenance import Record
from cocolot.toolkit.registry import format_registry
from cocolot.toolkit.reporting import Selection, gather_evaluations
from cocolot.toolkit.submit import submit
from cocolot.toolkit.workspace.directory import create_workspace, open_workspace
from cocolot.toolkit.workspace.evaluate import evaluate
from cocolot.toolkit.workspace.planning import plan_evaluation
from cocolot.toolkit.workspace.provenance import describe_tracker
from user_data import one_pass_stack, rows, write_frames, write_lines

MEMBER = ["from cocolot.members.thermal.hotspot import HotSpot", "class Mine(HotSpot): pass"]


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    root = tmp_path_factory.mktemp("evaluated")
    write_frames(root / "data/walk/color", 4, "{:08d}.bmp")
    write_lines(root / "data/walk/groundtruth.txt", rows(4))
    workspace = root / "workspace"
    create_workspace(workspace, one_pass_stack(root), root / "data")
    write_lines(workspace / "my_member.py", MEMBER)
    write_lines(workspace / "mine.toml", ['members = ["my_member.Mine"]', 'policy.name = "alone"'])
    write_lines(workspace / "trackers.ini", [format_registry(["mine.toml"])])
    evaluate(workspace, ["mine"], worker_count=0)
    return workspace


@pytest.fixture
def workspace(evaluated, tmp_path):
    """A copy in which the links have become files."""
    return shutil.copytree(evaluated, tmp_path / "workspace")


def plan(directory):
    workspace = open_workspace(directory)
    return plan_evaluation(workspace, workspace.registry["mine"], list(workspace.stack), ["walk"], False, False)


def test_a_changed_frame_makes_the_result_stale(workspace):
    assert not plan(workspace).jobs and not gather_evaluations([workspace], Selection())[1]
    first, *_, last = sorted(workspace.glob("sequences/walk/color/*"))
    shutil.copyfile(first, last)
    assert [job.sequence for job in plan(workspace).jobs] == ["walk"]
    with pytest.raises(CocolotError, match=r"stale.*mine/baseline/walk"):
        gather_evaluations([workspace], Selection())
    with pytest.raises(CocolotError, match=r"baseline/walk: the frames"):
        submit(workspace, "mine")


def test_results_without_their_frames_are_still_reported(workspace):
    shutil.rmtree(workspace / "sequences/walk/color")
    (evaluation,), _ = gather_evaluations([workspace], Selection())
    assert list(evaluation.results) == ["mine"]


def test_a_changed_member_makes_the_results_stale(workspace):
    write_lines(workspace / "my_member.py", [*MEMBER, "Mine.changed = True"])
    for command in (plan, lambda path: gather_evaluations([path], Selection()), lambda path: submit(path, "mine")):
        with pytest.raises(CocolotError, match=r"\(code of my_member\.Mine\)"):
            command(workspace)
    (workspace / "results/mine").rename(workspace / "results/mine@old")
    assert "mine@old has changed" in gather_evaluations([workspace], Selection())[1][0]


def test_changed_weights_are_a_changed_tracker(workspace, tmp_path, monkeypatch):
    write_lines(workspace / "mine.toml", ['extends = "CoCoLoT-filter"'])
    tracker = open_workspace(workspace).registry["mine"]
    monkeypatch.setenv("COCOLOT_WEIGHTS", str(tmp_path))
    write_lines(tmp_path / "resnet18.a1_in1k/model.safetensors", ["old"])
    record = Record(describe_tracker(tracker), {})
    write_lines(tmp_path / "resnet18.a1_in1k/model.safetensors", ["new"])
    assert record.diff_tracker(describe_tracker(tracker)) == ["weights of resnet18"]
