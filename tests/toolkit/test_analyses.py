import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from vot.analysis import analysis_registry
from vot.region.io import parse_region

from cocolot.errors import CocolotError
from cocolot.measures import reset, scores
from cocolot.toolkit.offline import run_vot
from cocolot.toolkit.regions import convert_regions
from cocolot.toolkit.workspace.directory import create_workspace, open_workspace
from cocolot.toolkit.workspace.results import list_queries, list_scorable_queries, load_filter_seconds
from scored_runs import (
    build_labels,
    build_long_term_results,
    build_reset_results,
    build_run,
    write_run,
    write_workspace,
)


def reject_constant(constant):
    raise AssertionError(f"The JSON holds a bare {constant}")


def run_analysis(workspace, experiment, env=None):
    """Each analysis's result for each tracker."""
    process = run_vot("analysis", "--workspace", workspace, "--format", "json", "--name", "out", env=env)
    assert process.returncode == 0, process.stderr
    document = json.loads((workspace / "analysis/out.json").read_text(), parse_constant=reject_constant)
    results = document["results"][experiment]["results"]
    return {name: [rows[index] for rows in results] for index, name in enumerate(document["trackers"])}, process.stderr


def merge_scores(results):
    return {name: value for result in results for name, value in result[-1].items()}


def compute_analysis(directory, experiment, kind, **settings):
    """One analysis of the first tracker, in this process."""
    workspace = open_workspace(directory)
    analysis, experiment_object = analysis_registry.get(kind, **settings), workspace.stack[experiment]

    def compute_grid(part):
        sequences, tracker = experiment_object.transform(list(workspace.dataset)), next(iter(workspace.registry))
        grids = [compute_grid(dependency) for dependency in part.dependencies()]
        return part.compute(experiment_object, [tracker], sequences, grids)

    return compute_grid(analysis)[0, 0]


def run_stock_analysis(directory, experiment, kind, **settings):
    workspace = open_workspace(directory)
    analysis = analysis_registry.get(kind, **settings)
    return analysis.run(workspace.stack[experiment], list(workspace.registry), list(workspace.dataset))[0, 0]


def test_the_longterm_stack_gives_its_measures_and_fails_on_a_missing_sequence(tmp_path):
    write_workspace(tmp_path, "longterm", "longterm", {"One": build_long_term_results()}, images=True)
    actual, log = run_analysis(tmp_path, "longterm")
    assert actual["One"][0][:3] == approx([0.875, 0.5, 7 / 11])
    assert merge_scores(actual["One"])["presence_specificity"] == 1
    assert merge_scores(actual["One"])["efo"] is None
    assert "F-score 0.636" in log

    (tmp_path / "results/One/longterm/second/second_001.bin").unlink()
    process = run_vot("analysis", "--workspace", tmp_path, "--name", "partial")
    assert process.returncode == 1
    assert "no result for second" in process.stderr
    assert "Traceback" not in process.stderr
    assert not list(tmp_path.glob("analysis/partial*"))


def test_the_thermal_stack_gives_accuracy_failures_eao_ranks_and_speed(tmp_path):
    write_workspace(tmp_path, "thermal", "baseline", build_reset_results())
    actual, log = run_analysis(tmp_path, "baseline")
    shaky, steady = merge_scores(actual["Shaky"]), merge_scores(actual["Steady"])
    assert (shaky["accuracy"], shaky["failures"], shaky["efo"]) == approx((0.5, 3, 2.5))
    assert shaky["attributes"]["occlusion"]["failures"] == 1
    assert (steady["accuracy"], steady["failures"], steady["eao"]) == approx((0.75, 0, 0.75))
    assert (shaky["accuracy_rank"], shaky["robustness_rank"], steady["robustness_rank"]) == (2, 2, 1)
    assert f"EAO 0.750, EAO from length {steady['eao_low']}, EAO to length {steady['eao_high']}" in log

    process = run_vot("report", "--workspace", tmp_path, "--format", "html", "--name", "stock")
    assert process.returncode == 0, process.stderr
    assert "Failures" in (tmp_path / "reports/stock/report.html").read_text()


