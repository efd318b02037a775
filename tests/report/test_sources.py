import runpy
import tarfile

import numpy as np
import pytest
from pytest import approx

from cocolot.data.labels import read_labels
from cocolot.errors import CocolotError
from cocolot.measures.runs import Labels
from cocolot.measures.scores import Settings
from cocolot.report.sources import score_results
from scored_runs import (
    build_labels,
    build_long_term_results,
    build_reset_results,
    build_run,
    write_csv,
    write_labels,
    write_run,
)


def write_case(directory, case, groups=("", ""), suffix=".txt"):
    for (run,), group in zip(case, groups, strict=True):
        write_labels(directory / "data" / group / run.labels.name, run.labels)
        write_run(directory / "tracker/longterm", run, suffix=suffix)
    return directory / "data", directory / "tracker"


@pytest.mark.parametrize("suffix", [".txt", ".bin"])
def test_the_toolkits_directories_and_csv_files_score_alike(tmp_path, suffix):
    data, results = write_case(tmp_path, build_long_term_results(), suffix=suffix)
    for (run,) in build_long_term_results():
        write_csv(tmp_path / "csv" / f"{run.labels.name}.csv", run)
    actual = score_results(data, results)
    assert actual["f_score"] == approx(7 / 11)
    assert "eao" not in actual
    assert actual == score_results(data, results / "longterm") == score_results(data, tmp_path / "csv")
    alone = score_results(data / "second/groundtruth.txt", tmp_path / "csv/second.csv")
    assert alone["sequences"] == {"second": actual["sequences"]["second"]}


def test_groups_are_scored_together_and_apart(tmp_path):
    actual = score_results(*write_case(tmp_path, build_long_term_results(), ("colour", "thermal")))
    assert actual["f_score"] == approx(7 / 11)
    assert {name: group["f_score"] for name, group in actual["groups"].items()} == approx(
        {"colour": 0.6, "thermal": 2 / 3}
    )


def test_runs_with_restarts_get_their_own_measures(tmp_path):
    actual = score_results(*write_case(tmp_path, build_reset_results()["Shaky"]), Settings(interval=(40, 40)))
    assert (actual["accuracy"], actual["failures"], actual["eao"], actual["fps"]) == approx((0.5, 3, 1 / 6, 10))
    assert actual["attributes"]["occlusion"]["failures"] == 1
    assert "f_score" not in actual


def test_a_missing_sequence_or_confidence_file_is_an_error(tmp_path):
    data, results = write_case(tmp_path, build_long_term_results())
    (results / "longterm/second/second_001_confidence.value").unlink()
    with pytest.raises(CocolotError, match="none for second"):
        score_results(data, results)
    (results / "longterm/second/second_001.txt").unlink()
    with pytest.raises(CocolotError, match=r"no result for second .1 of 2"):
        score_results(data, results)


def test_a_list_chooses_sequences_and_may_not_name_a_missing_one(tmp_path):
    data, results = write_case(tmp_path, build_long_term_results())
    (data / "list.txt").write_text("second\r\n\r\n")
    assert list(score_results(data, results)["sequences"]) == ["second"]
    (data / "list.txt").write_text("second\nthird\n")
    with pytest.raises(CocolotError, match="have no labels: third"):
        score_results(data, results)


def test_two_results_for_one_sequence_are_rejected(tmp_path):
    data, results = write_case(tmp_path, build_long_term_results())
    write_csv(results / "longterm/first.csv", build_long_term_results()[0][0])
    with pytest.raises(CocolotError, match="both results for first"):
        score_results(data, results)


def test_lasots_absence_flags_count(tmp_path):
    data, results = write_case(tmp_path, build_long_term_results())
    (data / "first/groundtruth.txt").write_text("20,20,20,20\n" * 5)
    (data / "first/out_of_view.txt").write_text("0,0,0,0,1")
    assert score_results(data, results)["recall"] == approx(0.5)


def test_each_of_several_targets_is_scored(tmp_path):
    (tmp_path / "data/pair").mkdir(parents=True)
    for target in "12":
        (tmp_path / f"data/pair/groundtruth_{target}.txt").write_text("20,20,20,20\n" * 2)
    rows = [f"{frame},{target},20,20,{20 // target},20,1,1\n" for frame in (0, 1) for target in (1, 2)]
    (tmp_path / "pair.csv").write_text("frame,target,x,y,w,h,confidence,visible\n" + "".join(rows))
    actual = score_results(tmp_path / "data", tmp_path)["sequences"]
    assert {name: row["f_score"] for name, row in actual.items()} == approx({"pair_1": 1, "pair_2": 0.5})


