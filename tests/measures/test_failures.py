import numpy as np

from cocolot.measures.failures import FailureKind, rank_failures
from cocolot.measures.scores import Protocol
from scored_runs import build_labels, build_reset_results, build_run


def test_failures_are_merged_classified_and_ranked_by_their_fraction_of_a_sequence():
    # Two losses with one correct frame between them, then ten correct frames, then two reported absent.
    long = build_run(["S", 1, 0, 0, 1, 0, *[1] * 15], [np.nan, *[1] * 15, 0, 0, 1, 1, 1])
    short = build_run(["S", 1, 0, 0, 1], [np.nan, 1, 1, 0, 1], build_labels([1, 1, 0, 0, 1]))
    assert rank_failures([[long], [short]], Protocol.ONE_PASS, 0.5) == [
        (1 / 4, 1, 2, 3, FailureKind.FALSE_PRESENCE),
        (3 / 20, 0, 2, 6, FailureKind.LOST),
        (2 / 20, 0, 16, 18, FailureKind.FALSE_ABSENCE),
    ]


def test_with_restarts_the_shortest_segment_of_a_sequence_costs_most():
    failures = rank_failures(build_reset_results()["Shaky"], Protocol.RESET, 0.5)
    assert [failure[:3] for failure in failures] == [(1 - 14 / 40, 1, 14), (1 - 14 / 40, 1, 33), (1 - 14 / 30, 0, 14)]
    assert rank_failures(build_reset_results()["Steady"], Protocol.RESET, 0.5) == []


def test_a_gradual_drift_is_one_failure_from_its_onset():
    run = build_run(["S", 1, 0.25, 0, *[0.25] * 8, 0, *[1] * 6, 0.25, 1])
    assert rank_failures([[run]], Protocol.ONE_PASS, 0.5) == [(2 / 20, 0, 2, 13, FailureKind.LOST)]
