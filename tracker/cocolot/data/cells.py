"""A table's cells as arrays of numbers, with errors that name the file and the line."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from cocolot.errors import CocolotError
from cocolot.measures.arrays import Flags, Floats, Integers
from cocolot.media.read.columns import normalize_header
from cocolot.media.read.table import parse_number, read_table

PLAIN_HEADER = re.compile(rb"(?!nan,)[a-z]+(,[a-z]+)+\r?\n")
PLAIN_BYTES = b"0123456789.,+-enam\n"
# JSON parsers spell nan as NaN.
CAPITAL_N = bytes.maketrans(b"n", b"N")
MAX_QUOTED_CELLS = 10


@dataclass(frozen=True)
class Cells:
    """All rows' cells in one flat list. `widths` and `lines` hold each row's cell count and line number.

    If every cell is a plain number, apart from the m that starts a mask, `values` holds them all and `source` is
    their text, joined by commas.
    """

    path: Path
    header: list[str]
    widths: Integers
    lines: Integers
    source: list[str] | bytes
    values: Floats | None = None

    @classmethod
    def read(cls, path: Path) -> Cells:
        cells = cls._read_plain_numbers(path)
        return cls._read_any_table(path) if cells is None else cells

    @classmethod
    def _read_plain_numbers(cls, path: Path) -> Cells | None:
        """Fast path: comma-separated numbers are parsed as one JSON array, without a string for each cell."""
        data = path.read_bytes() if path.is_file() else b""
        header = PLAIN_HEADER.match(data)
        body = (data[header.end() :] if header else data).rstrip(b"\r\n") + b"\n"
        # A search for one byte is much faster than a replacement of several.
        body = body.replace(b"\r\n", b"\n") if b"\r" in body else body
        if body.translate(None, PLAIN_BYTES) or body.isspace() or (header and b"m" in body):
            return None
        characters = np.frombuffer(body, np.uint8)
        line_ends = np.flatnonzero(characters == ord("\n"))
        row_indices = np.flatnonzero(np.diff(line_ends, prepend=-1) > 1)
        has_gaps = row_indices[-1] - row_indices[0] >= len(row_indices)
        joined = b",".join(body.split()) if has_gaps else body.strip().replace(b"\n", b",")
        numbers = b",".join(row.removeprefix(b"m") for row in body.split()) if b"m" in joined else joined
        try:
            values = np.fromiter(from_json(b"[%b]" % numbers.translate(CAPITAL_N)), np.float64)
        except ValueError, OverflowError:
            return None
        widths = np.diff(np.searchsorted(np.flatnonzero(characters == ord(",")), line_ends), prepend=0) + 1
        if not len(values):
            return None
        names = normalize_header(header[0].decode().split(","), path) if header else []
        return cls(path, names, widths[row_indices], row_indices + (2 if header else 1), joined, values)

    @classmethod
    def _read_any_table(cls, path: Path) -> Cells:
        table = read_table(path)
        widths, lines = np.array([len(row) for row in table.rows], np.int64), np.array(table.line_numbers, np.int64)
        names = normalize_header(table.header or [], path)
        return cls(path, names, widths, lines, list(chain.from_iterable(table.rows)))

    def __len__(self) -> int:
        return len(self.widths)

    @cached_property
    def texts(self) -> list[str]:
        return self.source.decode().split(",") if isinstance(self.source, bytes) else self.source

    @cached_property
    def starts(self) -> Integers:
        """The index of each row's first cell."""
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def initials(self) -> NDArray[np.str_]:
        """Each cell's first character, which identifies empty cells and masks; "0" may stand for any digit or sign."""
        if isinstance(self.source, list):
            return np.array(self.source, "U1")
        if b"m" not in self.source:
            return np.full(self.widths.sum(), "0")
        characters = np.frombuffer(b"," + self.source, "S1")
        return characters[np.flatnonzero(characters == b",") + 1].astype("U1")

    def parse_numbers(self) -> Floats:
        """Return every cell's value; NaN for an empty cell."""
        return self._parse(self.texts, np.repeat(self.lines, self.widths)) if self.values is None else self.values

    def parse_column(self, name: str) -> Floats:
        if self.values is None:
            return self._parse(self.get_column(name), self.lines)
        return self.values[self._get_slice(name)]

    def get_column(self, name: str) -> list[str]:
        return self.texts[self._get_slice(name)]

    def find_empty(self, name: str) -> Flags:
        return self.initials[self._get_slice(name)] == ""

    def replace_header(self, header: list[str]) -> Cells:
        return replace(self, header=header)

    def select_rows(self, indices: Integers) -> Cells:
        spans = zip(self.starts[indices].tolist(), self.widths[indices].tolist(), strict=True)
        texts = [text for start, width in spans for text in self.texts[start : start + width]]
        return Cells(self.path, self.header, self.widths[indices], self.lines[indices], texts)

    def reject_rows(self, invalid: Flags, hint: str) -> None:
        """Raise for the first row that is `invalid`, if any."""
        if invalid.any():
            index = int(invalid.argmax())
            start, width = self.starts[index], self.widths[index]
            quoted = ",".join(self.texts[start : start + min(width, MAX_QUOTED_CELLS)])
            quoted += "..." * int(width > MAX_QUOTED_CELLS)
            columns = f"{width} column{'s' if width != 1 else ''}"
            raise CocolotError(f"{self.path}, line {self.lines[index]}: cannot use {quoted!r} ({columns}). {hint}")

    def _get_slice(self, name: str) -> slice:
        width = len(self.header)
        self.reject_rows(self.widths != width, f"Every row needs the {width} columns {','.join(self.header)}.")
        if self.header.count(name) > 1:
            raise CocolotError(f"{self.path} has two columns named {name!r}. Remove or rename one.")
        return slice(self.header.index(name), None, width)

    def _parse(self, texts: list[str], lines: Integers) -> Floats:
        try:
            return np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            return np.array(
                [parse_number(text, f"{self.path}, line {n}") for text, n in zip(texts, lines, strict=True)]
            )


def is_frame_counter(values: Floats) -> bool:
    """Whether `values` are consecutive integers."""
    return len(values) > 1 and values[0].is_integer() and np.array_equal(values, values[0] + np.arange(len(values)))