def test_a_test_set_without_labels_is_rejected(tmp_path):
    write_labels(tmp_path / "data/hidden", build_labels([1]))
    with pytest.raises(CocolotError, match="first frames only"):
        score_results(tmp_path / "data", tmp_path)


@pytest.mark.parametrize(
    ("name", "label_count", "row_count", "offset"), [("Tiger1", 354, 349, 5), ("monkey-17", 2260, 2270, 0)]
)
def test_published_results_of_another_length_are_aligned(tmp_path, name, label_count, row_count, offset):
    boxes = np.array([(30 * index, 0, 20, 20) for index in range(2300)], float)
    write_labels(tmp_path / "data" / name, Labels(name, boxes[:label_count]))
    np.savetxt(tmp_path / f"{name}.txt", boxes[offset : offset + row_count], "%g", "\t")
    actual = score_results(tmp_path / "data", tmp_path / f"{name}.txt")
    assert (actual["f_score"], actual["lasot_success"], actual["eao"]) == approx((1, 20 / 21, 1))
    np.savetxt(tmp_path / f"{name}.txt", boxes[:300], "%g", "\t")
    with pytest.raises(CocolotError, match="300 rows"):
        score_results(tmp_path / "data", tmp_path / f"{name}.txt")


def test_otb_results_name_a_target_with_a_hyphen_or_a_dot(tmp_path):
    (tmp_path / "data/Jogging").mkdir(parents=True)
    for target_id, stem in ((1, "Jogging-1"), (2, "Jogging.2")):
        (tmp_path / f"data/Jogging/groundtruth_rect.{target_id}.txt").write_text("0,0,20,20\n" * 2)
        (tmp_path / f"{stem}.txt").write_text(f"0,0,{20 // target_id},20\n" * 2)
    actual = score_results(tmp_path / "data", tmp_path)["sequences"]
    assert {name: row["f_score"] for name, row in actual.items()} == approx({"Jogging_1": 1, "Jogging_2": 0.5})


def test_results_that_mix_polygons_and_boxes_are_scored_as_they_are(tmp_path):
    write_labels(tmp_path / "data/seq", build_labels([1, 1, 1, 1]))
    diamond = "30,20,40,30,30,40,20,30"
    (tmp_path / "seq.txt").write_text(f"{diamond}\n20,20,20,20\n{diamond}\n20,20,5,20\n")
    assert score_results(tmp_path / "data", tmp_path / "seq.txt")["average_overlap"] == approx((1 + 0.5 + 0.25) / 3)


# A 10x20 target on a canvas of 240x180 lies in a patch of 40x40, or of 20x40 for results of release 0.2.1.
@pytest.mark.parametrize(("row_count", "moved_x"), [(200, 215), (30, 215), (200, 225)])
def test_redetection_results_are_scored_against_the_moved_target(tmp_path, row_count, moved_x):
    write_labels(tmp_path / "data/seq", Labels("seq", np.tile([20.0, 20, 10, 20], (30, 1))))
    run = build_run(["S", *[0.5] * (row_count - 1)])
    run.boxes[7:] = moved_x, 150, 10, 20
    write_run(tmp_path / "redetection", run)
    actual = score_results(tmp_path / "data", tmp_path / "redetection")
    assert (actual["redetection_success"], actual["redetection_delay"], actual["frames"]) == (1, 3, row_count)


def test_the_original_trackers_results_give_the_papers_figures(tmp_path, reference):
    with tarfile.open(reference / "peers/ltb50-results.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    actual = score_results(tmp_path / "ltb50/sequences", tmp_path / "ltb50/results/CoCoLoT-2021")
    assert [actual[name] for name in ("f_score", "precision", "recall")] == approx([0.736, 0.743, 0.729], abs=0.0005)
    presence = [actual[f"presence_{name}"] for name in ("accuracy", "sensitivity", "specificity")]
    assert presence == approx([0.925, 0.937, 0.782], abs=0.01)


def test_a_peer_scores_as_the_independent_scorer_finds(reference):
    data, results = reference / "data", reference / "peers/results/vit"
    expected = runpy.run_path(reference / "tools/score.py")["score"](data, results)
    scores = score_results(data, results)
    # The independent scorer reduces polygons to bounding boxes, and only the long-term group has none.
    actual = scores["groups"]["longterm"]
    assert (actual["average_overlap"], actual["f_score"]) == approx(expected["LONGTERM"], abs=0.002)
    box_sequences = [path.parent.name for path in data.glob("*/*/groundtruth.txt") if read_labels(path).shapes is None]
    assert len(box_sequences) > 50
    for name in box_sequences:
        assert scores["sequences"][name]["average_overlap"] == approx(expected[name][0])
