"""Where a tracker fails, ranked by what each failure costs its score."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from cocolot.measures.arrays import find_spans
from cocolot.measures.reset import split_segments
from cocolot.measures.runs import Results, Run
from cocolot.measures.scores import Protocol

MISS_OVERLAP = 0.1
# A failure spans the surrounding frames below this overlap, so that one gradual drift is not split into many.
RECOVERY_OVERLAP = 0.3
# Spans with at most this many frames between them are one failure.
MAX_GAP = 5


class FailureKind(StrEnum):
    LOST = "lost the target"
    FALSE_ABSENCE = "reported absent while on the target"
    FALSE_PRESENCE = "reported present while the target is absent"
    RESTART = "lost the target and was restarted"


class Failure(NamedTuple):
    """Frames `start` to `stop`, half-open, of the first repetition of `results[sequence_index]`.

    `cost` is from 0 to 1. In one pass, it is the fraction of the sequence's scored frames that the failure gets wrong.
    With restarts, it is the fraction of the sequence that the failed segment did not last, which EAO scores as 0.
    """

    cost: float
    sequence_index: int
    start: int
    stop: int
    kind: FailureKind


def rank_failures(results: Results, protocol: Protocol, threshold: float) -> list[Failure]:
    """Return all failures, the most costly first. A confidence below `threshold` reports the target absent."""
    failures: list[Failure] = []
    for index, (run, *_) in enumerate(results):
        failures += _find_restarts(index, run) if protocol is Protocol.RESET else _find_errors(index, run, threshold)
    return sorted(failures, key=lambda failure: -failure.cost)


def _find_restarts(sequence_index: int, run: Run) -> Iterator[Failure]:
    for start, stop, failed in split_segments(run):
        if failed:
            yield Failure(1 - (stop - start) / len(run.labels), sequence_index, stop, stop + 1, FailureKind.RESTART)


def _find_errors(sequence_index: int, run: Run, threshold: float) -> Iterator[Failure]:
    visible, present, on_target = run.labels.visible, run.confidence >= threshold, run.overlap >= MISS_OVERLAP
    errors = {
        FailureKind.LOST: run.scored & visible & ~on_target,
        FailureKind.FALSE_ABSENCE: run.scored & on_target & ~present,
        FailureKind.FALSE_PRESENCE: run.scored & ~visible & present,
    }
    merged_spans: list[list[int]] = []
    is_loose = run.scored & visible & (run.overlap < RECOVERY_OVERLAP)
    for start, stop in find_spans(np.logical_or.reduce([is_loose, *errors.values()])):
        if merged_spans and start - merged_spans[-1][1] <= MAX_GAP:
            merged_spans[-1][1] = stop
        else:
            merged_spans.append([start, stop])
    scored_count = int(run.scored.sum())
    for start, stop in merged_spans:
        counts = {kind: int(flags[start:stop].sum()) for kind, flags in errors.items()}
        kind = max(counts, key=counts.__getitem__)
        if counts[kind]:
            yield Failure(sum(counts.values()) / scored_count, sequence_index, start, stop, kind)
