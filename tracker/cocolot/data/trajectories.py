"""One result file: a toolkit trajectory, as text or binary, or a table of boxes with confidences."""

import re
import struct
from pathlib import Path

import numpy as np

from cocolot.data.cells import Cells, is_frame_counter
from cocolot.data.labels import ParsedRegions, build_mask, parse_regions, sort_by_frame
from cocolot.errors import CocolotError, abridge
from cocolot.measures.arrays import Flags, Floats
from cocolot.measures.regions import compute_polygon_boxes, discard_empty_boxes
from cocolot.measures.runs import FAILURE, REGION, SKIPPED, START, Labels, Run
from cocolot.media.read.table import TRACK_COLUMNS

SHORT_COLUMNS = ["x", "y", "w", "h", "confidence"]
GEOMETRY_COLUMN = re.compile(r"frame|target|right|bottom|[xywh]\d*")
# Published results that differ in length from the distributed labels, by sequence name and label count.
# OTB starts Tiger1 on its sixth frame, and LaSOT dropped the end of monkey-17 after results had been published.
LATE_STARTS = {("tiger1", 354): 5}
SHORTENED_SEQUENCES = {("monkey-17", 2260)}


def read_run(path: Path, labels: Labels, target: str | None = None, short_length: int | None = None) -> Run:
    """Read the run in `path`, with the confidences and times stored beside it.

    `target` selects rows from a table of several targets. A file of `short_length` rows covers that many first frames.
    """
    confidence = None
    if path.suffix == ".bin":
        regions, location = _read_binary_regions(path), str(path)
    else:
        cells = sort_by_frame(_select_target(_infer_header(Cells.read(path)), target))
        regions = parse_regions(cells)
        confidence = _parse_confidence_column(cells, regions.boxes)
        location = f"{path}, line {cells.lines[min(len(labels), len(cells) - 1)] if len(cells) else 1}"
    boxes, row_count = discard_empty_boxes(regions.boxes), len(regions.boxes)
    key = labels.name.casefold(), len(labels)
    if row_count == short_length:
        labels = labels.select_frames(slice(row_count))
    offset = len(labels) - row_count
    if offset and offset != LATE_STARTS.get(key) and not (offset < 0 and key in SHORTENED_SEQUENCES):
        raise CocolotError(
            f"{location}: the file has {row_count} rows, and its sequence has {len(labels)} labelled frames. "
            "Give one row for every frame, the first included."
        )
    if confidence is None:
        confidence = _read_values(path.with_name(f"{path.stem}_confidence.value"), boxes)
    seconds = _read_values(path.with_name(f"{path.stem}_time.value"), boxes)
    if seconds is None:
        seconds = _read_got10k_times(path, row_count)
    run = Run(labels, boxes, regions.codes, confidence, seconds, regions.shapes)
    return _shift_run(run, offset) if offset else run


def _shift_run(run: Run, offset: int) -> Run:
    """Insert `offset` skipped frames before the start if it is positive, and drop the rows past the labels' end."""

    def shift(values: np.ndarray, fill: object) -> np.ndarray:
        padding = np.full((max(offset, 0), *values.shape[1:]), fill, values.dtype)
        return np.concatenate([padding, values])[: len(run.labels)]

    return Run(
        run.labels,
        shift(run.boxes, np.nan),
        shift(np.append(START, run.codes[1:]), SKIPPED),
        None if run.stated_confidence is None else shift(run.stated_confidence, np.nan),
        None if run.seconds is None else shift(run.seconds, np.nan),
        None if run.shapes is None else shift(run.shapes, None),
    )


def _infer_header(cells: Cells) -> Cells:
    """Name the columns of a table without a header, if their count is unambiguous."""
    if cells.header or not len(cells):
        return cells
    width = np.median(cells.widths)
    if width not in (len(SHORT_COLUMNS), len(TRACK_COLUMNS)) or "m" in cells.initials[cells.starts]:
        return cells
    if width == len(TRACK_COLUMNS):
        last_cells = {cells.texts[stop - 1] for stop in np.cumsum(cells.widths)}
        is_track_table = cells.path.suffix == ".csv" and last_cells <= {"0", "1"}
        return cells.replace_header(TRACK_COLUMNS) if is_track_table else cells
    named = cells.replace_header(SHORT_COLUMNS)
    if is_frame_counter(named.parse_column("x")) and (named.parse_column("confidence") > 1).all():
        return cells.replace_header(["frame", "x", "y", "w", "h"])
    return named


def _select_target(cells: Cells, target: str | None) -> Cells:
    if "target" not in cells.header:
        return cells
    column = cells.get_column("target")
    targets = list(dict.fromkeys(column))
    # A column such as `id` or `name` that never repeats identifies rows, not targets.
    if len(targets) == len(cells):
        return cells
    if target in targets:
        return cells.select_rows(np.flatnonzero(np.array(column) == target))
    if len(targets) > 1 or target is not None:
        parse_regions(cells)  # A row of words, such as units, is reported as that and not as a target.
        raise CocolotError(
            f"{cells.path} holds the targets {abridge(targets)}, and the labels are of {target or 'one target'}. "
            "Keep one target's rows, or name each target's labels groundtruth_TARGET.txt."
        )
    return cells


