"""For each sequence, every tracker's overlap and confidence against true visibility, as SVG paths."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cocolot.measures.arrays import Floats, compute_mean, find_spans
from cocolot.measures.runs import FAILURE, REGION, Run
from cocolot.report.figures import Plot

MAX_POINT_COUNT = 600


@dataclass(frozen=True)
class Lane:
    """`overlap` and `confidence` are SVG paths, with x in frames and y from 0 (a value of 1) to 100."""

    tracker: str
    overlap: str
    confidence: str
    failures: list[int]
    average_overlap: float


@dataclass(frozen=True)
class Timeline:
    """`absences` holds half-open frame ranges. `strip` is None for a sequence without frames."""

    name: str
    frame_count: int
    absences: list[tuple[int, int]]
    lanes: list[Lane]
    strip: Plot | None


def build_timeline(runs: Mapping[str, Run], strip: Plot | None) -> Timeline:
    """`runs` holds each tracker's run on one sequence."""
    labels = next(iter(runs.values())).labels
    lanes = [_build_lane(tracker, run) for tracker, run in runs.items()]
    return Timeline(labels.name, len(labels), find_spans(labels.labelled & ~labels.visible), lanes, strip)


def _build_lane(tracker: str, run: Run) -> Lane:
    tracked = run.codes == REGION
    confidence = np.full(len(tracked), np.nan) if run.stated_confidence is None else run.confidence
    low, high = np.nanmin(confidence, initial=0), np.nanmax(confidence, initial=1)
    return Lane(
        tracker,
        _format_path(np.where(tracked, run.overlap, np.nan), filled=True),
        _format_path(np.where(tracked, (confidence - low) / (high - low), np.nan), filled=False),
        np.flatnonzero(run.codes == FAILURE).tolist(),
        compute_mean(run.overlap[run.scored & run.labels.visible & tracked]),
    )


def _format_path(values: Floats, filled: bool) -> str:
    """Step through the means of at most MAX_POINT_COUNT bins of frames, with gaps where there is no value."""
    edges = np.linspace(0, len(values), min(len(values), MAX_POINT_COUNT) + 1).astype(int)
    counts = np.add.reduceat(~np.isnan(values), edges[:-1], dtype=np.int64)
    y = (100 - 100 * np.add.reduceat(np.nan_to_num(values), edges[:-1]) / np.maximum(counts, 1)).round()
    subpaths = []
    for start, stop in find_spans(counts > 0):
        steps = "".join(f"V{y[index]:.0f}H{edges[index + 1]}" for index in range(start, stop))
        subpaths.append(f"M{edges[start]} 100{steps}V100Z" if filled else f"M{edges[start]} {y[start]:.0f}{steps}")
    return "".join(subpaths)
