import numpy as np
import pytest
from pytest import approx

from cocolot.measures import scores
from cocolot.measures.comparison import RESAMPLE_COUNT, compare_trackers, estimate_interval, resample_scores
from cocolot.measures.scores import Protocol, Settings
from scored_runs import build_labels, build_run


def build_results(overlaps):
    return [[build_run(["S", overlap, overlap])] for overlap in overlaps]


def build_random_run(random, protocol):
    length = random.integers(12, 30)
    frames = ["S", *random.uniform(0.1, 1, length - 1).tolist()]
    if protocol is Protocol.RESET and random.random() < 0.7:
        frames[6:9] = "F", "-", "S"
    return build_run(frames, random.random(length), build_labels([1, 1, *(random.random(length - 2) > 0.2)]))


@pytest.mark.parametrize("protocol", [Protocol.ONE_PASS, Protocol.RESET])
def test_a_resample_scores_as_its_sequences_do(protocol):
    random, settings = np.random.default_rng(1), Settings(burnin=2, interval=(4, 11))
    results = [[build_random_run(random, protocol)] * count for count in (1, 3, 1, 2, 1)]
    draws = np.random.default_rng(0).integers(5, size=(RESAMPLE_COUNT, 5))
    samples = resample_scores(results, protocol, settings)
    for index, draw in enumerate([range(5), *draws[:4]]):
        expected = scores.compute_scores([results[i] for i in draw], [protocol], settings)
        assert {key: values[index] for key, values in samples.items()} == approx({k: expected[k] for k in samples})


def test_pairing_resolves_a_difference_far_below_the_spread_of_sequences():
    overlaps = np.linspace(0.1, 0.9, 40)
    trackers = {"new": build_results(overlaps + 0.02), "old": build_results(overlaps)}
    value, low, high = estimate_interval(resample_scores(trackers["old"], Protocol.ONE_PASS)["average_overlap"])
    margin = 1.96 * overlaps.std() / np.sqrt(40)
    assert (value, low, high) == approx((0.5, 0.5 - margin, 0.5 + margin), abs=0.01)
    assert compare_trackers(trackers, "new", Protocol.ONE_PASS)["old"]["f_score"] == approx((0.02, 0.02, 0.02))


def test_five_sequences_give_no_interval():
    trackers = {"new": build_results([0.6] * 5), "old": build_results([0.5] * 5)}
    difference = compare_trackers(trackers, "old", Protocol.ONE_PASS)["new"]["average_overlap"]
    assert difference == approx((-0.1, np.nan, np.nan), nan_ok=True)
