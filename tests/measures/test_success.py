from dataclasses import replace

import numpy as np
from pytest import approx

from cocolot.measures import scores
from cocolot.measures.runs import Labels
from scored_runs import build_labels, build_run


def test_success_and_precision_by_both_benchmarks_rules():
    # Frames: the first; half the box, 5 pixels off; rightly absent; wrongly present; right, but reported absent.
    run = build_run(["S", 0.5, 0, 0, 1], [np.nan, 1, 0, 1, 0], build_labels([1, 1, 0, 0, 1]))
    actual = scores.compute_success_scores([[run]])
    for benchmark in ("lasot", "tlp"):
        assert actual[f"{benchmark}_success"] == approx((20 + 10 + 20) / 21 / 5)
        assert actual[f"{benchmark}_precision"] == approx(3 / 5)
        assert actual[f"{benchmark}_precision_area"] == approx((51 + 46 + 51) / 51 / 5)
    correct = scores.compute_success_scores([[replace(run, stated_confidence=np.array([1, 1, 0, 0, 1.0]))]])
    assert (correct["lasot_precision"], correct["tlp_precision"]) == approx((3 / 5, 1))


def test_lasot_repeats_the_last_box_through_a_gap():
    # The first gap repeats the initial label, and the second a box with overlap 0.5, which exceeds 10 thresholds.
    actual = scores.compute_success_scores([[build_run(["S", "-", 0.5, "-", "-", 0])]])
    assert actual["lasot_success"] == approx((20 + 20 + 10 + 10 + 10 + 0) / 21 / 6)
    assert actual["tlp_success"] == approx((20 + 10) / 21 / 6)


def test_normalised_precision_measures_each_axis_in_label_sizes():
    labels = Labels("seq", np.tile([0.0, 0, 200, 10], (3, 1)))
    run = build_run(["S", 1, 1], labels=labels)
    # 31 pixels are 0.155 widths, and 3.55 pixels are 0.355 heights.
    run.boxes[1:] = [[31, 0, 200, 10], [0, 3.55, 200, 10]]
    actual = scores.compute_success_scores([[run]])
    assert actual["lasot_normalised_precision"] == approx(2 / 3)
    assert actual["lasot_normalised_precision_area"] == approx((51 + 35 + 15) / 51 / 3)


def test_got10k_pools_the_frames_of_all_sequences():
    short = build_run(["S", 0.25, 1], labels=build_labels([1, 1, 0]))
    long = build_run(["S", 1, 0.75, 0.5], [np.nan, 0, 0, 0])
    actual = scores.compute_got10k_scores([[short], [long]])
    assert actual == approx({"got10k_ao": 2.5 / 4, "got10k_sr50": 2 / 4, "got10k_sr75": 1 / 4})


def test_got10k_clips_boxes_to_the_frame():
    run = build_run(["S", 1], labels=replace(build_labels([1, 1]), frame_size=(40, 40)))
    run.boxes[1] = 20, 20, 60, 60
    assert (run.overlap[1], scores.compute_got10k_scores([[run]])["got10k_ao"]) == approx((1 / 9, 1))