def _parse_confidence_column(cells: Cells, boxes: Floats) -> Floats | None:
    name = next((name for name in ("confidence", "visible") if name in cells.header), None)
    if name is None:
        if len(cells.header) > 4 and not all(map(GEOMETRY_COLUMN.fullmatch, cells.header)):
            raise CocolotError(
                f"{cells.path} has the columns {','.join(cells.header)}, and none named 'confidence'. Name them on "
                "the line right above the numbers."
            )
        return None
    confidence = cells.parse_column(name)
    is_missing = cells.find_empty(name) & _requires_value(discard_empty_boxes(boxes))
    cells.reject_rows(np.isinf(confidence) | is_missing, "Give the box a finite confidence.")
    return confidence


def _requires_value(boxes: Floats) -> Flags:
    return (np.arange(len(boxes)) > 0) & ~np.isnan(boxes[:, 0])


def _read_values(path: Path, boxes: Floats) -> Floats | None:
    """Read one number per frame. The toolkit writes a blank line for a missing value, so a blank line can be a row."""
    if not path.is_file():
        return None
    cells = Cells.read(path)
    cells.reject_rows(cells.widths != 1, "Write one number on each line, with a decimal point.")
    numbers = cells.parse_numbers()
    cells.reject_rows(np.isinf(numbers), "Write a finite number.")
    required_indices = np.flatnonzero(_requires_value(boxes))
    starts_blank = not path.read_text("utf-8-sig").partition("\n")[0].strip()
    if len(cells) == len(boxes) and not (starts_blank and cells.lines[-1] == len(boxes) + 1):
        frame_indices = np.arange(len(boxes))
    elif cells.lines.max(initial=0) <= len(boxes) and np.isin(required_indices, cells.lines - 1).all():
        frame_indices = cells.lines - 1
    elif len(cells) == len(required_indices) and (starts_blank or cells.lines[0] > 1):
        frame_indices = required_indices
    else:
        gaps = np.setdiff1d(required_indices, cells.lines - 1)
        raise CocolotError(
            f"{path}, line {gaps[0] + 1 if len(gaps) else len(boxes) + 1}: the file's {len(cells)} values do not fit "
            f"the {len(boxes)} frames. Give each frame a line, left blank only where the frame has no box."
        )
    values = np.full(len(boxes), np.nan)
    values[frame_indices] = numbers
    return values


def _read_got10k_times(trajectory_path: Path, frame_count: int) -> Floats | None:
    """Read this repetition's column of NAME_time.txt. Times are optional, so one that does not fit counts as absent."""
    name, _, repetition = trajectory_path.stem.rpartition("_")
    path = trajectory_path.with_name(f"{name}_time.txt")
    if not repetition.isdecimal() or not path.is_file():
        return None
    cells = Cells.read(path)
    if len(cells) != frame_count or not 1 <= int(repetition) <= cells.widths.min():
        return None
    return cells.parse_numbers()[cells.starts + int(repetition) - 1]


def _read_binary_regions(path: Path) -> ParsedRegions:
    data = path.read_bytes()
    offset = 0

    def unpack(layout: str) -> tuple:
        nonlocal offset
        values = struct.unpack_from(layout, data, offset)
        offset += struct.calcsize(layout)
        return values

    index, has_shapes = 0, False
    try:
        version, frame_count = unpack("<hI")
        if version != 1 or frame_count > len(data):
            raise ValueError
        boxes, codes = np.full((frame_count, 4), np.nan), np.full(frame_count, REGION)
        shapes = np.full(frame_count, None, object)
        for index in range(frame_count):
            match unpack("<B")[0]:
                case 0:
                    (code,) = unpack("<I")
                    codes[index] = code if code in (START, FAILURE) else SKIPPED
                case 1:
                    boxes[index] = unpack("<4f")
                case 2:
                    coordinates = np.array(unpack(f"<{2 * unpack('<H')[0]}f"))
                    if len(coordinates) >= 6:
                        boxes[index], shapes[index] = compute_polygon_boxes(coordinates), coordinates.reshape(-1, 2)
                        has_shapes = True
                case 3:
                    *window, run_count = unpack("<hhHHH")
                    shapes[index] = build_mask([*window, *unpack(f"<{run_count}H")])
                    boxes[index], has_shapes = shapes[index].box, True
                case _:
                    raise ValueError
    except struct.error, ValueError:
        raise CocolotError(
            f"{path} is truncated or is not a trajectory of boxes, polygons or masks, at frame {index}. "
            "Delete it and run the sequence again."
        ) from None
    return ParsedRegions(boxes, codes, shapes if has_shapes else None)