@pytest.mark.parametrize(("plugin", "changes"), [("", True), ("off", False)])
def test_changing_a_result_changes_the_next_stock_analysis(tmp_path, plugin, changes):
    stack = {"experiments": {"longterm": {"type": "unsupervised", "analyses": [{"type": "average_tpr"}]}}}
    write_workspace(tmp_path, stack, "longterm", {"One": build_long_term_results()})
    before, _ = run_analysis(tmp_path, "longterm", {"COCOLOT_PLUGIN": plugin})
    better = build_run(["S", 1, 1], [np.nan, 0.8, 0.8], build_labels([1, 1, 1], "second"))
    write_run(tmp_path / "results/One/longterm", better, suffix=".bin")
    after, _ = run_analysis(tmp_path, "longterm", {"COCOLOT_PLUGIN": plugin})
    assert (after["One"][0][2] > before["One"][0][2]) == changes


def test_redetection_is_scored_on_the_transformed_sequences(tmp_path):
    write_workspace(tmp_path, "longterm", "longterm", {"One": build_long_term_results()}, images=True)
    assert compute_analysis(tmp_path, "redetection", "cocolot_redetection")[:2] == (None, None)
    workspace = open_workspace(tmp_path)
    pairs = list_queries(workspace.stack["redetection"].transform(workspace.dataset))
    for (sequence, query), found_at in zip(pairs, (8, 200), strict=True):
        labels = query.labels
        np.testing.assert_array_equal(convert_regions("", sequence.groundtruth()).boxes, labels.boxes)
        run = build_run(["S", *[1] * 199], labels=labels)
        run.boxes[found_at:] = labels.boxes[found_at:]
        write_run(tmp_path / "results/One/redetection", run)
    assert compute_analysis(tmp_path, "redetection", "cocolot_redetection")[:2] == (0.5, 4)


def test_precision_and_recall_agree_with_the_stock_analysis(tmp_path):
    random = np.random.default_rng(0)
    case = []
    for name in "ab":
        visible = np.append(True, random.random(199) > 0.2)
        overlaps = random.choice([0, 0.25, 0.5, 1], 199)
        sure = (overlaps > 0) & visible[1:] | (random.random(199) > 0.8)
        case.append([build_run(["S", *overlaps], [np.nan, *sure], build_labels(visible, name))])
    stack = {"experiments": {"longterm": {"type": "unsupervised"}}}
    write_workspace(tmp_path, stack, "longterm", {"One": case})
    precision, recall, _ = run_stock_analysis(tmp_path, "longterm", "average_tpr")
    ours = compute_analysis(tmp_path, "longterm", "cocolot_tracking")
    assert ours[0] == approx(precision)
    # The toolkit counts each first frame as a miss, which costs it one visible frame in about 160.
    assert ours[1] == approx(recall * 161 / 160, abs=0.0005)


def test_one_sequences_accuracy_failures_and_curve_agree_with_the_stock_analyses(tmp_path):
    frames = ["S", *[0.5, 0.75] * 8, "F", *"----", "S", *[1, 0.25] * 12]
    case = [[build_run(frames)]]
    write_workspace(tmp_path, "thermal", "baseline", {"One": case})
    assert compute_analysis(tmp_path, "baseline", "cocolot_ar")[:2] == approx(
        compute_analysis(tmp_path, "baseline", "supervised_ar")[:2]
    )
    (stock,) = compute_analysis(tmp_path, "baseline", "supervised_eao_curve")
    assert reset.compute_expected_overlap(case)[1 : len(stock)] == approx(stock[1:], abs=1e-6)
    # The toolkit's interval lies one frame later.
    (eao,) = compute_analysis(tmp_path, "baseline", "supervised_eao_score", low=9, high=19)
    assert compute_analysis(tmp_path, "baseline", "cocolot_eao", low=10, high=20)[:3] == approx((eao, 10, 20), abs=1e-6)
    assert scores.compute_eao_scores(case, scores.Settings(interval=(10, 20)))["eao"] == approx(eao, abs=1e-6)
    with pytest.raises(CocolotError, match="both `low` and `high`"):
        compute_analysis(tmp_path, "baseline", "cocolot_eao", low=10)


