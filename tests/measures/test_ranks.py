import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cocolot.measures import scores
from cocolot.measures.ranks import compute_shared_ranks, is_accuracy_equivalent, is_robustness_equivalent
from scored_runs import build_labels, build_run


def test_the_signed_rank_test_needs_six_frames_that_agree():
    # n differences of one sign have a two-sided probability of 2 / 2**n.
    base, gains = np.full(6, 0.5), np.arange(1, 7) / 100
    assert is_accuracy_equivalent(base[:5], (base + gains)[:5], 0.05)
    assert not is_accuracy_equivalent(base, base + gains, 0.05)
    assert is_accuracy_equivalent(base, base + gains, 0.05, practical=0.04)
    assert is_accuracy_equivalent(base, base, 0.05)


def test_the_rank_sum_test_needs_four_repetitions_that_differ():
    # Two samples of n that do not overlap have a probability of 2 / C(2n, n): 0.1 for 3, and 0.029 for 4.
    assert is_robustness_equivalent([1, 2, 3], [4, 5, 6], 0.05)
    assert not is_robustness_equivalent([1, 2, 3, 4], [5, 6, 7, 8], 0.05)
    assert not is_robustness_equivalent([1, 1, 1], [2, 2, 2], 0.05)
    assert is_robustness_equivalent([2, 2, 2], [2], 0.05)


def test_equivalence_is_not_passed_along():
    assert compute_shared_ranks([1, 2, 3, 9], lambda i, j: j - i == 1 and j < 3).tolist() == [1.5, 2, 2.5, 4]


def test_pooled_ranks_follow_the_frames_and_normalised_ranks_the_attributes():
    labels = build_labels([1] * 101, dark=[0] * 91 + [1] * 10)
    light = build_run(["S", *[0.75] * 90, *[0.25] * 9, "F"], labels=labels)
    dark = build_run(["S", *[0.5] * 100], labels=labels)
    first, second, duplicate = scores.compute_rank_scores([[[light]], [[dark]], [[dark]]], scores.Settings(burnin=1))
    assert list(first.values()) == approx([1, 3, (3 + 1) / 2, (3 + 2) / 2])
    assert list(second.values()) == list(duplicate.values()) == approx([2.5, 1.5, (1.5 + 2.5) / 2, (1.5 + 2) / 2])


@given(st.lists(st.integers(0, 3), min_size=1, max_size=6), st.integers(0, 3))
def test_ranks_lie_between_one_and_the_number_of_trackers(costs, tolerance):
    ranks = compute_shared_ranks(costs, lambda i, j: abs(costs[i] - costs[j]) <= tolerance)
    assert ((ranks >= 1) & (ranks <= len(costs))).all()
