"""The paper's ablation tables, and their text with measured scores beside the published ones."""

from collections.abc import Mapping
from typing import NamedTuple

from cocolot.measures.runs import Run
from cocolot.measures.scores import compute_tracking_scores
from cocolot.runs.text_tables import format_markdown_table, format_text_table

ALONE = ("first-alone", "second-alone")
MEASURES = {"f_score": "F", "precision": "Pr", "recall": "Re"}


class Row(NamedTuple):
    """`name` is one of ALONE or a preset under ablation/. `paper` holds F, precision and recall on LTB-50."""

    name: str
    title: str
    paper: tuple[float, ...]


class Table(NamedTuple):
    title: str
    rows: tuple[Row, ...]


_MEMBERS = (
    Row(ALONE[0], "First member alone", (0.696, 0.708, 0.685)),
    Row(ALONE[1], "Second member alone", (0.671, 0.691, 0.652)),
)
_FULL = 0.735, 0.741, 0.729
TABLES = {
    "I": Table(
        "what each step adds",
        (
            *_MEMBERS,
            Row("verifier", "Higher verifier score", (0.706, 0.697, 0.715)),
            Row("fused-uncorrected", "Fused score, no correction", (0.710, 0.709, 0.711)),
            Row("fused", "Fused score", (0.719, 0.724, 0.714)),
            Row("vote-uncorrected", "Presence vote, no correction", (0.712, 0.714, 0.712)),
            Row("vote", "Presence vote", (0.722, 0.728, 0.717)),
            Row("vote-narrow", "+ adaptive search area", (0.730, 0.741, 0.719)),
            Row("full", "+ aspect-ratio check", _FULL),
        ),
    ),
    "II": Table(
        "other ways to fuse",
        (
            *_MEMBERS,
            Row("average", "Average", (0.671, 0.723, 0.626)),
            Row("average-corrected", "Average, correcting both", (0.704, 0.711, 0.698)),
            Row("confidence", "Higher confidence", (0.705, 0.703, 0.706)),
            Row("confidence-corrected", "Higher confidence, correcting the other", (0.675, 0.687, 0.675)),
            Row("full", "The paper's full policy", _FULL),
        ),
    ),
    "IV": Table(
        "the frames in the vote",
        tuple(
            Row(f"window-{frames}", f"T = {frames}", (f_score,))
            for frames, f_score in {1: 0.728, 2: 0.732, 5: 0.735, 10: 0.734, 20: 0.719}.items()
        ),
    ),
}


def format_ablation_table(
    number: str, runs: Mapping[str, list[Run]], sequence_count: int, markdown: bool = False
) -> str:
    """`runs` holds each row's finished runs, out of that many `sequence_count`."""
    title, rows = TABLES[number]
    is_partial = any(len(runs[row.name]) < sequence_count for row in rows)
    measures = list(MEASURES.values())
    cells = [["Variant", *measures, *(f"Paper {name}" for name in measures[: len(rows[0].paper)]), "Sequences"]]
    for row in rows:
        finished_runs = runs[row.name]
        scores = compute_tracking_scores([[run] for run in finished_runs]) if finished_runs else None
        measured = [f"{scores[name]:.3f}" if scores else "-" for name in MEASURES]
        cells.append(
            [
                row.title,
                *measured,
                *(f"{value:.3f}" for value in row.paper),
                f"{len(finished_runs)} of {sequence_count}",
            ]
        )
    cells = cells if is_partial else [line[:-1] for line in cells]
    heading = f"Table {number}: {title}" + (" (partial: unfinished rows cannot be compared)" if is_partial else "")
    return f"### {heading}\n\n{format_markdown_table(cells)}" if markdown else f"{heading}\n{format_text_table(cells)}"