def test_a_test_set_without_labels_is_not_scored(tmp_path):
    hidden = replace(build_run(["S", 1, 1]), labels=build_labels([1, 0, 0]))
    write_workspace(tmp_path, "thermal", "baseline", {"One": [[hidden]]})
    with pytest.raises(CocolotError, match="first frames only"):
        list_scorable_queries(list(open_workspace(tmp_path).dataset))


def test_the_unit_of_speed_is_measured_once_and_kept(tmp_path):
    seconds = load_filter_seconds(tmp_path)
    assert float((tmp_path / "cache/efo_21x21_seconds.txt").read_text()) == seconds > 0
    (tmp_path / "cache/efo_21x21_seconds.txt").write_text("0\n")
    with pytest.raises(CocolotError, match="Delete it"):
        load_filter_seconds(tmp_path)


def test_unlabelled_frames_and_sequences_are_left_out(tmp_path):
    labels = [build_labels([1, 1, 0], "partial").pad_unlabelled(6), build_labels([1], "hidden").pad_unlabelled(6)]
    perfect = [[build_run(["S", *[1] * 5], [np.nan, 1, 0, 1, 1, 1], item)] for item in labels]
    write_workspace(tmp_path, "longterm", "longterm", {"One": perfect})
    (tmp_path / "sequences/hidden/groundtruth.txt").write_text("20,20,20,20\n")
    assert compute_analysis(tmp_path, "longterm", "cocolot_tracking")[:3] == approx((1, 1, 1))
    assert compute_analysis(tmp_path, "longterm", "cocolot_presence")[:3] == approx((1, 1, 1))


def test_labels_follow_the_stacks_transformers_and_keep_their_polygons(tmp_path):
    experiment = {"type": "unsupervised", "transformers": [{"type": "downsample", "factor": 2}]}
    run = build_run(["S", 1, 1], labels=build_labels([1] * 5))
    write_workspace(tmp_path, {"experiments": {"half": experiment}}, "half", {"One": [[run]]})
    diamond = "30,20,40,30,30,40,20,30"
    (tmp_path / "sequences/seq/groundtruth.txt").write_text(f"{diamond}\n0,0,5,5\n{diamond}\n0,0,5,5\n0\n")
    assert compute_analysis(tmp_path, "half", "cocolot_tracking")[3] == approx(0.5)


def test_the_toolkits_regions_convert_to_the_same_boxes():
    regions = list(map(parse_region, ["1,2,3,4", "1,1,4,2,3,5,2,4", "m5,6,3,2,1,2,1,2", "nan,nan,nan,nan"]))
    labels = convert_regions("seq", regions)
    np.testing.assert_array_equal(labels.boxes, [[1, 2, 3, 4], [1, 1, 3, 4], [6, 6, 2, 2], [np.nan] * 4])
    assert labels.shapes[2].area == 4


def test_a_workspace_gives_the_vots_quality_of_the_original_files(tmp_path):
    # The tracker reports a box on the ten frames labelled 0,0,0,0, and each of those scores 0.
    run = build_run(["S", *[1] * 19])
    stack = {"experiments": {"baseline": {"type": "unsupervised"}}}
    original = write_workspace(tmp_path / "original", stack, "baseline", {"One": [[run]]}, images=True)
    (original / "sequences/seq/groundtruth.txt").write_text("20,20,20,20\n" * 10 + "0,0,0,0\n" * 10)
    (tmp_path / "stack.yaml").write_text(json.dumps(stack))
    create_workspace(tmp_path / "copy", str(tmp_path / "stack.yaml"), original / "sequences")
    write_run(tmp_path / "copy/results/One/baseline", run)
    (tmp_path / "copy/trackers.ini").write_text((original / "trackers.ini").read_text())
    settings = {"burnin": 0, "ignore_unknown": False, "weighted": False}
    qualities = [
        run_stock_analysis(directory, "baseline", "average_accuracy", **settings)[0]
        for directory in (original, tmp_path / "copy")
    ]
    assert qualities == approx([9 / 20, 9 / 20])
