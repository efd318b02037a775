"""Confidence intervals by a bootstrap over sequences, and paired differences between trackers."""

from typing import NamedTuple

import numpy as np

from cocolot.measures import longterm, reset, scores
from cocolot.measures.arrays import Floats, compute_mean, divide_or_nan
from cocolot.measures.runs import Results
from cocolot.measures.scores import DEFAULTS, Protocol, Settings

RESAMPLE_COUNT = 1000
# A resample's best F is searched among this many thresholds. They include the best of the full sample, which is exact.
THRESHOLD_COUNT = 256
# With fewer, even a tracker that wins on every sequence could do so by chance at the 5% level.
MIN_SEQUENCE_COUNT = 6


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


def resample_scores(results: Results, protocol: Protocol, settings: Settings = DEFAULTS) -> dict[str, Floats]:
    """Return each main score of `protocol` on all sequences, followed by its values on RESAMPLE_COUNT resamples.

    The resamples depend on the sequence count alone, so two trackers' arrays are paired. A sequence's repetitions
    are drawn together, since they are not independent.
    """
    sequence_count = len(results)
    draws = np.random.default_rng(0).integers(sequence_count, size=(RESAMPLE_COUNT, sequence_count))
    weights = np.ones((1 + RESAMPLE_COUNT, sequence_count))
    weights[1:] = [np.bincount(draw, minlength=sequence_count) for draw in draws]
    if protocol is Protocol.RESET:
        return _resample_reset_scores(results, weights, settings)
    if protocol is Protocol.REDETECTION:
        rates = [scores.compute_redetection_scores([runs])["redetection_success"] for runs in results]
        return {"redetection_success": _average_sequences(weights, np.array(rates))}
    return _resample_tracking_scores(results, weights, settings)


def estimate_interval(samples: Floats) -> Estimate:
    """Return `samples[0]` with the percentile interval of the other `samples`, as `resample_scores` orders them."""
    defined = samples[1:][~np.isnan(samples[1:])]
    low, high = np.percentile(defined, (2.5, 97.5)) if len(defined) else (np.nan, np.nan)
    return Estimate(float(samples[0]), float(low), float(high))


def compare_trackers(
    trackers: dict[str, Results], focus: str, protocol: Protocol, settings: Settings = DEFAULTS
) -> dict[str, dict[str, Estimate]]:
    """Return the `focus` tracker's scores minus each other tracker's, by that tracker's name and the score's.

    The intervals are NaN below MIN_SEQUENCE_COUNT sequences.
    """
    if len(trackers) == 1:
        return {}
    samples = {name: resample_scores(results, protocol, settings) for name, results in trackers.items()}
    focus_samples = samples.pop(focus)
    sample_count = None if len(trackers[focus]) >= MIN_SEQUENCE_COUNT else 1
    return {
        name: {key: estimate_interval((focus_samples[key] - values)[:sample_count]) for key, values in other.items()}
        for name, other in samples.items()
    }


def _average_sequences(weights: Floats, values: Floats) -> Floats:
    """Return the mean of `values` along its first axis, skipping NaN, for each row of `weights`."""
    return divide_or_nan(weights @ np.nan_to_num(values), weights @ ~np.isnan(values))


def _resample_tracking_scores(results: Results, weights: Floats, settings: Settings) -> dict[str, Floats]:
    curve = scores.compute_tracking_curve(results).subsample(THRESHOLD_COUNT)
    thresholds = np.append(settings.threshold, curve.threshold)
    curves, overlaps = [], []
    for runs in results:
        frames = zip(*scores.select_scored_frames([runs]), strict=True)
        curves.append(np.mean([longterm.sample_precision_recall(*arrays, thresholds) for arrays in frames], axis=0))
        overlaps.append(compute_mean([scores.compute_average_overlap(run, settings.overlap_burnin) for run in runs]))
    precision, recall = (_average_sequences(weights, values) for values in np.swapaxes(curves, 0, 1))
    f_scores = longterm.compute_f_score(precision, recall)
    return {
        "f_score": f_scores.max(axis=1),
        "average_overlap": _average_sequences(weights, np.array(overlaps)),
        "reported_f_score": f_scores[:, 0],
    }


def _resample_reset_scores(results: Results, weights: Floats, settings: Settings) -> dict[str, Floats]:
    low, high = scores.get_eao_interval(results, settings)
    max_length = max(len(runs[0].labels) for runs in results)
    sums = np.array([reset.sum_expected_overlap(runs, max_length)[:, low - 1 : high] for runs in results])
    curves = divide_or_nan(weights @ sums[:, 0], weights @ sums[:, 1])
    frames = [reset.pool_frames([runs], settings.burnin) for runs in results]
    overlap_sums, frame_counts, failure_counts = np.transpose(
        [(np.nansum(f.overlap), np.isfinite(f.overlap).sum(), f.failures.sum()) for f in frames]
    )
    return {
        "eao": np.array(list(map(compute_mean, curves))),
        "accuracy": divide_or_nan(weights @ overlap_sums, weights @ frame_counts),
        "failures": weights @ failure_counts,
    }
