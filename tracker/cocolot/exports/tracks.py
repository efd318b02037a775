"""The tracks in a CSV file that `cocolot track` wrote, or that a user has edited since."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cocolot.data.cells import Cells
from cocolot.data.labels import parse_regions
from cocolot.errors import CocolotError
from cocolot.measures.arrays import Flags, Floats, Integers
from cocolot.media.read.columns import check_frame_column, find_box_columns, normalize_header
from cocolot.media.read.table import read_table
from cocolot.media.targets import MAX_NAME
from cocolot.media.write.spreadsheet import escape_formula

DEFAULT_TARGET = "1"
VISIBLE_VALUES = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
# XML cannot hold most of these, and the others end a line.
FORBIDDEN_CHARACTER = re.compile(r"[\x00-\x1f\x85\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class Track:
    """One target's rows, in order of `frame_indices`. `boxes` holds x, y, w, h, and may be NaN unless `visible`.

    `extra_columns` holds the cells of the other columns that were asked for.
    """

    name: str
    frame_indices: Integers
    boxes: Floats
    confidences: Floats
    visible: Flags
    class_name: str = ""
    extra_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)


def read_tracks(path: Path, extra_column_names: Sequence[str] = ()) -> list[Track]:
    """Return the tracks in order of their first rows. Only the frame and the box are required columns."""
    table = read_table(path)
    header = normalize_header(table.header or [], path)
    if "frame" not in header or not find_box_columns(header):
        raise CocolotError(
            f"{path} holds no rows under a header with the columns frame,x,y,w,h. Give the CSV file that "
            "`cocolot track --out` wrote."
        )
    check_frame_column(table.header or [], header, path)
    row_indices = [index for index, row in enumerate(table.rows) if any(row)]
    rows = [table.rows[index] for index in row_indices]
    widths, line_numbers = np.array([len(row) for row in rows]), np.take(table.line_numbers, row_indices)
    cells = Cells(path, header, widths, line_numbers, [cell for row in rows for cell in row])
    frame_indices, boxes, confidences, visible = _parse_values(cells)

    def get_texts(column: str, default: str) -> list[str]:
        if column not in header:
            return [default] * len(rows)
        return [table.text_rows[index][header.index(column)] for index in row_indices]

    names, class_names = get_texts("target", DEFAULT_TARGET), get_texts("class", "")
    cells.reject_rows(np.equal(names, ""), "Give the target's name.")
    extra_texts = {column: get_texts(column, "") for column in extra_column_names if column in header}
    indices_by_name: dict[str, list[int]] = {}
    for index in np.argsort(frame_indices, kind="stable").tolist():
        indices_by_name.setdefault(names[index], []).append(index)
    tracks: dict[str, Track] = {}
    for escaped_name, indices in indices_by_name.items():
        location = f"{path}, line {line_numbers[indices[0]]}"
        name = validate_name(unescape_formula(escaped_name), location)
        key = normalize_name(name)
        if other := tracks.get(key):
            raise CocolotError(f"{location}: the targets {name!r} and {other.name!r} read alike. Rename one.")
        is_repeated = np.zeros(len(rows), bool)
        is_repeated[indices[1:]] = np.diff(frame_indices[indices]) == 0
        cells.reject_rows(is_repeated, "This target has another row on this frame. Keep one, of one video.")
        class_name, *other_classes = sorted({class_names[index] for index in indices} - {""}) or [""]
        if other_classes:
            raise CocolotError(f"{path}: {name!r} has the classes {class_name!r} and {other_classes[0]!r}. Keep one.")
        class_name = class_name and validate_name(unescape_formula(class_name), location)
        extra_columns = {column: [texts[index] for index in indices] for column, texts in extra_texts.items()}
        tracks[key] = Track(
            name,
            frame_indices[indices],
            boxes[indices],
            confidences[indices],
            visible[indices],
            class_name,
            extra_columns,
        )
    return list(tracks.values())


def validate_name(name: str, location: str) -> str:
    """Return the `name` of a target or a class, unless some export format cannot hold it."""
    if not 0 < len(name) <= MAX_NAME or FORBIDDEN_CHARACTER.search(name):
        raise CocolotError(f"{location}: {name!r} is not plain text of 1 to {MAX_NAME} characters. Change the name.")
    return name


def normalize_name(name: str) -> str:
    """Return a value that is equal for names that read alike."""
    return unicodedata.normalize("NFC", name).casefold()


def find_run_ends(frame_indices: Sequence[int] | Integers) -> Flags:
    """Return whether each of the increasing `frame_indices` is the last of a run of consecutive ones."""
    return np.diff(frame_indices, append=-1) != 1


def _parse_values(cells: Cells) -> tuple[Integers, Floats, Floats, Flags]:
    """Return each row's `(frame_index, box, confidence, visible)`."""
    frame_indices = cells.parse_column("frame")
    is_valid = (frame_indices >= 0) & (frame_indices < 2**53) & (frame_indices == np.floor(frame_indices))
    cells.reject_rows(~is_valid, "The frame must be an integer >= 0.")
    boxes = parse_regions(cells).boxes
    visible = ~np.isnan(boxes).all(axis=1)
    if "visible" in cells.header:
        flags = [VISIBLE_VALUES.get(text.lower()) for text in cells.get_column("visible")]
        cells.reject_rows(np.array([flag is None for flag in flags]), "Write 0 or 1 for visible.")
        visible = np.array(flags, bool)
    has_box = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    cells.reject_rows(visible & ~has_box, "A visible target needs a box with w > 0 and h > 0.")
    boxes[~has_box] = np.nan
    confidences = cells.parse_column("confidence") if "confidence" in cells.header else np.full(len(cells), np.nan)
    cells.reject_rows(np.isinf(confidences), "The confidence must be finite.")
    return frame_indices.astype(np.int64), boxes, np.where(np.isnan(confidences), visible, confidences), visible


def unescape_formula(name: str) -> str:
    return name[1:] if escape_formula(name[1:]) == name else name
