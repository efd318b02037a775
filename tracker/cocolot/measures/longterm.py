"""Measures of a single pass, in which the target may leave and return.

The functions take one array per run, holding its scored frames only. `weights` holds each run's weight in the mean,
which is equal unless sequences were repeated unequally.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cocolot.measures.arrays import Flags, Floats, compute_mean

PRESENCE_THRESHOLD = 0.5


class Curve(NamedTuple):
    """One item per threshold, from infinity down through every confidence that occurs."""

    threshold: Floats
    precision: Floats
    recall: Floats
    f_score: Floats

    @property
    def best_index(self) -> int:
        return int(self.f_score.argmax())

    def subsample(self, point_count: int) -> Curve:
        """Return about `point_count` points, including both ends and the best."""
        indices = np.union1d(np.linspace(0, len(self.threshold) - 1, point_count).astype(int), [self.best_index])
        return Curve(*(values[indices] for values in self))


class Presence(NamedTuple):
    accuracy: float
    sensitivity: float
    specificity: float


def compute_precision_recall(
    overlaps: Sequence[Floats],
    confidences: Sequence[Floats],
    visible: Sequence[Flags],
    weights: ArrayLike | None = None,
) -> Curve:
    """Return tracking precision, recall and F, exactly, at every threshold.

    A frame is predicted if its confidence reaches the threshold; NaN never does. Precision is the mean overlap of the
    predicted frames, 1 if there are none. Recall is their summed overlap over the number of frames with the target;
    a run without any has no recall. Both are averaged over runs before F is taken.
    """
    weights = np.ones(len(overlaps)) if weights is None else np.asarray(weights, np.float64)
    counts = np.array([np.count_nonzero(flags) for flags in visible])
    precision_weights = weights / weights.sum()
    recall_weights = np.divide(weights, counts * weights[counts > 0].sum(), out=0 * weights, where=counts > 0)

    # Lowering the threshold past a frame changes only its own run's terms, so the curves are cumulative sums.
    deltas = []
    for index, (overlap, confidence) in enumerate(zip(overlaps, confidences, strict=True)):
        overlap, confidence = _sort_by_confidence(overlap, confidence)
        means = np.cumsum(overlap) / np.arange(1, len(overlap) + 1)
        precision_delta = precision_weights[index] * np.diff(means, prepend=1.0)
        deltas.append(np.stack([confidence, precision_delta, recall_weights[index] * overlap]))
    merged = np.concatenate(deltas, axis=1)
    threshold, precision_delta, recall_delta = merged[:, np.argsort(-merged[0])]
    is_last_tie = threshold != np.append(threshold[1:], np.nan)
    precision = np.append(1.0, 1 + np.cumsum(precision_delta)[is_last_tie]).clip(0, 1)
    recall = np.append(0.0, np.cumsum(recall_delta)[is_last_tie]).clip(0, 1)
    return Curve(np.append(np.inf, threshold[is_last_tie]), precision, recall, compute_f_score(precision, recall))


def sample_precision_recall(overlap: Floats, confidence: Floats, visible: Flags, thresholds: Floats) -> Floats:
    """Return one run's precision and recall at `thresholds`, as two rows. Recall is NaN without a visible frame."""
    overlap, confidence = _sort_by_confidence(overlap, confidence)
    counts = np.searchsorted(-confidence, -thresholds, "right")
    sums = np.append(0.0, np.cumsum(overlap))[counts]
    return np.stack([np.where(counts > 0, sums / np.maximum(counts, 1), 1.0), sums / (visible.sum() or np.nan)])


def compute_f_score(precision: Floats, recall: Floats) -> Floats:
    total = precision + recall
    return np.divide(2 * precision * recall, total, out=np.zeros_like(total), where=total > 0)


def compute_presence(
    confidences: Sequence[Floats],
    visible: Sequence[Flags],
    weights: ArrayLike | None = None,
    threshold: float = PRESENCE_THRESHOLD,
) -> Presence:
    """Return how often `confidence >= threshold` equals `visible`: on all frames, with the target, and without it.

    Each rate is averaged over the runs that have such frames.
    """
    rates = []
    for confidence, is_visible in zip(confidences, visible, strict=True):
        correct = (confidence >= threshold) == is_visible
        rates.append([compute_mean(correct), compute_mean(correct[is_visible]), compute_mean(correct[~is_visible])])
    return Presence(*(compute_mean(column, weights) for column in np.transpose(rates)))


def _sort_by_confidence(overlap: Floats, confidence: Floats) -> tuple[Floats, Floats]:
    """Sort by descending confidence, and drop the frames where it is NaN."""
    order = np.argsort(-confidence)[: np.count_nonzero(~np.isnan(confidence))]
    return overlap[order], confidence[order]
