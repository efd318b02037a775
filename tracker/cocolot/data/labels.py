"""The one parser of regions in text files, for labels and results, and the writer of the toolkit's notation."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cocolot.data.cells import Cells, is_frame_counter
from cocolot.errors import CocolotError
from cocolot.measures.arrays import Floats, Integers
from cocolot.measures.regions import Mask, Shapes, compute_polygon_boxes, discard_empty_boxes
from cocolot.measures.runs import EMPTY, FAILURE, REGION, SKIPPED, START, Labels
from cocolot.media.read.columns import find_box_columns

TLP_COLUMNS = ["frame", "x", "y", "w", "h", "lost"]
# The columns that flag absence, each with the value that means absent.
ABSENCE_COLUMNS = {"lost": 1, "absent": 1, "visible": 0}
# The toolkit's binary format stores a mask's window in 16 bits.
MAX_MASK_SIDE = 65535
FINITE_HINT = "Write finite numbers, or nan for no target."
ROW_HINT = "Write x,y,w,h, a polygon's corners or a mask on each line, and nan,nan,nan,nan for no target."
MASK_HINT = f"This is not a whole mask. Write mX,Y,W,H, with sides up to {MAX_MASK_SIDE}, then run lengths that fit."


class ParsedRegions(NamedTuple):
    """One item per row. `boxes` may have no area; `codes` is REGION except for the toolkit's one-number rows."""

    boxes: Floats
    codes: Integers
    shapes: Shapes | None


def read_labels(path: str | os.PathLike[str], name: str = "") -> Labels:
    """Read one target's label file. NaN, a region without area and the code 1 mean absent; 0 means unlabelled."""
    cells = Cells.read(Path(path))
    if not len(cells):
        raise CocolotError(f"{path} holds no boxes. {ROW_HINT}")
    has_six_columns = np.median(cells.widths) == 6 and "m" not in cells.initials[cells.starts]
    if not cells.header and has_six_columns and is_frame_counter(cells.parse_numbers()[cells.starts]):
        cells = cells.replace_header(TLP_COLUMNS)
    cells = sort_by_frame(cells)
    raw_boxes, codes, shapes = parse_regions(cells)
    boxes = discard_empty_boxes(raw_boxes)
    codes[np.isnan(boxes[:, 0]) & ~np.isnan(raw_boxes).any(axis=1)] = EMPTY
    labels = Labels(name, boxes, shapes=shapes, codes=codes)
    for column, absent_value in ABSENCE_COLUMNS.items():
        if column in cells.header:
            flags = cells.parse_column(column)
            cells.reject_rows(~np.isin(flags, (0, 1)), f"Write 0 or 1 for {column!r}.")
            labels = labels.mark_absent(flags == absent_value)
    return labels


def read_boxes(path: str | os.PathLike[str]) -> Floats:
    """Read a label file's x, y, w, h bounding boxes, with NaN for frames without one."""
    return read_labels(path).boxes


def format_regions(labels: Labels) -> list[str]:
    """Return one line per frame, which the toolkit parses to the same kind of region as the original file's."""
    lines = []
    for index, box in enumerate(labels.boxes.tolist()):
        shape = None if labels.shapes is None else labels.shapes[index]
        code = REGION if labels.codes is None else labels.codes[index]
        if isinstance(shape, Mask):
            values = [shape.x, shape.y, shape.width, shape.height, *shape.run_lengths.tolist()]
            lines.append("m" + ",".join(map(str, values)))
        elif code == REGION:
            lines.append(",".join(f"{value:.12g}" for value in (box if shape is None else shape.flat)))
        else:
            lines.append("0,0,0,0" if code == EMPTY else str(code))
    return lines


def sort_by_frame(cells: Cells) -> Cells:
    """Sort by the column `frame`, if there is one. Its values must be consecutive."""
    if "frame" not in cells.header:
        return cells
    frame_indices = cells.parse_column("frame")
    if is_frame_counter(frame_indices):
        return cells
    cells.reject_rows(~np.isfinite(frame_indices), "Give the frame's number.")
    order = np.argsort(frame_indices, kind="stable")
    cells = cells.select_rows(order)
    steps = np.diff(frame_indices[order], prepend=frame_indices[order[:1]] - 1)
    cells.reject_rows(steps != 1, "Give each frame once, and leave none out.")
    return cells


