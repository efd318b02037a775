"""Accuracy and robustness ranks, in which statistically equivalent trackers share a rank."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import mannwhitneyu, rankdata, wilcoxon

from cocolot.measures.arrays import Flags, Floats
from cocolot.measures.reset import PooledFrames

PROTOCOL_REPETITION_COUNT = 15
MAX_EXACT_TEST_SIZE = 25


class Ranks(NamedTuple):
    """One item per tracker; 1 is best."""

    accuracy: Floats
    robustness: Floats


def is_accuracy_equivalent(first: Floats, second: Floats, alpha: float, practical: float = 0.0) -> bool:
    """Decide by a signed-rank test on the frames that count for both, or by a mean difference up to `practical`."""
    differences = first - second
    differences = differences[~np.isnan(differences)]
    if not len(differences):
        return bool(np.isnan(first).all() == np.isnan(second).all())
    if not differences.any() or (practical > 0 and abs(differences.mean()) <= practical):
        return True
    nonzero = differences[differences != 0]
    return bool(wilcoxon(nonzero, method="exact" if len(nonzero) <= MAX_EXACT_TEST_SIZE else "approx").pvalue >= alpha)


def is_robustness_equivalent(first: ArrayLike, second: ArrayLike, alpha: float) -> bool:
    """Decide by a rank-sum test on each repetition's failure count.

    Identical repetitions are replicated to the protocol's 15, since the toolkit stops a deterministic tracker early.
    """
    samples = [np.asarray(counts) for counts in (first, second)]
    if np.ptp(np.concatenate(samples)) == 0:
        return True
    samples = [s if np.ptp(s) else np.resize(s, max(len(s), PROTOCOL_REPETITION_COUNT)) for s in samples]
    return bool(mannwhitneyu(*samples).pvalue >= alpha)


def compute_shared_ranks(costs: ArrayLike, is_equivalent: Callable[[int, int], bool]) -> Floats:
    """Return for each tracker the mean ordinal rank of all trackers equivalent to it. NaN costs rank last."""
    ordinal_ranks = rankdata(np.nan_to_num(np.asarray(costs, np.float64), nan=np.inf))
    equivalent = np.eye(len(ordinal_ranks), dtype=bool)
    for first, second in combinations(range(len(ordinal_ranks)), 2):
        equivalent[first, second] = equivalent[second, first] = is_equivalent(first, second)
    return equivalent @ ordinal_ranks / equivalent.sum(axis=1)


def compute_pooled_ranks(trackers: list[PooledFrames], alpha: float, practical: float) -> Ranks:
    counts = [frames.repetition_failures.sum(axis=1) for frames in trackers]
    return Ranks(
        compute_shared_ranks(
            [-frames.accuracy for frames in trackers],
            lambda i, j: is_accuracy_equivalent(trackers[i].overlap, trackers[j].overlap, alpha, practical),
        ),
        compute_shared_ranks(
            [frames.failure_rate for frames in trackers],
            lambda i, j: is_robustness_equivalent(counts[i], counts[j], alpha),
        ),
    )


def compute_normalised_ranks(
    trackers: list[PooledFrames], attributes: dict[str, Flags], alpha: float, practical: float
) -> Ranks:
    """Rank on each attribute's frames, and average with equal weights."""
    attribute_ranks = [
        compute_pooled_ranks([frames.select_frames(selected) for frames in trackers], alpha, practical)
        for selected in attributes.values()
    ]
    return Ranks(*np.mean(attribute_ranks, axis=0))
