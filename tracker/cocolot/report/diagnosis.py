"""The parts of a section that say whether one tracker is better than the others, and where it fails."""

import re
from dataclasses import dataclass, field

import numpy as np

from cocolot.measures.failures import Failure, rank_failures
from cocolot.measures.runs import Run
from cocolot.measures.scores import Protocol
from cocolot.report.columns import COLUMNS, Column
from cocolot.report.evaluation import Evaluation
from cocolot.report.figures import Legend, Plot, Plotter
from cocolot.report.strips import TILE_COUNT, create_tile, plot_strip
from cocolot.report.tables import Table
from cocolot.report.text import describe_difference
from cocolot.report.timelines import Timeline, build_timeline

MAX_LISTED_FAILURES = 30
MAX_ILLUSTRATED_FAILURES = 8
TRACKED_OVERLAP = 0.5
# The score that decides who wins a sequence, and the least difference that counts as a win.
SEQUENCE_SCORES = {
    Protocol.ONE_PASS: "f_score",
    Protocol.RESET: "failures",
    Protocol.REDETECTION: "redetection_success",
}
MIN_WIN_MARGIN = 0.01


@dataclass(frozen=True)
class Comparison:
    verdicts: list[str]
    table: Table
    plot: Plot


@dataclass(frozen=True)
class Diagnosis:
    """`failure_table` is None if the focus tracker never fails."""

    failure_table: Table | None = None
    failure_strips: list[Plot] = field(default_factory=list)
    timelines: list[Timeline] = field(default_factory=list)


def build_comparison(evaluation: Evaluation, plotter: Plotter) -> Comparison | None:
    """Return None for a single tracker."""
    focus, main_score = evaluation.focus, evaluation.main_score
    differences = {name: evaluation.differences[name] for name in evaluation.tracker_scores if name != focus}
    if not differences:
        return None
    names = [name for name in next(iter(differences.values())) if name != "reported_f_score"]
    columns = [
        COLUMNS[name]._replace(title=title, direction=0, sign="+")
        for name in names
        for title in (COLUMNS[name].title, f"{COLUMNS[name].title}, low", f"{COLUMNS[name].title}, high")
    ]
    rows: dict[str, list[float | None]] = {
        other: [*(value for name in names for value in estimates[name]), *_count_wins(evaluation, other)]
        for other, estimates in differences.items()
    }
    note = (
        "Each difference is followed by its 95% interval, from a paired bootstrap over sequences. A sequence is won or "
        f"lost by its {COLUMNS[SEQUENCE_SCORES[evaluation.protocol]].title}, with a margin of {MIN_WIN_MARGIN}."
    )
    columns += [Column("Sequences won", 0, 0), Column("Sequences lost", 0, 0)]
    estimates = {other: row[main_score] for other, row in differences.items()}
    legend = Legend("Difference", {other: f"{estimate.value:+.3f}" for other, estimate in estimates.items()})
    label = f"Difference in {COLUMNS[main_score].title}, with its 95% interval"
    return Comparison(
        [describe_difference(focus, other, main_score, estimate) for other, estimate in estimates.items()],
        Table("differences", f"{focus} minus each other tracker", columns, rows, note),
        plotter.plot_intervals("paired-differences", "Paired differences", legend, estimates, xlabel=label),
    )


