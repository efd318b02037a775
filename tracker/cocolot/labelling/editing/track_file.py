"""The track that is being edited, as a CSV file for `cocolot export` and a table for `cocolot track --boxes`.

The track alone holds the whole state, so replacing it is an atomic commit. Its column `status` holds the `Status` of
each row, and `pending` the directions in which tracking has to continue from that row.
"""

import csv
import io
import math
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from cocolot.errors import CocolotError
from cocolot.exports.indexed_video import IndexedVideo
from cocolot.exports.tracked_video import TrackedVideo
from cocolot.exports.tracks import Track, read_tracks
from cocolot.labelling.editing.target import Cursor, Direction, Status, Target, next_serial
from cocolot.media.write.atomic import write_atomically
from cocolot.media.write.guard import check_output, name_write_errors
from cocolot.media.write.rows import CSV_HEADER
from cocolot.media.write.spreadsheet import escape_formula

TRACK_HEADER = f"{CSV_HEADER.rstrip()},class,status,pending\n".encode()
TABLE_HEADER = b"frame,target,x,y,w,h,mark\n"
STATUS_NAMES = [status.name.lower() for status in Status]
PENDING_DIRECTIONS = {"forward": (1,), "backward": (-1,), "both": (-1, 1)}
# The track's text is cached in blocks of this many frames.
BLOCK_FRAME_COUNT = 256


