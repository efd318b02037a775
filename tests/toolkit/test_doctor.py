"""`cocolot doctor`."""

import os
import re
import subprocess
import sys

import pytest

from cocolot.toolkit import doctor
from cocolot.toolkit.patches import plugin
from trax_rig import Painter, lane, make_workspace


@pytest.fixture
def workspace(tmp_path):
    return make_workspace(tmp_path / "a b", "vot2015/tir", Painter(lane(4)))


def run_checks(workspace, tracker="HotSpot"):
    return {
        check_result.subject: f"{check_result.state}: {check_result.text}"
        for check_result in doctor.run_checks(tracker, workspace)
    }


def command(directory, *options, **variables):
    arguments = [sys.executable, "-m", "cocolot", "doctor", *options]
    return subprocess.run(arguments, cwd=directory, env=os.environ | variables, capture_output=True, text=True)


def test_a_sound_installation_passes_every_check(workspace):
    done = command(workspace, "--tracker", "HotSpot")
    assert done.returncode == 0, done.stdout
    assert re.findall(r"^ok +(\w+)", done.stdout, re.M) == ["Device", "Weights", "Toolkit", "Workspace", "TraX"]


def test_missing_weights_are_reported_and_not_fetched(tmp_path):
    done = command(tmp_path, "--tracker", "CoCoLoT-filter", HF_HUB_CACHE=str(tmp_path), COCOLOT_WEIGHTS="")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert re.search(r"^failed +Weights .*cocolot weights --fetch", done.stdout, re.M)
    assert not any(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("variable", "value", "subject", "hint"),
    [("COCOLOT_DEVICE", "cuda:99", "Device", "Use one of auto"), ("COCOLOT_PLUGIN", "off", "Toolkit", "Unset COCOLOT")],
)
def test_a_wrong_variable_is_named(monkeypatch, variable, value, subject, hint):
    assert plugin.enabled()
    monkeypatch.setenv(variable, value)
    found = run_checks(None)
    assert found[subject].startswith("failed") and hint in found[subject]
    assert found["TraX"] == f"skipped: Mend this first: {subject}."


def test_another_version_of_the_toolkit_is_refused(monkeypatch):
    monkeypatch.setattr(doctor.metadata, "requires", lambda _: ["vot-toolkit==0.0.1", "numpy>=2"])
    assert (
        "needs vot-toolkit 0.0.1, but finds 0.9.0. Run `pip install vot-toolkit==0.0.1`" in run_checks(None)["Toolkit"]
    )


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("disc/color/00000003.png", "disc (2 frames for 4 labels)"),
        ("disc/color/00000001.png", "no frames found"),
        ("list.txt", "has no sequences yet"),
    ],
)
def test_an_incomplete_workspace_is_reported(workspace, lost, message):
    (workspace / "sequences" / lost).unlink()
    found = run_checks(workspace)["Workspace"]
    assert found.startswith("failed") and message in found


def test_the_round_trip_uses_the_workspaces_own_section(workspace):
    registry = workspace / "trackers.ini"
    registry.write_text(registry.read_text().replace("[HotSpot]", "[Mine]").replace("= HotSpot", "= gone.toml"))
    assert re.match(r"failed: .*no preset or file named 'gone.toml'", run_checks(workspace, "Mine")["TraX"])
    assert "has no tracker 'HotSpot'. Use one of Mine" in run_checks(workspace)["Workspace"]
