"""Annotations in a table, which may also hold those of other videos."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from cocolot.errors import CocolotError, abridge
from cocolot.geometry.box import Box
from cocolot.media.frames import Source
from cocolot.media.read.columns import (
    COLUMN_SPELLINGS,
    SIZE_COLUMNS,
    SOURCE_SPELLINGS,
    check_frame_column,
    find_box_columns,
    normalize_header,
)
from cocolot.media.read.images import IMAGE_SUFFIXES
from cocolot.media.read.table import parse_number, read_table
from cocolot.media.targets import Annotation, Mark, check_pixel_units
from cocolot.media.times import parse_frame_index, parse_time

DEFAULT_ROLES = ("frame", "target", *SIZE_COLUMNS)
TEXT_ROLES = ("target", "video", "file", "mark")
MARKS: dict[str, Mark] = {"absent": "absent", "end": "end", "ends": "end"}
# The column names, without punctuation, under which a plain number is a time of a known unit.
TIME_COLUMN = re.compile(
    r"(start)?time|((start)?time(stamp)?|t)?(in)?(s|secs?|seconds|(?P<milliseconds>ms|milliseconds))"
)
type Row = dict[str, str]


@dataclass(frozen=True)
class BoxTable:
    """`rows` maps each line's location to its cells by role, and `labels` each role to its quoted column name."""

    path: Path
    rows: dict[str, Row]
    labels: dict[str, str]

    def parse_annotations(self, start: int, source: Source) -> list[Annotation]:
        """Return an annotation for each row that is about `source`. `start` is the default frame."""
        rows = self.rows
        for role in ("video", "file"):
            if role in self.labels:
                rows = _select_rows(rows, role, f"The column {self.labels[role]} of {self.path}", self.path, source)
        box_columns = find_box_columns([*self.labels]) or SIZE_COLUMNS
        box_labels = ", ".join(self.labels.get(role, role) for role in box_columns)
        annotations = []
        for location, row in rows.items():
            name, mark = row.get("target", ""), _parse_mark(row, location)
            frame_index = self._find_frame(row, location, start, source)
            if mark and frame_index is None:
                raise CocolotError(f"{location} has a mark but no frame. Give its frame or time.")
            frame_index = start if frame_index is None else frame_index
            if not mark or (mark == "end" and any(row[role] for role in box_columns)):
                box = _parse_box(row, box_columns, location)
                check_pixel_units(box, f"{location}, columns {box_labels}")
                annotations.append(Annotation(name, frame_index, box, location=location))
            if mark:
                annotations.append(Annotation(name, frame_index, mark=mark, location=location))
        return annotations

    def split_by_video(self) -> dict[Path, BoxTable]:
        """Return each video's rows. A relative path starts at the table's directory or else the current one."""
        if "video" not in self.labels:
            raise CocolotError(f"{self.path} has no column named video. Add one, or give a video as the input.")
        labels = {role: label for role, label in self.labels.items() if role != "video"}
        tables: dict[Path, BoxTable] = {}
        for location, row in self.rows.items():
            if not row["video"]:
                raise CocolotError(f"{location} names no video. Fill in the column {self.labels['video']}.")
            path = Path(os.path.expanduser(row["video"].replace("\\", "/")))  # noqa: PTH111
            if (self.path.parent / path).exists() or not path.exists():
                path = self.path.parent / path
            path = path.parent.resolve() / path.name  # A link keeps its name.
            tables.setdefault(path, BoxTable(self.path, {}, labels)).rows[location] = row
        return tables

    def _find_frame(self, row: Row, location: str, start: int, source: Source) -> int | None:
        if row.get("frame"):
            return parse_frame_index(row["frame"], location, source)
        if "file" in row:
            frame_index = _find_image_frame(row["file"], source, start, f"{location}, column {self.labels['file']}")
            if frame_index is not None:
                return frame_index
        if not re.search("[1-9]", text := row.get("time", "")):
            return 0 if text else None
        if parse_time(text) is None:
            column = re.sub(r"[\W_]", "", self.labels["time"].casefold())
            if not (match := TIME_COLUMN.fullmatch(column)):
                raise CocolotError(f"{location}: the column {self.labels['time']} has no known unit. Name it time (s).")
            text += "ms" if match["milliseconds"] else "s"
        return parse_frame_index(text, location, source)


def read_box_table(path: Path) -> BoxTable:
    table = read_table(path)
    if not any(re.search(r"\d", cell) for cells in table.rows for cell in cells):
        raise CocolotError(f"{path} holds no boxes. Write one x,y,w,h on each line.")
    named_columns = _find_named_columns(table.header, path) if table.header else {}
    rows: dict[str, Row] = {}
    for line_number, cells, text_cells in zip(table.line_numbers, table.rows, table.text_rows, strict=True):
        location = f"{path}, line {line_number}"
        if not any(cells):
            continue
        if table.header and any(cells[len(table.header) :]):
            raise CocolotError(f"{location} has more cells than the header. Put quotes around a name with a separator.")
        rows[location] = {
            role: (text_cells if role in TEXT_ROLES else cells)[index] if index < len(cells) else ""
            for role, index in (named_columns or _assume_columns(cells, location)).items()
        }
    labels = {role: repr(table.header[index]) for role, index in named_columns.items() if table.header}
    return BoxTable(path, rows, labels)


