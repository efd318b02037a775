"""Scores by name, and the choice of protocol, for `cocolot score`, `vot analysis`, studies and the report."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from cocolot.errors import CocolotError, abridge
from cocolot.measures import longterm, reset, speed, success
from cocolot.measures.arrays import Flags, Floats, compute_mean
from cocolot.measures.redetection import compute_redetection_delay
from cocolot.measures.runs import FAILURE, Labels, Results, Run

Scores = dict[str, Any]


class Protocol(StrEnum):
    ONE_PASS = "one pass"
    RESET = "reset"
    REDETECTION = "redetection"


# The score that ranks trackers.
MAIN_SCORES = {Protocol.ONE_PASS: "f_score", Protocol.RESET: "eao", Protocol.REDETECTION: "redetection_success"}


@dataclass(frozen=True)
class Settings:
    """Named as in a stack's analyses. `interval` is EAO's, and `overlap_burnin` is `burnin` for average overlap."""

    threshold: float = longterm.PRESENCE_THRESHOLD
    burnin: int = reset.BURN_IN
    sensitivity: float = reset.SENSITIVITY
    alpha: float = 0.05
    practical: float = 0.0
    interval: tuple[int, int] | None = None
    overlap_burnin: int = 1


DEFAULTS = Settings()


def choose_protocols(trackers: Mapping[str, Results]) -> list[Protocol]:
    """Return the protocols that fit all trackers' runs. A run that never loses the target fits both."""
    restarted, lost = [], []
    for name, results in trackers.items():
        runs = flatten_runs(results)
        if any((run.codes == FAILURE).any() for run in runs):
            restarted.append(name)
        elif not all(run.overlap[run.scored].all() for run in runs):
            lost.append(name)
    if restarted and lost:
        raise CocolotError(
            f"{restarted[0]} was restarted after failures and {lost[0]} was not. Compare results of one protocol."
        )
    return [Protocol.ONE_PASS] * (not restarted) + [Protocol.RESET] * (not lost)


def is_scorable(labels: Labels) -> bool:
    """Whether any frame is labelled besides the one that initializes the tracker."""
    return int(labels.labelled.sum()) > 1


def describe_unlabelled(sequences: Sequence[Labels]) -> list[str]:
    """Return a note on each kind of data that no score includes. Raise if that leaves nothing to score."""
    if not any(np.count_nonzero(labels.visible) > 1 for labels in sequences):
        raise CocolotError(
            "The sequences are labelled on their first frames only, so there is nothing to score. For a test set, "
            "send the results to its server with `cocolot submit`."
        )
    notes = []
    if names := [labels.name for labels in sequences if not is_scorable(labels)]:
        notes.append(f"Sequences labelled on the first frame only are left out ({len(names)}): {abridge(names)}.")
    counts = {s.name: int((~s.labelled).sum()) for s in sequences if is_scorable(s) and not s.labelled.all()}
    if counts:
        notes.append(f"Unlabelled frames are left out ({sum(counts.values()):,}), in {abridge(counts)}.")
    return notes


def compute_scores(results: Results, protocols: Iterable[Protocol], settings: Settings = DEFAULTS) -> Scores:
    """Return every score of `protocols` that needs no other tracker and no timing of the machine."""
    functions = {
        Protocol.ONE_PASS: (
            compute_tracking_scores,
            compute_presence_scores,
            compute_success_scores,
            compute_got10k_scores,
        ),
        Protocol.RESET: (compute_reset_scores, compute_eao_scores),
        Protocol.REDETECTION: (compute_redetection_scores,),
    }
    scores: Scores = {}
    for protocol in protocols:
        for function in functions[protocol]:
            scores |= function(results, settings)
    return scores | {"fps": speed.compute_fps(results), "frames": sum(len(runs[0].labels) for runs in results)}


def compute_tracking_curve(results: Results) -> longterm.Curve:
    return longterm.compute_precision_recall(*select_scored_frames(results), _get_weights(results))


def compute_tracking_scores(results: Results, settings: Settings = DEFAULTS) -> Scores:
    curve = compute_tracking_curve(results)
    best_index = curve.best_index
    overlaps = [compute_average_overlap(run, settings.overlap_burnin) for run in flatten_runs(results)]
    return {
        "f_score": curve.f_score[best_index],
        "precision": curve.precision[best_index],
        "recall": curve.recall[best_index],
        "threshold": curve.threshold[best_index],
        "reported_f_score": curve.f_score[curve.threshold >= settings.threshold][-1],
        "average_overlap": compute_mean(overlaps, _get_weights(results)),
    }


def compute_average_overlap(run: Run, burn_in: int = 1) -> float:
    """Return the mean overlap on scored frames with the target, less the first `burn_in`, whatever the confidence."""
    selected = run.scored & run.labels.visible
    selected[: run.start_index + burn_in] = False
    return compute_mean(run.overlap[selected])


def compute_presence_scores(results: Results, settings: Settings = DEFAULTS) -> Scores:
    _, confidences, visible = select_scored_frames(results)
    rates = longterm.compute_presence(confidences, visible, _get_weights(results), settings.threshold)
    return {f"presence_{name}": rate for name, rate in rates._asdict().items()}


