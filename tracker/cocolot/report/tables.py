"""Tables of scores, for the page, for spreadsheets and for LaTeX. In each, a name stays text."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass

from cocolot.measures.scores import Scores
from cocolot.media.write.spreadsheet import escape_formula
from cocolot.report.columns import COLUMNS, Column, is_defined

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "\n": " ", "\r": " "}
)


@dataclass(frozen=True)
class Table:
    """`key` names the table's files. The best tracker is marked in each column, or in each row if they are columns."""

    key: str
    title: str
    columns: list[Column]
    rows: dict[str, list[float | None]]
    note: str = ""
    heading: str = "Tracker"

    @classmethod
    def from_scores(
        cls,
        key: str,
        title: str,
        scores: dict[str, Scores],
        names: Sequence[str],
        note: str = "",
        decimals: int | None = None,
    ) -> Table:
        """Build a row for each tracker. A column without any value is omitted."""
        names = [name for name in names if any(is_defined(row.get(name)) for row in scores.values())]
        columns = [COLUMNS[name]._replace(decimals=decimals or COLUMNS[name].decimals) for name in names]
        rows = {tracker: [row.get(name) for name in names] for tracker, row in scores.items()}
        return cls(key, title, columns, rows, note)

    @classmethod
    def from_breakdown(cls, heading: str, breakdown: dict[str, dict[str, Scores]], name: str) -> Table:
        """Build a table of the score `name`, with a column per tracker and a row per sequence or attribute."""
        columns = [COLUMNS[name]._replace(title=tracker) for tracker in breakdown]
        rows = {row: [scores[row][name] for scores in breakdown.values()] for row in next(iter(breakdown.values()))}
        title = f"{COLUMNS[name].title} by {heading.lower()}"
        return cls(f"{name}-by-{heading.lower()}", title, columns, rows, heading=heading)

    def format_cells(self) -> dict[str, list[tuple[str, bool]]]:
        """Return each value's text, and whether it is the best among two or more trackers that differ."""
        cells = {}
        for name, values in self.rows.items():
            row = []
            for index, (column, value) in enumerate(zip(self.columns, values, strict=True)):
                compared = [other[index] for other in self.rows.values()] if self.heading == "Tracker" else values
                signed = [column.direction * other for other in compared if is_defined(other)]
                is_best = is_defined(value) and min(signed) < column.direction * value == max(signed)
                row.append((column.format_value(value), bool(is_best)))
            cells[name] = row
        return cells

    def format_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow([self.heading, *(escape_formula(column.title) for column in self.columns)])
        for name, values in self.rows.items():
            writer.writerow([escape_formula(name), *(f"{value:.8g}" if is_defined(value) else "" for value in values)])
        return text.getvalue()

    def format_latex(self) -> str:
        """Return a bare `tabular`, which needs no package."""
        header = [self.heading, *(_escape_latex(column.title) for column in self.columns)]
        rows = [
            [_escape_latex(name), *(f"\\textbf{{{text}}}" if is_best else text for text, is_best in cells)]
            for name, cells in self.format_cells().items()
        ]
        first, *body = (" & ".join(row) + r" \\" for row in (header, *rows))
        comment = " ".join(f"% {self.title}. {self.note}".split())
        begin = f"\\begin{{tabular}}{{l{'r' * len(self.columns)}}}"
        return "\n".join([comment, begin, r"\hline", first, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _escape_latex(name: str) -> str:
    """The braces keep a leading [ or * from being read as an argument of the preceding line break."""
    text = name.translate(LATEX_ESCAPES)
    return f"{{{text}}}" if text.lstrip().startswith(("[", "*")) else text