class TrackFile:
    """Locks `path` until `close`, and reads it if it exists. `targets` are as they were read.

    A file that this class did not write is copied to a name with `.original` before it is first replaced.
    """

    def __init__(self, path: Path, video_path: str | os.PathLike[str], fps: float | None = None) -> None:
        if path.suffix.lower() != ".csv":
            raise CocolotError(f"--track must be a file whose name ends in .csv, got {path}.")
        self.path, self.table_path = path, path.with_suffix(".corrections.csv")
        self._blocks: dict[int, tuple[object, bytes]] = {}
        for output_path in (self.path, self.table_path):
            check_output(output_path, "--track", [Path(video_path)])
        with ExitStack() as stack:
            self._acquire_lock(stack)
            self._file_state = _get_file_state(path)
            is_own_format = _starts_with(path, TRACK_HEADER)
            is_empty = not path.exists() or path.stat().st_size == (len(TRACK_HEADER) if is_own_format else 0)
            tracks = [] if is_empty else read_tracks(path, ("status", "pending"))
            self.video = TrackedVideo(tracks, video_path, fps=fps) if tracks else IndexedVideo(video_path, fps)
            self.is_stored = np.isin(np.arange(len(self.video.times)), self.video.stored_frame_indices)
            self.targets = [self._create_target(track) for track in tracks]
            self._foreign_paths = [] if is_own_format else [self.path, self.table_path]
            self.close = stack.pop_all().close

    def save_targets(self, targets: Sequence[Target]) -> None:
        """Replace both files. Raises, and changes neither, if another program has changed the track."""
        if _get_file_state(self.path) != self._file_state:
            raise CocolotError(
                f"Another program has changed {self.path}, so nothing was saved. "
                "Start `cocolot review` again to load that version."
            )
        with name_write_errors(self.path):
            while self._foreign_paths:
                _copy_original(self._foreign_paths[-1])
                self._foreign_paths.pop()
            with write_atomically(self.table_path) as table_path, write_atomically(self.path) as track_path:
                _write_durably(table_path, [TABLE_HEADER, *map(self._format_corrections, targets)])
                _write_durably(track_path, [TRACK_HEADER, *self._format_blocks(targets)])
                if self._file_state:
                    for temporary_path in (table_path, track_path):
                        shutil.copymode(self.path, temporary_path)
                file_state = _get_file_state(track_path)
        self._file_state = file_state

    def _acquire_lock(self, stack: ExitStack) -> None:
        """Saving replaces the track's inode, so the lock is on a file beside it."""
        real_path = self.path.resolve()
        try:
            stack.enter_context(FileLock(real_path.with_name(f".{real_path.name}.lock"), 0, thread_local=False))
        except Timeout:
            raise CocolotError(
                f"{self.path} is open in another `cocolot review`. Use its page, stop it, or give another --track."
            ) from None

    def _create_target(self, track: Track) -> Target:
        target = Target.create(track.name, track.class_name, self.is_stored)
        rows, frame_indices = target.rows, track.frame_indices
        if "pending" in track.extra_columns and "status" in track.extra_columns:
            statuses = [
                Status[text.upper()] if text.lower() in STATUS_NAMES[1:] else Status.TRACKED
                for text in track.extra_columns["status"]
            ]
            # The newest pass runs first, so the earliest one catches up with the others.
            for frame_index, text in zip(
                frame_indices[::-1].tolist(), track.extra_columns["pending"][::-1], strict=True
            ):
                for step in PENDING_DIRECTIONS.get(text.lower(), ()):
                    target.cursors[Cursor(frame_index, Direction(step))] = next_serial()
            rows["status"][frame_indices] = statuses
        else:
            # `cocolot track` gives a confidence of exactly 1 to each box that it was given.
            is_certain = np.pad(track.visible & (track.confidences == 1), 1)
            is_given = is_certain[1:-1] & ~is_certain[:-2] & ~is_certain[2:]
            rows["status"][frame_indices] = np.where(is_given, Status.MANUAL, Status.TRACKED)
        for name, values in (("box", track.boxes), ("confidence", track.confidences), ("visible", track.visible)):
            rows[name][frame_indices] = values
        rows["revision"][frame_indices] = next_serial()
        return target

    def _format_blocks(self, targets: Sequence[Target]) -> Iterator[bytes]:
        starts = np.arange(0, len(self.is_stored), BLOCK_FRAME_COUNT)
        revisions = [np.maximum.reduceat(target.rows["revision"], starts).tolist() for target in targets]
        for block_index, start in enumerate(starts.tolist()):
            stop = start + BLOCK_FRAME_COUNT
            key = [
                (target.name, target.class_name, revision, {item for item in target.cursors if start <= item[0] < stop})
                for target, block_revisions in zip(targets, revisions, strict=True)
                if (revision := block_revisions[block_index])
            ]
            if block_index not in self._blocks or self._blocks[block_index][0] != key:
                rows = [row for target in targets for row in self._list_cells(target, start, stop)]
                self._blocks[block_index] = key, format_rows(sorted(rows, key=lambda row: row[0]))
            yield self._blocks[block_index][1]

    def _list_cells(self, target: Target, start: int, stop: int) -> Iterator[tuple[Any, ...]]:
        frame_indices = start + np.flatnonzero(target.rows["status"][start:stop])
        rows, name, class_name = target.rows[frame_indices], *map(escape_formula, (target.name, target.class_name))
        has_times = self.video.source.video or self.video.fps
        times = self.video.times[frame_indices].round(6).tolist() if has_times else [math.nan] * len(rows)
        pending = dict[int, str]()
        for frame_index, direction in target.cursors:
            pending[frame_index] = "both" if frame_index in pending else direction.name.lower()
        numbers = np.column_stack([rows["box"], rows["confidence"]]).round(4).tolist()
        columns = frame_indices.tolist(), numbers, rows["visible"].tolist(), times, rows["status"].tolist()
        for frame_index, values, visible, time, status in zip(*columns, strict=True):
            cells = map(_format_number, (*values, visible, time))
            yield frame_index, name, *cells, class_name, STATUS_NAMES[status], pending.get(frame_index, "")

    def _format_corrections(self, target: Target) -> bytes:
        """Return the annotations from which `cocolot track` tracks the target again."""
        frame_indices, name = target.list_frames(), escape_formula(target.name)
        visible, is_manual = (
            target.rows["visible"][frame_indices],
            target.rows["status"][frame_indices] == Status.MANUAL,
        )
        if not visible.any():
            return b""
        # An absent mark holds until the next box, so the first box after it is a start, whoever gave it.
        is_relevant = (visible | is_manual) & (np.arange(len(visible)) >= visible.argmax())
        visible, is_manual = visible[is_relevant], is_manual[is_relevant]
        is_change = np.diff(visible, prepend=False)
        selected_indices = frame_indices[is_relevant][is_change | (visible & is_manual)]
        rows: list[Sequence[object]] = []
        for frame_index in selected_indices.tolist():
            result = target.get_result(frame_index)
            cells = [*(_format_number(round(value, 4)) for value in result.box), ""]
            rows.append([frame_index, name, *(cells if result.visible else ["", "", "", "", "absent"])])
        last_index = int(frame_indices[-1])
        has_next_frame = target.find_next_frame(last_index, Direction.FORWARD) is not None
        if has_next_frame and (last_index, Direction.FORWARD) not in target.cursors:
            rows.append([last_index, name, "", "", "", "", "end"])
        return format_rows(rows)


def format_rows(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def find_unused_path(path: Path, suffix: str) -> Path:
    """Return `path` with `suffix` appended, and with a number before the suffix if that exists."""
    paths = (path.with_name(f"{path.name}{f'-{number}' if number > 1 else ''}{suffix}") for number in count(1))
    return next(candidate for candidate in paths if not os.path.lexists(candidate))


def _format_number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.12g}"


def _get_file_state(path: Path) -> tuple[int, int] | None:
    return (status.st_size, status.st_mtime_ns) if path.exists() and (status := path.stat()) else None


def _starts_with(path: Path, prefix: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


def _copy_original(path: Path) -> None:
    if path.exists():
        with write_atomically(find_unused_path(path.with_suffix(".original"), path.suffix)) as copy_path:
            shutil.copy2(path, copy_path)


def _write_durably(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
