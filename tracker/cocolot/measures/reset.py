"""Accuracy, failures and expected overlap, for runs in which a tracker is re-initialized after each failure."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cocolot.errors import CocolotError
from cocolot.measures.arrays import Flags, Floats, Integers, compute_mean, divide_or_nan
from cocolot.measures.runs import FAILURE, REGION, START, Labels, Results, Run

BURN_IN = 10
SENSITIVITY = 30
UNTAGGED = "(none)"


class Segment(NamedTuple):
    """The frames from an initialization at `start` up to `stop`: a failure, or the sequence's end."""

    start: int
    stop: int
    failed: bool


class PooledFrames(NamedTuple):
    """A tracker's frames from all sequences, concatenated.

    `overlap` is the mean over the repetitions in which a frame counts towards accuracy, and NaN if it counts in none.
    `failures` is the fraction of repetitions that fail on it. `repetition_failures` has a row of flags per repetition.
    """

    overlap: Floats
    failures: Floats
    repetition_failures: Flags

    def select_frames(self, selected: Flags) -> PooledFrames:
        return PooledFrames(self.overlap[selected], self.failures[selected], self.repetition_failures[:, selected])

    @property
    def accuracy(self) -> float:
        return compute_mean(self.overlap)

    @property
    def failure_rate(self) -> float:
        return float(self.failures.mean())


def compute_robustness(failure_rate: float, sensitivity: float = SENSITIVITY) -> float:
    """Return the probability of tracking for `sensitivity` frames without a failure."""
    return float(np.exp(-sensitivity * failure_rate))


def select_accuracy_frames(codes: Integers, burn_in: int = BURN_IN) -> Flags:
    """Return the frames with a reported region, less the `burn_in` frames from each initialization."""
    selected = codes == REGION
    selected[0] = False
    for start in {0, *np.flatnonzero(codes == START)}:
        selected[start : start + burn_in] = False
    return selected


def pool_frames(results: Results, burn_in: int = BURN_IN) -> PooledFrames:
    """A sequence with fewer repetitions than another, as the toolkit stops once three agree, reuses its own."""
    repetition_count = max(map(len, results))
    overlaps, failures, repetition_failures = [], [], []
    for runs in results:
        selected = np.array([select_accuracy_frames(run.codes, burn_in) & run.labels.visible for run in runs])
        overlaps.append(divide_or_nan((selected * [run.overlap for run in runs]).sum(axis=0), selected.sum(axis=0)))
        failed = np.array([run.codes == FAILURE for run in runs])
        failures.append(failed.mean(axis=0))
        repetition_failures.append(failed[np.arange(repetition_count) % len(runs)])
    return PooledFrames(np.concatenate(overlaps), np.concatenate(failures), np.concatenate(repetition_failures, axis=1))


def pool_attributes(labels: list[Labels]) -> dict[str, Flags]:
    """Return the pooled frames that carry each tag, and those that carry none. Empty attributes are omitted."""
    names = sorted({name for sequence in labels for name in sequence.tags})
    flags = {name: np.concatenate([s.tags.get(name, np.zeros(len(s), bool)) for s in labels]) for name in names}
    flags[UNTAGGED] = ~np.any([np.zeros(sum(map(len, labels)), bool), *flags.values()], axis=0)
    return {name: selected for name, selected in flags.items() if selected.any()}


def split_segments(run: Run) -> Iterator[Segment]:
    failures = np.flatnonzero(run.codes == FAILURE)
    for start in sorted({run.start_index, *np.flatnonzero(run.codes == START).tolist()}):
        later_failures = failures[failures > start].tolist()
        yield Segment(start, later_failures[0] if later_failures else len(run.codes), bool(later_failures))


def sum_expected_overlap(runs: list[Run], max_length: int) -> Floats:
    """Return one sequence's numerator and denominator of the expected-overlap curve, as two rows.

    A segment that failed scores 0 from then on. One that did not contributes only to lengths up to its own.
    Frames without a visible label are left out of the running mean.
    """
    sums = np.zeros((2, max_length))
    for run in runs:
        for start, stop, failed in split_segments(run):
            length = max_length if failed else stop - start
            overlap, counted = np.zeros(length - 1), np.ones(length - 1)
            overlap[: stop - start - 1] = run.overlap[start + 1 : stop]
            counted[: stop - start - 1] = run.labels.visible[start + 1 : stop]
            counts = np.append(0, np.cumsum(counted))
            sums[0, :length] += np.where(counts > 0, np.append(0, np.cumsum(overlap)) / np.maximum(counts, 1), 1)
            sums[1, :length] += 1
    return sums / len(runs)


def compute_expected_overlap(results: Results) -> Floats:
    """Item N - 1 is the overlap expected on a sequence of N frames, the first of which is not scored.

    Every sequence has the same weight, however often it was repeated.
    """
    max_length = max(len(runs[0].labels) for runs in results)
    return divide_or_nan(*np.sum([sum_expected_overlap(runs, max_length) for runs in results], axis=0))


def compute_eao(curve: Floats, interval: tuple[int, int]) -> float:
    """Return the mean of `curve` over the sequence lengths of `interval`, both ends included."""
    low, high = interval
    if not 1 <= low <= high <= len(curve):
        raise CocolotError(
            f"The EAO interval {low} to {high} does not fit sequences of up to {len(curve)} frames. "
            f"Give two lengths from 1 to {len(curve)}, the shorter first, or none to derive them."
        )
    return compute_mean(curve[low - 1 : high])


def derive_eao_interval(sequence_lengths: ArrayLike) -> tuple[int, int]:
    """VOT2015's rule: start at the mode of the lengths' density, and grow towards the denser side to half its mass."""
    lengths, counts = np.unique(sequence_lengths, return_counts=True)
    max_length = int(lengths[-1])
    if len(lengths) == 1:
        return max_length, max_length
    weights = counts / counts.sum()
    bandwidth = _estimate_bandwidth(lengths, weights, int(counts.sum()))
    grid = np.arange(1, max_length + 1)
    density = np.zeros(max_length)
    for length, weight in zip(lengths, weights, strict=True):
        density += weight * np.exp(-0.5 * ((grid - length) / bandwidth) ** 2)
    density /= density.sum()
    low = high = int(density.argmax())
    mass = density[low]
    while mass < 0.5:
        if high + 1 == max_length or (low > 0 and density[low - 1] > density[high + 1]):
            low -= 1
            mass += density[low]
        else:
            high += 1
            mass += density[high]
    return low + 1, high + 1


def _estimate_bandwidth(values: Integers, weights: Floats, sample_count: int) -> float:
    """Return the plug-in bandwidth of a Gaussian kernel, which minimizes the asymptotic mean integrated squared error.

    The density's curvature is estimated with a pilot kernel of the normal-reference bandwidth.
    """
    pilot = np.sqrt(weights @ (values - weights @ values) ** 2) * (4 / (3 * sample_count)) ** 0.2
    squares = (np.subtract.outer(values, values) / pilot) ** 2
    fourth_derivatives = np.exp(-squares / 2) * (squares**2 - 6 * squares + 3) / (np.sqrt(2 * np.pi) * pilot**5)
    return float((2 * np.sqrt(np.pi) * sample_count * (weights @ fourth_derivatives @ weights)) ** -0.2)
