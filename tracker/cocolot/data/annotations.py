"""The files beside the labels: per-frame flags and values, and lists of sequences."""

from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.media.read.table import parse_number, read_table

# LaSOT's and GOT-10k's flags for frames whose box means nothing.
ABSENCE_FILES = ("full_occlusion.txt", "out_of_view.txt", "absence.label")


def read_column(path: Path) -> list[float]:
    """A number for each frame, written down a column or, as LaSOT does, along one line."""
    table = read_table(path)
    values = []
    for cells, line in zip(table.rows, table.line_numbers, strict=True):
        if len(cells) > 1 and len(table.rows) > 1:
            raise CocolotError(f"{path}, line {line}: there are {len(cells)} columns. Give one number for each frame.")
        values += [parse_number(cell, f"{path}, line {line}") for cell in cells]
    return values


def read_flags(path: Path) -> list[bool]:
    values = read_column(path)
    for frame, value in enumerate(values, 1):
        if value not in (0, 1):
            raise CocolotError(f"{path}: the flag of frame {frame} is {value:g}. Write 0 or 1.")
    return [value == 1 for value in values]


def read_names(path: Path) -> list[str]:
    """A list of sequences, one a line. Names hold spaces and commas, so this is not a table."""
    return [name for line in _read_lines(path) if (name := line.replace("\\", "/").rstrip("/"))]


def _read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except UnicodeError:
        raise CocolotError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
