"""What earlier releases stored still opens.

Each archive in releases/ was made with that release. It holds two sequences, a `longterm` workspace with HotSpot's
results and their `cocolot score --json`, a study with its table, and the release's built-in and documented presets.
"""

import json
import tarfile
import zipfile
from pathlib import Path

import pytest

from cocolot.data.discovery import load_targets
from cocolot.errors import CocolotError
from cocolot.fusion.preset import load_preset
from cocolot.report.sources import score_results
from cocolot.report.study import format_study
from cocolot.runs.study import load_presets, plan_study
from cocolot.toolkit.reporting import Selection, gather_evaluations
from cocolot.toolkit.submit import submit
from cocolot.toolkit.workspace.directory import create_workspace
from cocolot.toolkit.workspace.evaluate import evaluate
from user_data import contents, rows, write_lines

ARCHIVES = sorted((Path(__file__).parent / "releases").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def root(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_a_workspace_is_refilled_reported_and_submitted(root):
    workspace = root / "workspace"
    write_lines(workspace / "sequences/walk/mine.tag", "111111")
    results = contents(workspace / "results")
    assert not create_workspace(workspace, None, root / "data").notes
    assert (workspace / "sequences/walk/mine.tag").is_file()
    evaluations, _ = gather_evaluations([workspace], Selection())
    assert [len(evaluation.results["HotSpot"]) for evaluation in evaluations] == [2, 2]
    with zipfile.ZipFile(submit(workspace, "HotSpot")) as archive:
        assert sum(name.endswith(".bin") for name in archive.namelist()) == 4
    with pytest.raises(CocolotError, match=r"other settings \(version"):
        evaluate(workspace, ["HotSpot"])
    assert contents(workspace / "results") == results


def test_results_keep_their_scores(root):
    expected = json.loads((root / "score.json").read_text())
    for data in ("data", "workspace"):
        scores = score_results(root / data, root / "workspace/results/HotSpot")
        for name in ("f_score", "precision", "recall", "average_overlap"):
            assert scores[name] == pytest.approx(expected[name])


def test_a_study_prints_its_stored_table_and_still_detects_other_data(root):
    def plan():
        sequences = load_targets(root / "data").sequences
        return plan_study(load_presets(["HotSpot"]), sequences, root / "study", cases=["plain", "cut"], start_count=2)

    def parse_rows(table):
        return [[cell.strip() for cell in line.split("|")[1:7]] for line in table.splitlines()[2:]]

    assert parse_rows(format_study(plan())) == parse_rows((root / "study.md").read_text())
    with pytest.raises(CocolotError, match=r"other inputs .*version"):
        plan().run(0)
    write_lines(root / "data/walk/groundtruth.txt", rows(6, offset=1))
    with pytest.raises(CocolotError, match=r"other inputs \(first_box\)"):
        format_study(plan())


def test_presets_load(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "presets")
    assert len([load_preset(path) for path in (root / "presets").rglob("*.toml")]) >= 26


def test_edited_labels_survive_a_refill_in_place_or_without_a_manifest_in_a_backup(root):
    labels = root / "workspace/sequences/walk/groundtruth.txt"
    has_manifest = labels.with_name(".cocolot-manifest.json").exists()
    write_lines(labels, rows(6, offset=3))
    create_workspace(root / "workspace", None, root / "data")
    (survivor,) = [labels] if has_manifest else root.glob("workspace/replaced/*/sequences/*/*")
    assert survivor.read_text().split() == rows(6, offset=3)
