"""The table of a study's scores, with paired confidence intervals."""

from collections.abc import Iterable

import numpy as np

from cocolot.errors import CocolotError
from cocolot.measures.arrays import Floats, compute_mean
from cocolot.measures.comparison import estimate_interval, resample_scores
from cocolot.measures.confidence import compute_confidence_scores
from cocolot.measures.scores import Protocol
from cocolot.runs.study import Study
from cocolot.runs.text_tables import format_markdown_table

COMPARED_SCORES = ("average_overlap", "f_score")
ALL_GROUPS = "all"


def format_study(study: Study) -> str:
    """Return a Markdown table with 95% intervals. Differences are from the first tracker, on the same resamples."""
    if missing := [job for job in study if not job.is_finished(accept_other_release=True)]:
        raise CocolotError(f"There is no result {missing[0].get_path()}. Run the command without --no-run.")
    headings = ["Group", "Case", "Tracker", "AO", "F", "F at 0.5", "AO less the first's", "F less the first's"]
    rows = [[*headings, "Misses visible", "Hits visible", "Calibration error", *["J"] * study.use_masks]]
    for case, trackers in study.jobs.items():
        results = {name: [[job.read_result() for job in row] for row in jobs] for name, jobs in trackers.items()}
        for group, indices in _index_groups(sequence.group for sequence in study.sequences):
            selected = {name: [runs[index] for index in indices] for name, runs in results.items()}
            samples = [resample_scores(runs, Protocol.ONE_PASS) for runs in selected.values()]
            for (name, jobs), scores in zip(trackers.items(), samples, strict=True):
                cells = [_format_estimate(scores[key]) for key in COMPARED_SCORES]
                cells.append(_format_figure(scores["reported_f_score"][0]))
                cells += [
                    "" if scores is samples[0] else _format_estimate(scores[key] - samples[0][key], "+")
                    for key in COMPARED_SCORES
                ]
                cells += map(_format_figure, compute_confidence_scores(selected[name]))
                if study.use_masks:
                    # As in DAVIS, J leaves out the first and the last frame.
                    means = [compute_mean(job.read_mask_ious()[1:-1]) for index in indices for job in jobs[index]]
                    cells.append(_format_figure(compute_mean(means)))
                rows.append([group, case, name, *cells])
    return format_markdown_table(rows)


def _index_groups(groups: Iterable[str]) -> list[tuple[str, list[int]]]:
    """Return each group with its sequences' indices, followed by all sequences if there are several groups."""
    indices: dict[str, list[int]] = {}
    for index, group in enumerate(groups):
        indices.setdefault(group, []).append(index)
    named = [(group, members) for group, members in indices.items() if group]
    return named if len(named) == len(indices) == 1 else [*named, (ALL_GROUPS, list(range(index + 1)))]


def _format_figure(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}"


def _format_estimate(samples: Floats, sign: str = "") -> str:
    value, low, high = estimate_interval(samples)
    return f"{value:{sign}.3f} ({low:{sign}.2f} to {high:{sign}.2f})"