def _parse_mark(row: Row, location: str) -> Mark | None:
    """`visible` is read too, so that an edited track can be given back as a table."""
    if text := row.get("mark", "").casefold():
        if text not in MARKS:
            raise CocolotError(f"{location}: {row['mark']!r} is not a mark. Write absent or end, or leave it empty.")
        return MARKS[text]
    return "absent" if re.fullmatch(r"0+(\.0*)?|false|no", row.get("visible", "").casefold()) else None


def _find_named_columns(header: list[str], path: Path) -> dict[str, int]:
    names = normalize_header(header, path, COLUMN_SPELLINGS | SOURCE_SPELLINGS)
    if not find_box_columns(names):
        raise CocolotError(
            f"The header of {path}, {','.join(header)!r}, does not name a box. Name the columns x,y,w,h or "
            "x1,y1,x2,y2, in pixels, with x,y at the top left corner. Columns target and frame are optional."
        )
    check_frame_column(header, names, path)
    return {name: index for index, name in enumerate(names)}


def _assume_columns(cells: list[str], location: str) -> dict[str, int]:
    cell_count = max(index for index, cell in enumerate(cells, 1) if cell)
    # A fifth number might be a frame or a name, and come first or last.
    if cell_count in (4, 6) or (cell_count == 5 and not re.fullmatch(r"[-+.\d]*", cells[0])):
        return {role: index for index, role in enumerate(DEFAULT_ROLES[-cell_count:])}
    raise CocolotError(
        f"{location} has {cell_count} values, and the file has no header to say what they are. "
        "Write x,y,w,h or frame,target,x,y,w,h, or name the columns on the first line."
    )


def _parse_box(row: Row, roles: tuple[str, ...], location: str) -> Box:
    if missing_roles := [role for role in roles if not row[role]]:
        raise CocolotError(f"{location} has no value for {missing_roles[0]}. Fill it in, or remove the line.")
    x, y, third, fourth = (parse_number(row[role], location) for role in roles)
    return Box(x, y, third, fourth) if roles == SIZE_COLUMNS else Box(x, y, third - x, fourth - y)


def _select_rows(rows: dict[str, Row], role: str, column: str, table_path: Path, source: Source) -> dict[str, Row]:
    """Return the rows whose cell for `role` names `source`. A "file" column may name images instead of videos."""
    values = list(dict.fromkeys(row[role] for row in rows.values()))
    if values == [""] or (role == "file" and all(value.lower().endswith(IMAGE_SUFFIXES) for value in values)):
        return rows
    if "" in values:
        raise CocolotError(f"{column} is empty on some rows. Fill it in on every row.")
    for is_match in _list_match_rules(source.path, table_path.parent) if source.path else ():
        if matches := [value for value in values if is_match(PurePosixPath(value.replace("\\", "/")))]:
            if len({os.path.normpath(match) for match in matches}) > 1:
                raise CocolotError(f"{column} has several names for {source.name}: {abridge(matches)}. Use its path.")
            return {location: row for location, row in rows.items() if row[role] in matches}
    # A pipe or a stream has no name to compare, and a "file" column without a suffix may be about anything.
    if len(values) == 1 and (source.path is None or (role == "file" and not PurePosixPath(values[0]).suffix)):
        return rows
    raise CocolotError(
        f"{column} does not name {source.name}, but {abridge(values)}. "
        "Correct it, or keep one video's rows and remove the column."
    )


def _list_match_rules(source_path: Path, table_directory: Path) -> Iterator[Callable[[PurePosixPath], bool]]:
    """Yield tests of whether a cell names `source_path`, the strictest first."""
    source_path = Path(os.path.abspath(source_path))  # noqa: PTH100  # Unlike `resolve`, it keeps a link's name.
    parts = tuple(part.casefold() for part in source_path.parts)

    def is_same_file(value: PurePosixPath) -> bool:
        return any(
            os.path.realpath(base / value) == os.path.realpath(source_path) for base in (table_directory, Path())
        )

    def is_other_file(value: PurePosixPath) -> bool:
        return len(value.parts) > 1 and os.path.exists(table_directory / value)  # noqa: PTH110

    yield is_same_file
    yield lambda value: tuple(map(str.casefold, value.parts)) == parts[-len(value.parts) :]
    yield lambda value: value.name.casefold() == parts[-1] and not is_other_file(value)
    yield lambda value: value.name.casefold() == source_path.stem.casefold() and not is_other_file(value)
    # Data sets name a sequence by the directory that holds its `video.mp4`, `color` or `img`.
    yield lambda value: value.name.casefold() == source_path.parent.name.casefold()


def _find_image_frame(value: str, source: Source, start: int, location: str) -> int | None:
    """Return the frame that an image's name stands for, or None if it says nothing against `start`."""
    name = PurePosixPath(value.replace("\\", "/"))
    if name.suffix.lower() not in IMAGE_SUFFIXES:
        return None
    if source.series and (frame_index := source.series.find_frame(name.name)) is not None:
        return frame_index
    if source.series or (not start and any(int(digits) > 1 for digits in re.findall(r"\d+", name.stem)[-1:])):
        raise CocolotError(f"{location}: {value!r} is not a frame of {source.name}. Add a column named frame.")
    return None
