from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cocolot.errors import CocolotError
from cocolot.measures import scores
from cocolot.measures.regions import discard_empty_boxes
from cocolot.measures.scores import Protocol
from scored_runs import build_labels, build_long_term_results, build_run

FRAME = st.tuples(st.booleans(), st.sampled_from([0, 0.25, 0.5, 1]), st.sampled_from([0, 0.2, 0.5, 0.7, 1, np.nan]))


@st.composite
def results(draw):
    actual = []
    for frames in draw(st.lists(st.lists(FRAME, min_size=1, max_size=12), min_size=1, max_size=4)):
        visible, overlaps, confidence = zip((True, 1, 1), (True, *frames[0][1:]), *frames[1:], strict=True)
        actual.append([build_run(overlaps, confidence, build_labels(visible))])
    return actual


def score_one_pass(case):
    actual = scores.compute_scores(case, [Protocol.ONE_PASS])
    del actual["frames"], actual["fps"]
    return actual


def test_precision_recall_and_f_of_a_small_case():
    case = build_long_term_results()
    curve = scores.compute_tracking_curve(case)
    assert curve.threshold.tolist() == [np.inf, 0.9, 0.8, 0.6, 0.3, 0.2]
    assert curve.precision == approx([1, 1, 1, 0.875, (0.375 + 1) / 2, (0.375 + 0.5) / 2])
    assert curve.recall == approx([0, 1 / 6, 5 / 12, 0.5, 0.5, 0.5])
    expected = {"f_score": 7 / 11, "precision": 0.875, "recall": 0.5, "threshold": 0.6, "average_overlap": 0.5}
    assert scores.compute_tracking_scores(case) == approx(expected | {"reported_f_score": 7 / 11})


def test_presence_is_averaged_over_the_sequences_that_have_such_frames():
    rates = scores.compute_presence_scores(build_long_term_results())
    assert list(rates.values()) == approx([(3 / 4 + 1 / 2) / 2, (2 / 3 + 1 / 2) / 2, 1])


def test_a_repeated_sequence_weighs_no_more():
    first, second = build_long_term_results()
    assert score_one_pass([first * 3, second]) == approx(score_one_pass([first, second]))


def test_unlabelled_frames_are_left_out_and_named():
    labels = build_labels([1, 1, 0, 1], "partial").pad_unlabelled(9)
    run = build_run(["S", *[1] * 8], [np.nan, 1, 0, *[1] * 6], labels)
    actual = score_one_pass([[run]])
    assert (actual["f_score"], actual["presence_accuracy"], actual["tlp_precision"]) == approx((1, 1, 1))
    assert scores.describe_unlabelled([labels, build_labels([1], "hidden")]) == [
        "Sequences labelled on the first frame only are left out (1): hidden.",
        "Unlabelled frames are left out (5), in partial.",
    ]


def test_a_target_that_appears_later_is_scored_from_its_start():
    run = build_run(["-", "-", "S", 1, 1], labels=build_labels([0, 0, 1, 1, 1]))
    actual = score_one_pass([[run]])
    assert (actual["f_score"], actual["lasot_precision"], actual["got10k_ao"]) == approx((1, 1, 1))


def test_the_protocol_follows_from_the_runs():
    perfect, lost, restarted = ([[build_run(["S", 1, last])]] for last in (1, 0, "F"))
    assert scores.choose_protocols({"a": perfect}) == [Protocol.ONE_PASS, Protocol.RESET]
    assert scores.choose_protocols({"a": perfect, "b": lost}) == [Protocol.ONE_PASS]
    assert scores.choose_protocols({"a": perfect, "c": restarted}) == [Protocol.RESET]
    with pytest.raises(CocolotError, match="c was restarted after failures and b was not"):
        scores.choose_protocols({"b": lost, "c": restarted})


@given(results())
def test_the_curve_equals_a_search_of_every_threshold(case):
    curve = scores.compute_tracking_curve(case)
    for threshold, precision, recall, _ in zip(*curve, strict=True):
        chosen = [run.overlap[1:][run.confidence[1:] >= threshold] for (run,) in case]
        counts = [run.labels.visible[1:].sum() for (run,) in case]
        assert precision == approx(np.mean([part.mean() if len(part) else 1 for part in chosen]), abs=1e-9)
        assert recall == approx(np.mean([part.sum() / n for part, n in zip(chosen, counts, strict=True)]), abs=1e-9)


@given(results())
def test_scores_lie_between_zero_and_one(case):
    actual = score_one_pass(case)
    del actual["threshold"]
    assert all(-1e-9 <= value <= 1 + 1e-9 for value in actual.values() if not np.isnan(value))


@given(results())
def test_a_perfect_tracker_scores_one(case):
    perfect = [[build_run([1] * len(run.labels), run.labels.visible, run.labels)] for (run,) in case]
    actual = score_one_pass(perfect)
    for name in ("f_score", "precision", "recall", "average_overlap", "presence_accuracy", "tlp_precision"):
        assert actual[name] == approx(1)
    assert actual["tlp_success"] == approx(20 / 21)


@given(results())
def test_an_empty_box_for_absence_gains_nothing(case):
    emptied = [[replace(run, boxes=discard_empty_boxes(run.boxes * run.labels.visible[:, None]))] for (run,) in case]
    assert score_one_pass(emptied) == approx(score_one_pass(case), nan_ok=True)
