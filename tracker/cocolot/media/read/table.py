"""The reader of tables of numbers, as people type them and spreadsheets save them."""

import csv
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from cocolot.errors import CocolotError

TRACK_COLUMNS = ["frame", "target", "x", "y", "w", "h", "confidence", "visible"]
MISSING = {"nan", "-nan", "na", "n/a", "#n/a", "null", "none"}
NUMBER = re.compile(r"[-+\u2212]?((\d+[.,]?\d*|[.,]\d+)(e[-+\u2212]?\d+)?|inf(inity)?)", re.IGNORECASE)
MISTYPED_NUMBER = re.compile(r"[-+.]*\d\S*")
MASK_START = re.compile(r"m-?\d+")
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """`line_numbers` holds the line number of each of the `rows`, from 1, and `text_rows` their cells as typed.

    Blank lines are not rows. A line of bare separators between two rows is one, of empty cells, since that is how
    spreadsheets write missing values.
    """

    header: list[str] | None
    rows: list[list[str]]
    line_numbers: list[int]
    text_rows: list[list[str]]


def read_table(path: str | os.PathLike[str]) -> Table:
    """Cells are stripped, with decimal points and "nan" for NA and its like. Titles and comments are left out."""
    try:
        text = Path(path).read_text("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        lines = [
            _Line(index, *_split_line(line)) for index, line in enumerate(text.split("\n"), 1) if line.strip(" \x1a")
        ]
    except OSError as error:
        raise CocolotError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeError, csv.Error:
        raise CocolotError(f"{path} is not a table in UTF-8 text. Save it as CSV UTF-8.") from None
    max_number_count = max((line.number_count for line in lines), default=0)
    text_line_indices = {
        line.index
        for line in lines
        if 2 * line.number_count < max_number_count and line.number_count < line.filled_count
    }
    data = [line for line in lines if line.filled_count and line.index not in text_line_indices]
    if not data:
        return Table(None, [], [], [])
    lines_above = [line.strip_comment_sign() for line in lines if line.index < data[0].index]
    header = max(
        (line for line in reversed(lines_above) if line.can_be_header_of(data[0])),
        key=lambda line: (line.separator == data[0].separator, len(set(line.cells))),  # Units repeat; names do not.
        default=None,
    )
    # Words below a header are kept, for the caller to refuse: they may be a mistyped row.
    first_index = (
        next(line.index for line in lines if line.filled_count and line.index > header.index)
        if header
        else data[0].index
    )
    body = [
        line
        for line in lines
        if line.index >= first_index
        and (line.filled_count or line.index < data[-1].index)
        and not (line.index in text_line_indices and line.cells[0].startswith("#"))
    ]
    # Spreadsheets pad a table with empty columns on either side.
    used_columns = {index for line in (*body, header) if line for index, cell in enumerate(line.cells) if cell}
    columns = slice(min(used_columns), max(used_columns) + 1)
    rows = _convert_decimal_commas([line.cells[columns] for line in body])
    text_rows = [line.text_cells[columns] for line in body]
    return Table(header.text_cells[columns] if header else None, rows, [line.index for line in body], text_rows)


def split_cells(line: str) -> list[str]:
    """Splits at semicolons, tabs, commas or spaces: whichever gives the most numbers."""
    return list(map(_normalize_cell, _split_line(line)[0]))


def parse_number(cell: str, location: str) -> float:
    """A cell's value, NaN if it is empty. `location` names it in the error, as in "boxes.csv, line 3"."""
    try:
        return float(cell) if cell else math.nan
    except ValueError:
        raise CocolotError(
            f"{location}: {cell!r} is not a plain number. Write it like 1234.5, with no unit or thousands separator."
        ) from None


class _Line:
    def __init__(self, index: int, cells: list[str], separator: str) -> None:
        self.index, self.text_cells, self.separator = index, cells, separator
        self.cells = cells = list(map(_normalize_cell, cells))
        self.filled_count = sum(map(bool, cells))
        self.number_count = sum(map(_looks_numeric, cells)) + bool(MASK_START.fullmatch(cells[0]))

    def strip_comment_sign(self) -> _Line:
        """A header as NumPy writes it, behind a comment sign."""
        first_cell, *other_cells = self.text_cells
        if first_cell == "#" and self.separator == " ":
            return _Line(self.index, other_cells, " ")
        return _Line(self.index, [first_cell.removeprefix("#").strip() or first_cell, *other_cells], self.separator)

    def can_be_header_of(self, row: _Line) -> bool:
        """Tells a header from a title, which is split at other positions or fills few columns."""
        if self.separator == row.separator and self.separator != " ":
            return 2 * self.filled_count > row.filled_count
        return self.filled_count == row.filled_count and (self.separator != " " or row.separator in " \t")


def _split_line(line: str) -> tuple[list[str], str]:
    line = line.replace("\N{NO-BREAK SPACE}", " ").strip(" ")
    if line[:1] + line[-1:] in ("()", "[]"):
        line = line[1:-1].strip()
    splits = [
        ([cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))], separator)
        for separator in ";\t, "
        if separator in line
    ] or [([line.strip('"')], "")]
    cells, separator = max(splits, key=lambda split: (sum(map(_is_number, split[0])), not split[0][0].endswith(",")))
    return cells, separator


def _normalize_cell(cell: str) -> str:
    return "nan" if cell.lower() in MISSING else cell.replace("\N{MINUS SIGN}", "-")


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in MISSING


def _looks_numeric(cell: str) -> bool:
    return bool(MISTYPED_NUMBER.fullmatch(cell)) or _is_number(cell)


def _convert_decimal_commas(rows: list[list[str]]) -> list[list[str]]:
    """Where every comma might mark thousands, as in 1,234, the cells stay as they are and are refused as numbers."""
    commas = {cell for cells in rows for cell in cells if "," in cell and DECIMAL_COMMA.fullmatch(cell)}
    if all(map(MAYBE_THOUSANDS.fullmatch, commas)):
        return rows
    return [[cell.replace(",", ".") if cell in commas else cell for cell in cells] for cells in rows]
