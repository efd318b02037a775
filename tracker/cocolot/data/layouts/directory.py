"""One directory per sequence, with its label files: the toolkit's layout, LTIR, LaSOT, TLP, OTB and GOT-10k."""

import csv
import math
import re
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import numpy as np

from cocolot.data.annotations import ABSENCE_FILES, read_column, read_flags
from cocolot.data.cells import Cells
from cocolot.data.channels import FrameSource, list_visible, read_properties
from cocolot.data.got10k import parse_resolution, read_got10k_metadata
from cocolot.data.labels import read_labels
from cocolot.data.layouts.entry import Entry
from cocolot.data.sequence import Sequence, Target
from cocolot.errors import CocolotError
from cocolot.measures.arrays import Flags

LABEL_FILE = re.compile(r"groundtruth(?:_(.+))?\.txt")
RECT_FILE = re.compile(r"groundtruth_rect(?:\.(\d+))?\.txt")
# GOT-10k's visible fraction of the target, from 0 to 8.
GRADED_FILES = ("cover.label",)
# The property in which a workspace, whose sequences are all in one directory, stores their group.
GROUP_KEY = "cocolot.group"


def list_entries(path: Path) -> list[Entry]:
    if path.is_file():
        return [Entry(path.parent, lambda: [_read_sequence(path.parent.name, {None: path})])]
    paths = [
        file for file in sorted(path.glob("groundtruth*.txt")) if LABEL_FILE.fullmatch(file.name) and file.is_file()
    ]
    return [Entry(path, partial(_read_directory, path, paths))] if paths else []


@cache
def load_otb_table() -> dict[str, dict[str, str]]:
    """Return each OTB sequence's attributes and, where only a part is labelled, its first and last frame from 1."""
    rows = csv.DictReader((files(__package__) / "otb.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    return {row["name"]: row for row in rows}


def _read_directory(directory: Path, paths: list[Path]) -> list[Sequence]:
    if toolkit_paths := [path for path in paths if not RECT_FILE.fullmatch(path.name)]:
        return [_read_sequence(directory.name, _map_object_ids(toolkit_paths))]
    # One of the two files of OTB's Human4 is empty.
    paths = [path for path in paths if path.read_bytes().strip()] or paths
    ids = [path.suffixes[0][1:] if len(paths) > 1 and len(path.suffixes) > 1 else None for path in paths]
    return [
        _read_sequence(f"{directory.name}_{object_id}" if object_id else directory.name, {object_id: path})
        for object_id, path in zip(ids, paths, strict=True)
    ]


def _map_object_ids(paths: list[Path]) -> dict[str | None, Path]:
    """An id that starts with an underscore marks an ignored region."""
    by_id = {path.stem.partition("_")[2] or None: path for path in paths}
    named = [path for object_id, path in by_id.items() if object_id and not object_id.startswith("_")]
    if None in by_id and named:
        raise CocolotError(
            f"{named[0].parent} holds both groundtruth.txt and {named[-1].name}. Keep groundtruth.txt alone for one "
            "target, or name every target's file groundtruth_ID.txt."
        )
    if None not in by_id and not named:
        raise CocolotError(f"{paths[0].parent} labels only ignored regions. Add the target's groundtruth.txt.")
    return by_id


def _read_sequence(name: str, paths: dict[str | None, Path]) -> Sequence:
    first_path = next(iter(paths.values()))
    directory = first_path.parent
    labels = {object_id: read_labels(path, name) for object_id, path in paths.items()}
    longest = max(labels, key=lambda object_id: len(labels[object_id]))
    row_count = len(labels[longest])
    for object_id, path in paths.items():
        if len(labels[object_id]) != row_count:
            raise CocolotError(
                f"{path} has {len(labels[object_id])} rows, but {paths[longest].name} has {row_count}. Give one row "
                "for each frame."
            )

    tags, values, notes = _read_attributes(directory, row_count)
    labelled_range = None
    # TLP uses OTB's file name, and the name Basketball, but has six columns.
    otb_row = load_otb_table().get(name) if RECT_FILE.fullmatch(first_path.name) else None
    if otb_row and Cells.read(first_path).widths[0] == 4:
        tags = {attribute: np.ones(row_count, bool) for attribute in otb_row["attributes"].split(",")} | tags
        if otb_row["last_frame"]:
            span = range(int(otb_row["first_frame"]) - 1, int(otb_row["last_frame"]))
            labelled_range = span if len(span) == row_count else None
    absent = np.zeros(row_count, bool)
    for file_name in ABSENCE_FILES:
        if (directory / file_name).is_file():
            absent |= tags[Path(file_name).stem][:row_count]
    if (directory / "cover.label").is_file():
        absent |= np.equal(values["cover"][:row_count], 0)
    properties = read_properties(directory)
    metadata = read_got10k_metadata(directory) | properties
    frame_size = parse_resolution(metadata.get("resolution", ""))

    ignored_ids = [object_id for object_id in paths if object_id and object_id.startswith("_")]
    has_several_targets = len(paths) - len(ignored_ids) > 1
    objects = {}
    for object_id, path in paths.items():
        present = labels[object_id].mark_absent(absent) if absent.any() else labels[object_id]
        label_name = f"{name}_{object_id}" if has_several_targets else name
        target_id = object_id if label_name != directory.name else None
        objects[object_id] = Target(
            replace(present, name=label_name, tags=tags, frame_size=frame_size), path, target_id
        )
    return Sequence(
        name,
        FrameSource(directory, properties, labelled_range),
        targets=tuple(target for object_id, target in objects.items() if object_id not in ignored_ids),
        ignored_regions=tuple(objects[object_id] for object_id in ignored_ids),
        group=properties.get(GROUP_KEY, ""),
        values=values,
        metadata=metadata,
        notes=notes,
    )


def _read_attributes(directory: Path, row_count: int) -> tuple[dict[str, Flags], dict[str, list[float]], list[str]]:
    """Return `(tags, values, notes)`. In a test set, with one row of labels, they keep the lengths of their files."""
    tags, values, notes = {}, {}, []
    for path in list_visible(directory):
        if path.suffix == ".value" or path.name in GRADED_FILES:
            column = read_column(path)
            _check_length(path, len(column), row_count)
            values[path.stem] = [0 if math.isnan(value) else value for value in column]
        elif path.name in ABSENCE_FILES or path.suffix in (".tag", ".label"):
            flags = read_flags(path)
            # By the toolkit's convention, a tag's file may stop after the last frame that has the tag.
            if path.name in ABSENCE_FILES or any(flags[row_count:]):
                _check_length(path, len(flags), row_count)
            elif len(flags) < row_count:
                notes.append("A tag's file ends early, and the frames after its end count as untagged")
            flags += [False] * (row_count - len(flags))
            tags[path.stem] = np.array(flags[:row_count] if row_count > 1 else flags, bool)
    return tags, values, notes


def _check_length(path: Path, value_count: int, row_count: int) -> None:
    if value_count != row_count and row_count > 1:
        raise CocolotError(
            f"{path} has {value_count} values, but the labels have {row_count} rows. Give one for each frame."
        )
