"""Scores as text, for a terminal and for the page."""

import math

from cocolot.measures.comparison import MIN_SEQUENCE_COUNT, Estimate
from cocolot.measures.scores import Scores
from cocolot.report.columns import COLUMNS, format_score, is_defined
from cocolot.runs.text_tables import format_text_table

# The columns of a breakdown, by its first. The first of these that the scores have is used.
BREAKDOWN_COLUMNS: tuple[tuple[str, ...], ...] = (
    ("f_score", "precision", "recall", "average_overlap", "frames"),
    ("failures", "accuracy", "failures_per_100", "frames"),
    ("redetection_success", "redetection_delay"),
)
BREAKDOWNS = {"sequences": "Sequence", "groups": "Group", "attributes": "Attribute"}


def format_scores(trackers: dict[str, Scores]) -> str:
    """Return a table for each breakdown, then the scores of all sequences. Several trackers stand side by side."""
    first = next(iter(trackers.values()))
    tables = []
    for key, heading in BREAKDOWNS.items():
        if len(first.get(key, ())) > (key == "attributes"):
            tables.append(_format_breakdown(heading, {name: scores[key] for name, scores in trackers.items()}))
    rows = [[f"All sequences ({len(first['sequences'])})", *(trackers if len(trackers) > 1 else [""])]]
    for name, column in COLUMNS.items():
        values = [scores.get(name) for scores in trackers.values()]
        if any(map(is_defined, values)) and name not in ("eao_low", "eao_high"):
            suffix = f" (over lengths {first['eao_low']} to {first['eao_high']})" if name == "eao" else ""
            rows.append([column.title + suffix, *map(column.format_value, values)])
    return "\n\n".join([*tables, format_text_table(rows)])


def describe_difference(focus: str, other: str, score_name: str, difference: Estimate) -> str:
    """Say whether `focus` is better than `other`, given their paired `difference` in a score where higher is better."""
    figure = f"{COLUMNS[score_name].title} {difference.value:+.3f}"
    if math.isnan(difference.low):
        return f"{focus} against {other}: {figure}. An interval needs {MIN_SEQUENCE_COUNT} sequences."
    # Rounding keeps floating-point noise between equal trackers from counting as a difference.
    low, high = round(difference.low, 9), round(difference.high, 9)
    verdict = "is better than" if low > 0 else "is worse than" if high < 0 else "does not clearly differ from"
    return f"{focus} {verdict} {other}: {figure} (95% interval {low:+.3f} to {high:+.3f})."


def _format_breakdown(heading: str, trackers: dict[str, dict[str, Scores]]) -> str:
    """One tracker gets several scores as columns, and several trackers get one score each."""
    first = next(iter(trackers.values()))
    names = next(names for names in BREAKDOWN_COLUMNS if names[0] in next(iter(first.values())))
    if len(trackers) == 1:
        header = [heading, *(COLUMNS[name].title for name in names)]
    else:
        header, names = [f"{COLUMNS[names[0]].title} by {heading.lower()}", *trackers], names[:1]
    rows = [[key, *(format_score(name, t[key][name]) for t in trackers.values() for name in names)] for key in first]
    return format_text_table([header, *rows])