def compute_success_curves(results: Results, settings: Settings = DEFAULTS) -> dict[str, Floats]:
    """Return the curves by the name of their score, averaged over sequences."""
    runs, weights = flatten_runs(results), _get_weights(results)
    benchmarks = {
        "lasot": [success.compute_lasot_curves(run) for run in runs],
        "tlp": [success.compute_tlp_curves(run, settings.threshold) for run in runs],
    }
    curves = {
        f"{benchmark}_{name}": np.average([getattr(item, name) for item in run_curves], axis=0, weights=weights)
        for benchmark, run_curves in benchmarks.items()
        for name in success.SuccessCurves._fields
    }
    del curves["tlp_normalised_precision"]  # TLP defines no such measure.
    return curves


def compute_success_scores(results: Results, settings: Settings = DEFAULTS) -> Scores:
    scores = {}
    for name, curve in compute_success_curves(results, settings).items():
        if name.endswith("success"):
            scores[name] = curve.mean()
        else:
            scores |= {name: curve[success.PRECISION_INDEX], f"{name}_area": curve.mean()}
    return scores


def compute_got10k_scores(results: Results, settings: Settings = DEFAULTS) -> Scores:
    """Pooled over the frames of all sequences, so a longer sequence has more weight."""
    run_overlaps = list(map(success.compute_got10k_overlaps, flatten_runs(results)))
    overlaps, weights = np.concatenate(run_overlaps), np.repeat(_get_weights(results), list(map(len, run_overlaps)))
    return {
        "got10k_ao": compute_mean(overlaps, weights),
        "got10k_sr50": compute_mean(overlaps > 0.5, weights),
        "got10k_sr75": compute_mean(overlaps > 0.75, weights),
    }


def compute_redetection_scores(results: Results, settings: Settings = DEFAULTS) -> Scores:
    """Return the fraction of sequences in which the target was found again, and the mean delay in those."""
    delays = np.array(list(map(compute_redetection_delay, flatten_runs(results))))
    return {
        "redetection_success": compute_mean(~np.isnan(delays), _get_weights(results)),
        "redetection_delay": compute_mean(delays, _get_weights(results)),
    }


def compute_reset_scores(results: Results, settings: Settings = DEFAULTS) -> Scores:
    """Pooled over all frames, for each attribute, and normalised so that every attribute has the same weight."""

    def score_frames(frames: reset.PooledFrames) -> Scores:
        return {
            "accuracy": frames.accuracy,
            "failures": frames.failures.sum(),
            "failures_per_100": 100 * frames.failure_rate,
            "robustness": reset.compute_robustness(frames.failure_rate, settings.sensitivity),
        }

    frames = reset.pool_frames(results, settings.burnin)
    attributes = {
        name: score_frames(frames.select_frames(flags)) | {"frames": flags.sum()}
        for name, flags in reset.pool_attributes([runs[0].labels for runs in results]).items()
    }
    failures_per_100 = compute_mean([scores["failures_per_100"] for scores in attributes.values()])
    return score_frames(frames) | {
        "normalised_accuracy": compute_mean([scores["accuracy"] for scores in attributes.values()]),
        "normalised_failures_per_100": failures_per_100,
        "normalised_robustness": reset.compute_robustness(failures_per_100 / 100, settings.sensitivity),
        "attributes": attributes,
    }


def get_eao_interval(results: Results, settings: Settings) -> tuple[int, int]:
    return settings.interval or reset.derive_eao_interval([len(run.labels) - run.start_index for run, *_ in results])


def compute_eao_scores(results: Results, settings: Settings = DEFAULTS) -> Scores:
    low, high = get_eao_interval(results, settings)
    eao = reset.compute_eao(reset.compute_expected_overlap(results), (low, high))
    return {"eao": eao, "eao_low": low, "eao_high": high}


def compute_rank_scores(trackers: list[Results], settings: Settings = DEFAULTS) -> list[Scores]:
    """Return each tracker's ranks among `trackers`."""
    from cocolot.measures import ranks  # SciPy's statistics take longer to import than LTB-50 takes to score.

    frames = [reset.pool_frames(results, settings.burnin) for results in trackers]
    attributes = reset.pool_attributes([runs[0].labels for runs in trackers[0]])
    pooled = ranks.compute_pooled_ranks(frames, settings.alpha, settings.practical)
    normalised = ranks.compute_normalised_ranks(frames, attributes, settings.alpha, settings.practical)
    names = "accuracy_rank", "robustness_rank", "normalised_accuracy_rank", "normalised_robustness_rank"
    return [dict(zip(names, values, strict=True)) for values in zip(*pooled, *normalised, strict=True)]


def compute_speed_scores(results: Results, get_filter_seconds: Callable[[], float]) -> Scores:
    """`get_filter_seconds` is called only if the runs were timed."""
    fps = speed.compute_fps(results)
    return {"efo": fps * get_filter_seconds() if fps > 0 else np.nan, "fps": fps}


def convert_to_json(value: Any) -> Any:
    """Return `value` in built-in types, with None for each number that is not finite, as strict JSON requires."""
    if isinstance(value, np.ndarray | np.generic):
        return convert_to_json(value.tolist())
    if isinstance(value, dict):
        return {key: convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def flatten_runs(results: Results) -> list[Run]:
    return [run for runs in results for run in runs]


def select_scored_frames(results: Results) -> tuple[list[Floats], list[Floats], list[Flags]]:
    """Return every run's overlap, confidence and true visibility on its scored frames."""
    runs = flatten_runs(results)
    return (
        [run.overlap[run.scored] for run in runs],
        [run.confidence[run.scored] for run in runs],
        [run.labels.visible[run.scored] for run in runs],
    )


def _get_weights(results: Results) -> list[float]:
    return [1 / len(runs) for runs in results for _ in runs]
