"""Stock stacks through the real `vot` command."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from vot.region import Mask, calculate_overlap
from vot.region.io import read_trajectory

from cocolot.toolkit.offline import run_vot
from trax_rig import Painter, lane, make_workspace

AWKWARD = "my 100% [é] 追跡"


def vot(*args, **options):
    done = run_vot(*args, **options)
    assert done.returncode == 0 and "rror" not in done.stderr, done.stderr
    return done


def analyse(folder):
    vot("analysis", "--workspace", folder, "--name", "scores")
    return json.loads((folder / "analysis" / "scores.json").read_text())["results"]


def pack(folder, tracker="HotSpot"):
    vot("pack", tracker, cwd=folder)
    (archive,) = folder.glob("*.zip")
    with zipfile.ZipFile(archive) as members:
        return set(members.namelist())


def test_the_stock_long_term_stack_runs_in_an_awkward_path(tmp_path):
    folder = make_workspace(
        tmp_path / AWKWARD, "vot2021/longterm", Painter(lane(20, away=range(8, 11))), name="dísc %d"
    )
    vot("evaluate", "HotSpot", cwd=folder)
    precision, recall, f_score = analyse(folder)["longterm"]["results"][0][0]
    assert min(precision, recall, f_score) > 0.7 and recall < 1
    assert pack(folder) >= {
        f"{experiment}/dísc %d/dísc %d_001{ending}"
        for experiment in ("longterm", "redetection")
        for ending in (".bin", "_confidence.value", "_time.value")
    }
    assert len(read_trajectory(str(folder / "results/HotSpot/redetection/dísc %d/dísc %d_001.bin"))) == 200


def test_vot_report_runs_and_no_output_contains_a_variables_value(tmp_path):
    workspace = make_workspace(tmp_path, "vot2015/tir", Painter(lane(14)))
    with (workspace / "trackers.ini").open("a") as registry:
        registry.write("env_API_TOKEN = hunter2\narg_password = hunter2\n")
    vot("evaluate", "HotSpot", cwd=workspace)
    vot("report", "--name", "summary", cwd=workspace)
    assert "HotSpot" in (workspace / "reports/summary/report.html").read_text()
    analyse(workspace)
    assert "hunter2" not in (workspace / "analysis/scores.json").read_text()
    pack(workspace)
    with zipfile.ZipFile(*workspace.glob("*.zip")) as archive:
        manifest = archive.read("manifest.yml").decode()
    assert "cocolot.toolkit.server" in manifest and "hunter2" not in manifest


def test_the_stock_thermal_stack_runs_on_polygons_and_stops_after_three_equal_runs(tmp_path):
    folder = make_workspace(tmp_path / "a b", "vot2015/tir", Painter(lane(16)), labels="polygon", channels=["ir"])
    vot("evaluate", "HotSpot", "--workspace", folder)
    accuracy, failures, *_ = analyse(folder)["baseline"]["results"][0][0]
    assert accuracy > 0.7 and failures == 0
    assert {name for name in pack(folder) if name.endswith(".bin")} == {f"baseline/disc/disc_00{n}.bin" for n in "123"}


def test_a_stock_mask_stack_runs_from_each_anchor_and_in_real_time(tmp_path):
    folder = make_workspace(tmp_path, "vot2021/shortterm", Painter(lane(14)), labels="mask", anchors={0: 1, 12: -1})
    vot("evaluate", "HotSpot", cwd=folder)
    accuracy, robustness, *_ = analyse(folder)["baseline"]["results"][2][0]
    assert accuracy > 0.6 and robustness == 1
    assert pack(folder) >= {f"{name}/disc/disc_{n:08d}.bin" for name in ("baseline", "realtime") for n in (0, 12)}


@pytest.mark.parametrize(("tracker", "stack"), [("HotSpot", "vots2025/realtime"), ("CoCoLoT", "vots2023")])
def test_a_stock_vots_stack_evaluates_and_packs_two_objects(tmp_path, tracker, stack):
    discs = Painter(lane(6), lane(6, y=64))
    folder = make_workspace(tmp_path, stack, discs, [tracker], labels="mask")
    vot("evaluate", tracker, cwd=folder)
    assert pack(folder, tracker) >= {"baseline/disc/disc_0_001.bin", "baseline/disc/disc_1_001.bin"}
    for number in (0, 1):
        regions = read_trajectory(str(folder / f"results/{tracker}/baseline/disc/disc_{number}_001.bin"))[1:]
        assert all(isinstance(region, Mask) == (tracker == "CoCoLoT") for region in regions)
        overlaps = [calculate_overlap(region, Mask(discs.mask(i, number))) for i, region in enumerate(regions, 1)]
        assert np.mean(overlaps) > 0.6


def test_the_off_switch_leaves_the_toolkit_as_it_is(tmp_path):
    code = (
        "from vot.experiment import experiment_registry as known; import vot.tracker.trax as client, sys;"
        "known.get_class('referral'); print(known.get_class('supervised').__module__, client.convert_frame.__module__,"
        "'torch' in sys.modules)"
    )
    for switch, expected in [
        ("off", "vot.experiment.multirun vot.tracker.trax False"),
        ("", "cocolot.toolkit.patches.experiments cocolot.toolkit.patches.paths False"),
    ]:
        environment = {**os.environ, "COCOLOT_PLUGIN": switch}
        assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == expected


def test_our_message_reaches_the_user_of_vot(tmp_path):
    folder = make_workspace(tmp_path, "vot2015/tir", Painter(lane(3)), ["mine.toml"])
    (folder / "mine.toml").write_text('extends = "HotSpot"\n[policy]\nthreshhold = 0.4\n')
    for command in ("evaluate", "test"):
        done = run_vot(command, "mine", cwd=folder, env={"TMPDIR": str(tmp_path)})
        assert "has no setting 'threshhold'. Its settings are: threshold" in done.stderr
        assert "Traceback" not in done.stdout + done.stderr


def test_vot_runs_the_tracker_where_the_interpreters_path_has_a_space(tmp_path):
    environment = tmp_path / "my env"
    environment.symlink_to(sys.prefix)
    python = environment / Path(sys.executable).relative_to(sys.prefix)
    folder = make_workspace(tmp_path / "work", {"type": "unsupervised"}, Painter(lane(4)))
    sequence = Painter(lane(4)).write(tmp_path / AWKWARD, pattern="画%d.png")
    for arguments in (["test", "HotSpot"], ["test", "HotSpot", "--sequence", sequence], ["evaluate", "HotSpot"]):
        command = [python, "-m", "cocolot.toolkit.offline", *arguments]
        variables = {"PATH": os.defpath, "TMPDIR": str(tmp_path), "MPLCONFIGDIR": matplotlib.get_cachedir()}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        assert "concluded successfuly" in done.stderr, done.stderr
    assert (folder / "results/HotSpot/only/disc/disc_001.bin").is_file()