def parse_regions(cells: Cells) -> ParsedRegions:
    """Parse by column name if the header names a box, and otherwise by each row's cell count."""
    if columns := find_box_columns(cells.header):
        return ParsedRegions(_parse_named_boxes(cells, columns), np.full(len(cells), REGION), None)
    if {"cx", "xc", "frame", "confidence"} & set(cells.header):
        raise CocolotError(
            f"{cells.path} has the columns {','.join(cells.header)}. Name the box's columns x,y,w,h: its left, top, "
            "width and height."
        )
    return _parse_positional_regions(cells)


def build_mask(values: Floats | list[int]) -> Mask:
    """Build a mask from x, y, w, h and run lengths. Raise ValueError unless they are integers that fit the window."""
    numbers = np.asarray(values, np.float64)
    if len(numbers) < 4 or not (np.abs(numbers[:4]) <= MAX_MASK_SIDE).all() or not (numbers[2:] >= 0).all():
        raise ValueError(MASK_HINT)
    if numbers[4:].sum() > numbers[2] * numbers[3] or (numbers % 1).any():
        raise ValueError(MASK_HINT)
    x, y, width, height = map(int, numbers[:4])
    return Mask(x, y, width, height, numbers[4:].astype(np.int64))


def _parse_named_boxes(cells: Cells, columns: tuple[str, ...]) -> Floats:
    boxes = np.column_stack([cells.parse_column(name) for name in columns])
    has_empty_cell = np.any([cells.find_empty(name) for name in columns], axis=0)
    hint = f"Give all of {','.join(columns)}, or none of them for no target."
    cells.reject_rows(has_empty_cell & ~np.isnan(boxes).all(axis=1), hint)
    cells.reject_rows(np.isinf(boxes).sum(axis=1) > 0, FINITE_HINT)
    if "right" in columns:
        boxes[:, 2:] -= boxes[:, :2]
    return boxes


def _parse_positional_regions(cells: Cells) -> ParsedRegions:
    starts, widths = cells.starts, cells.widths
    is_mask = cells.initials[starts] == "m"
    if is_mask.any() and cells.values is None:
        values = replace(cells, source=[text.removeprefix("m") for text in cells.texts]).parse_numbers()
    else:
        values = cells.parse_numbers()
    is_nan = np.logical_and.reduceat(np.isnan(values), starts) if len(cells) else is_mask
    is_code = ~is_mask & (widths == 1) & np.isin(values[starts], (SKIPPED, START, FAILURE))
    is_box = ~is_mask & (widths == 4)
    is_polygon = ~is_mask & (widths >= 8) & (widths % 2 == 0)
    cells.reject_rows(~(is_box | is_polygon | is_code | is_mask | (is_nan & (widths == 1))), ROW_HINT)
    if cells.values is None:
        cells.reject_rows(np.logical_or.reduceat(cells.initials == "", starts) & ~is_nan, ROW_HINT)
    if np.isinf(values).any():
        cells.reject_rows(np.logical_or.reduceat(np.isinf(values), starts), FINITE_HINT)

    boxes, shapes = np.full((len(cells), 4), np.nan), np.full(len(cells), None, object)
    boxes[is_box] = values[np.repeat(is_box, widths)].reshape(-1, 4)
    for width in set(widths[is_polygon].tolist()):
        indices = np.flatnonzero(is_polygon & (widths == width))
        coordinates = values[starts[indices, None] + np.arange(width)]
        boxes[indices] = compute_polygon_boxes(coordinates)
        has_area = ~np.isnan(discard_empty_boxes(boxes[indices])[:, 0])
        shapes[indices[has_area]] = np.fromiter(coordinates.reshape(len(indices), -1, 2)[has_area], object)
    for index in np.flatnonzero(is_mask):
        try:
            shapes[index] = build_mask(values[starts[index] : starts[index] + widths[index]])
        except ValueError:
            cells.reject_rows(np.arange(len(cells)) == index, MASK_HINT)
        boxes[index] = shapes[index].box
    codes = np.where(is_code, values[starts], REGION).astype(np.int64)
    return ParsedRegions(boxes, codes, shapes if (is_polygon | is_mask).any() else None)
