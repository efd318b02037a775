from importlib.resources import files

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cocolot.errors import CocolotError
from cocolot.measures import reset, scores
from cocolot.measures.scores import Settings
from scored_runs import build_labels, build_reset_results, build_run

# The sequence lengths of VOT2015 and of LTIR.
VOT2015_LENGTHS = """
196 105 41 725 339 539 225 76 350 293 175 151 742 393 131 326 292 366 310 519 682 1500 120 366 844 567 240 118 465 267
377 402 708 661 707 63 201 100 164 61 999 291 140 713 158 156 558 365 251 351 366 131 392 129 138 201 365 191 312 341
"""
LTIR_LENGTHS = "619 763 676 348 358 270 218 172 1420 618 71 775 270 301 851 1451 178 1010 235 665"


@st.composite
def runs(draw):
    frames = []
    for overlaps in draw(st.lists(st.lists(st.sampled_from([0.25, 0.5, 1]), max_size=8), min_size=1, max_size=4)):
        frames += ["S", *overlaps, "F", "-"]
    return build_run(frames[: len(frames) - draw(st.integers(0, 1))] if draw(st.booleans()) else [*frames, "S", 1])


def test_failures_are_counted_and_accuracy_is_pooled_after_the_burn_in():
    first = build_run(
        ["S", 1, 0.5, 0.5, "F", "-", "S", 1, 0.25, "F"], labels=build_labels([1] * 10, dark=[1] * 5 + [0] * 5)
    )
    second = build_run(["S", 1, 1, "F"])
    actual = scores.compute_reset_scores([[first], [second]], Settings(burnin=2))
    assert (actual["accuracy"], actual["failures"]) == approx(((0.5 + 0.5 + 0.25 + 1) / 4, 3))
    assert actual["robustness"] == approx(np.exp(-30 * 3 / 14))
    dark, rest = actual["attributes"].values()
    assert (dark["accuracy"], dark["failures"], dark["frames"]) == approx((0.5, 1, 5))
    assert (rest["accuracy"], rest["failures"], rest["frames"]) == approx((0.625, 2, 9))
    assert actual["normalised_accuracy"] == approx((0.5 + 0.625) / 2)
    assert actual["normalised_failures_per_100"] == approx(100 * (1 / 5 + 2 / 9) / 2)


def test_repetitions_are_averaged_frame_by_frame():
    actual = scores.compute_reset_scores([[build_run(["S", 1, 1]), build_run(["S", 0.5, "F"])]], Settings(burnin=1))
    assert (actual["accuracy"], actual["failures"]) == approx(((0.75 + 1) / 2, 0.5))


def test_the_expected_overlap_of_a_small_case():
    # Segments: [1, 0.5] then a failure; [0.25] until the end.
    curve = reset.compute_expected_overlap([[build_run(["S", 1, 0.5, "F", "-", "S", 0.25])]])
    assert curve == approx([1, (1 + 0.25) / 2, 1.5 / 2, 1.5 / 3, 1.5 / 4, 1.5 / 5, 1.5 / 6])
    assert reset.compute_eao(curve, (3, 4)) == approx((0.75 + 0.5) / 2)


def test_the_curve_reaches_the_longest_sequence_even_if_no_segment_does():
    actual = scores.compute_eao_scores(build_reset_results()["Shaky"], Settings(interval=(40, 40)))
    assert actual == approx({"eao": 13 * 0.5 / 39, "eao_low": 40, "eao_high": 40})


@pytest.mark.parametrize("interval", [(0, 5), (9, 5), (5, 41)])
def test_an_interval_beyond_the_sequences_is_rejected(interval):
    with pytest.raises(CocolotError, match="from 1 to 40"):
        scores.compute_eao_scores(build_reset_results()["Shaky"], Settings(interval=interval))


def test_the_derived_interval_holds_the_densest_half():
    lengths = np.random.default_rng(0).normal(300, 40, 3000).round()
    assert reset.derive_eao_interval(lengths) == approx((300 - 0.6745 * 40, 300 + 0.6745 * 40), abs=6)
    assert reset.derive_eao_interval([70, 70]) == (70, 70)


@given(st.lists(st.integers(2, 500), min_size=1, max_size=8))
def test_the_derived_interval_fits_the_sequences(lengths):
    low, high = reset.derive_eao_interval(lengths)
    assert 1 <= low <= high <= max(lengths)


@given(st.lists(runs(), min_size=1, max_size=3))
def test_eao_is_bounded_and_ignores_how_often_a_sequence_was_repeated(sample):
    curve = reset.compute_expected_overlap([[run] for run in sample])
    assert ((curve >= 0) & (curve <= 1 + 1e-9)).all()
    repeated = [[run] * (15 if index else 3) for index, run in enumerate(sample)]
    assert reset.compute_expected_overlap(repeated) == approx(curve)
    assert scores.compute_reset_scores(repeated)["failures"] == approx(sum((run.codes == 2).sum() for run in sample))


@given(st.lists(st.integers(12, 60), min_size=1, max_size=4))
def test_a_perfect_tracker_scores_one(lengths):
    perfect = [[build_run(["S", *[1] * (length - 1)])] for length in lengths]
    actual = scores.compute_reset_scores(perfect) | scores.compute_eao_scores(perfect)
    assert (actual["accuracy"], actual["failures"], actual["robustness"], actual["eao"]) == approx((1, 0, 1, 1))


def test_the_derived_interval_of_vot2015_is_the_published_one():
    lengths = np.array(VOT2015_LENGTHS.split(), int)
    assert (len(lengths), lengths.sum()) == (60, 21455)
    stack = yaml.safe_load((files("vot.stack") / "vot2015/rgb.yaml").read_text())
    published = stack["experiments"]["baseline"]["analyses"][1]
    assert reset.derive_eao_interval(lengths) == (published["low"], published["high"]) == (108, 371)


def test_the_derived_interval_of_ltir_follows_the_same_rule():
    lengths = np.array(LTIR_LENGTHS.split(), int)
    assert (len(lengths), round(lengths.mean())) == (20, 563)
    assert reset.derive_eao_interval(lengths) == (82, 546)


def test_frames_without_a_visible_label_do_not_lower_eao():
    run = build_run(["S", *[0.5] * 19], labels=build_labels([1] * 6 + [0] * 4).pad_unlabelled(20))
    assert scores.compute_eao_scores([[run]])["eao"] == approx(0.5)