def build_diagnosis(evaluation: Evaluation, plotter: Plotter) -> Diagnosis:
    """Show each tracker's first repetition. Each sequence's frames are read in one pass."""
    focus, threshold = evaluation.focus, evaluation.settings.threshold
    failures = rank_failures(evaluation.results[focus], evaluation.protocol, threshold)
    titles = [_describe_failure(rank, item, evaluation) for rank, item in enumerate(failures[:MAX_LISTED_FAILURES], 1)]
    failure_strips, timelines = {}, []
    for sequence_index, read_frames in enumerate(evaluation.frame_readers):
        runs = {name: evaluation.results[name][sequence_index][0] for name in evaluation.tracker_scores}
        labels = runs[focus].labels
        sample_indices = np.unique(np.linspace(0, len(labels) - 1, TILE_COUNT + 1)[1:].astype(int)).tolist()
        failure_indices = {
            rank: select_failure_frames(failure, runs[focus])
            for rank, failure in enumerate(failures[:MAX_ILLUSTRATED_FAILURES])
            if failure.sequence_index == sequence_index
        }
        crop_indices = {index for indices in failure_indices.values() for index in indices}
        frame_indices = sorted({*sample_indices, *crop_indices})
        samples, crops = [], {}
        for index, image in zip(frame_indices, read_frames(frame_indices), strict=False):
            if index in sample_indices:
                samples.append(create_tile(index, image))
            if index in crop_indices:
                crops[index] = create_tile(index, image, runs[focus])
        strip = None
        if samples:
            key = f"frames-{sequence_index + 1}-{slugify(labels.name)}"
            strip = plot_strip(key, f"Frames of {labels.name}", samples, runs, threshold, plotter)
            for rank, indices in failure_indices.items():
                tiles = [crops[index] for index in indices]
                failure_strips[rank] = plot_strip(f"failure-{rank + 1}", titles[rank], tiles, runs, threshold, plotter)
        timelines.append(build_timeline(runs, strip))
    strips = [failure_strips[rank] for rank in sorted(failure_strips)]
    return Diagnosis(_tabulate_failures(evaluation, titles, failures) if failures else None, strips, timelines)


def select_failure_frames(failure: Failure, run: Run) -> list[int]:
    """Return up to TILE_COUNT frames: the last one tracked well before `failure`, its start, and its course."""
    start, last = failure.start, failure.stop - 1
    tracked_indices = np.flatnonzero(run.overlap[: max(start - 5, 0)] >= TRACKED_OVERLAP)
    tracked_index = tracked_indices[-1] if len(tracked_indices) else start - 6
    # In order of priority, since some coincide in a short failure or at the sequence's ends.
    candidates = [start, tracked_index, start - 1, last, (start + last) // 2, last + 1, start - 3, start + 3, start - 2]
    unique_indices = dict.fromkeys(np.clip(candidates, 0, len(run.labels) - 1).tolist())
    return sorted(list(unique_indices)[:TILE_COUNT])


def slugify(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:60]


def _count_wins(evaluation: Evaluation, other: str) -> tuple[int, int]:
    name = SEQUENCE_SCORES[evaluation.protocol]
    first, second = ([row[name] for row in evaluation.sequence_scores[t].values()] for t in (evaluation.focus, other))
    gains = COLUMNS[name].direction * np.subtract(first, second)
    return int((gains >= MIN_WIN_MARGIN).sum()), int((gains <= -MIN_WIN_MARGIN).sum())


def _describe_failure(rank: int, failure: Failure, evaluation: Evaluation) -> str:
    frames = (
        f"frames {failure.start} to {failure.stop - 1}"
        if failure.stop - failure.start > 1
        else f"frame {failure.start}"
    )
    return f"{rank}. {evaluation.labels[failure.sequence_index].name}, {frames}: {failure.kind}"


def _tabulate_failures(evaluation: Evaluation, titles: list[str], failures: list[Failure]) -> Table:
    cost = "that its segment did not last" if evaluation.protocol is Protocol.RESET else "that it gets wrong"
    note = f"The worst {len(titles)} of {len(failures):,}. A failure's cost is the fraction of its sequence {cost}."
    columns = [Column("Cost", 0), Column("First frame", 0, 0), Column("Last frame", 0, 0)]
    rows: dict[str, list[float | None]] = {
        title: [failure.cost, failure.start, failure.stop - 1] for title, failure in zip(titles, failures, strict=False)
    }
    return Table("failures", f"Failures of {evaluation.focus}", columns, rows, note, "Failure")
