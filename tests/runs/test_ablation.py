import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import plain_parts
from cocolot.data.discovery import load_targets
from cocolot.errors import CocolotError
from cocolot.fusion.preset import FOLDER, Preset, load_preset
from cocolot.report.sources import score_results
from cocolot.runs.ablation.plan import Ablation
from cocolot.runs.ablation.replay import ReplayJob
from cocolot.runs.ablation.tables import ALONE, TABLES
from cocolot.runs.tracking import TrackingJob
from warm_scene import save_sequence, walk

BASE = Preset(
    members=["plain_parts.Loose", "hotspot"],
    verifier="plain_parts.Brightness",
    policy={"name": "vote"},
    parts={"plain_parts.Loose": {"factor": 1.1}},
)
OPTIONS = ["--tracker", "HotSpot", "--members", *BASE.members, "--verifier", BASE.verifier]


@pytest.fixture
def data(tmp_path):
    save_sequence(tmp_path / "data/leaves", [None if 8 <= t < 12 else box for t, box in enumerate(walk(22))])
    save_sequence(tmp_path / "data/grows", walk(8, growth=1.03))
    return tmp_path / "data"


def plan_ablation(data, out="out", base=BASE, tables=tuple(TABLES)):
    return Ablation(base, load_targets(data).sequences, data.parent / out, tables)


def run_pending(ablation, limit=None):
    """Run the first `limit` pending jobs in this process, and return them."""
    jobs = ablation.list_pending()[:limit]
    for job in jobs:
        job.run()
    return jobs


def run_separately(job, directory):
    separate = TrackingJob(job.preset, job.sequence, directory)
    separate.run()
    return separate


def run_command(data, *options):
    return subprocess.run(
        [sys.executable, "-m", "cocolot", "ablate", "--data", data, "--out", data.parent / "out", *options],
        env=os.environ | {"PYTHONPATH": str(Path(plain_parts.__file__).parent)},
        capture_output=True,
        text=True,
    )


def test_every_ablation_preset_is_a_documented_row(request):
    rows = {row.name for table in TABLES.values() for row in table.rows}
    assert rows == {*ALONE, *(path.stem for path in (FOLDER / "ablation").glob("*.toml"))}
    page = (request.config.rootpath / "docs/evaluating.md").read_text("utf-8")
    assert all(f"`{row}`" in page for row in rows)


def test_nothing_runs_twice(data):
    plain_parts.calls.clear()
    jobs = run_pending(plan_ablation(data))
    assert len(jobs) == 2 * 17
    # Each member runs once alone and once for each of the ten rows that steer it. Eleven rows ask the verifier.
    assert plain_parts.calls == {"propose": 11 * 28, "score": 11 * 28}
    assert not run_pending(plan_ablation(data))


@pytest.mark.parametrize("deep", [False, True])
def test_shared_runs_equal_separate_ones(data, deep):
    for path in data.rglob("*.png") if deep else []:
        cv2.imwrite(str(path), cv2.imread(str(path), cv2.IMREAD_UNCHANGED).astype(np.uint16) * 9 + 5000)
    shared = [job for job in run_pending(plan_ablation(data, tables=["I", "II"])) if isinstance(job, ReplayJob)]
    assert len(shared) == 2 * 5
    for job in shared:
        separate = run_separately(job, data.parent / "separate" / job.directory.name)
        assert separate.get_path().read_text() == job.get_path().read_text()
    assert len({job.get_path().read_text() for job in shared}) == len(shared)


def test_the_default_members_propose_together_what_they_do_alone(tmp_path):
    save_sequence(tmp_path / "data/walk", walk(6))
    pending = plan_ablation(tmp_path / "data", base=load_preset("CoCoLoT")).list_pending()
    for shared in [job for job in pending if job.directory.name in (*ALONE, "fused-uncorrected")]:
        shared.run()
    separate = run_separately(shared, tmp_path / "separate")
    assert isinstance(shared, ReplayJob)
    assert separate.get_path().read_text() == shared.get_path().read_text()
    assert shared.read_result().overlap.min() > 0.6


def test_resumes_and_marks_partial_tables(data):
    assert len(run_pending(plan_ablation(data), 5)) == 5
    text = plan_ablation(data).format_tables()
    assert text.count("(partial") == 3
    assert re.search(r"^Higher verifier score +(0\.\d{3} +){3}0.706 +0.697 +0.715 +1 of 2$", text, re.M)
    assert re.search(r"^T = 20 +- +- +- +0.719 +0 of 2$", text, re.M)
    assert len(run_pending(plan_ablation(data, tables=["iv"]))) == 10
    assert plan_ablation(data).format_tables().count("(partial") == 2
    assert len(run_pending(plan_ablation(data))) == 34 - 15
    at_once = plan_ablation(data, "other")
    run_pending(at_once)
    assert plan_ablation(data).format_tables() == at_once.format_tables()
    assert "partial" not in at_once.format_tables()


def test_moved_results_and_data_are_still_used(data, tmp_path):
    run_pending(plan_ablation(data, tables=["IV"]))
    shutil.move(data, tmp_path / "moved/data")
    shutil.move(tmp_path / "out", tmp_path / "moved/out")
    assert not plan_ablation(tmp_path / "moved/data", tables=["IV"]).list_pending()


def test_other_part_settings_are_refused_before_anything_runs(data):
    run_pending(plan_ablation(data), 1)
    with pytest.raises(CocolotError, match=r"other inputs \(preset.parts.plain_parts.Loose\)"):
        plan_ablation(data, base=BASE.model_copy(update={"parts": {}})).run(0)
    assert len(list((data.parent / "out").rglob("*.csv"))) == 1


def test_a_damaged_log_is_named(data):
    first, *_ = run_pending(plan_ablation(data), 4)
    first.get_path(".jsonl").write_text(first.get_path(".jsonl").read_text()[:500])
    with pytest.raises(CocolotError, match=r"leaves\.jsonl is damaged"):
        run_pending(plan_ablation(data))
    first.get_path(".jsonl").unlink()
    assert len(run_pending(plan_ablation(data))) == 31


def test_the_command_prints_the_scores_of_its_results(data):
    assert run_command(data, *OPTIONS, "--no-run").stdout.count("0 of 2") == 21
    assert not (data.parent / "out").exists()
    done = run_command(data, *OPTIONS, "--jobs", "2", "--markdown")
    assert done.returncode == 0, done.stderr
    assert "[34/34]" in done.stderr
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines()]
    for name, title, paper in [row for table in TABLES.values() for row in table.rows]:
        scores = score_results(data, data.parent / "out" / name.replace("window-5", "full"))
        figures = scores["f_score"], scores["precision"], scores["recall"], *paper
        assert [title, *(f"{figure:.3f}" for figure in figures)] in cells


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (OPTIONS[:2], "takes two members"),
        (OPTIONS[:5], "needs a verifier"),
        ([*OPTIONS, "--verifier", "dinno"], "no verifier named 'dinno'"),
        ([*OPTIONS, "--table", "III"], "no table 'III'"),
        ([*OPTIONS, "--out", __file__], "is a file"),
    ],
)
def test_the_command_refuses_at_once(data, options, message):
    done = run_command(data, *options)
    assert done.returncode == 1
    assert message in done.stderr and "Traceback" not in done.stderr
    assert not (data.parent / "out").exists()


def test_a_sequence_must_start_with_its_target(data):
    save_sequence(data / "late", [None, *walk(3)])
    with pytest.raises(CocolotError, match="late has no target on its first frame"):
        plan_ablation(data)
