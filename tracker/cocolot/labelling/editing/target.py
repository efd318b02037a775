"""One target's rows, and the cursors from which tracking has to continue."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.measures.arrays import Flags, Integers
from cocolot.tracker import Result

# A pass without a tracker's state starts from a row of at least this confidence, if there is one.
MIN_PROMPT_CONFIDENCE = 0.8
ROW_TYPE = np.dtype([("box", "f8", 4), ("confidence", "f8"), ("visible", "?"), ("status", "u1"), ("revision", "i8")])
# One increasing series numbers targets, passes and revisions, so that any two can be ordered in time.
next_serial = count(1).__next__


class Status(IntEnum):
    """Tracking overwrites only rows up to TRACKED. The others are fixed."""

    NONE = 0
    TRACKED = 1
    ACCEPTED = 2
    MANUAL = 3


class Direction(IntEnum):
    BACKWARD = -1
    FORWARD = 1


class Cursor(NamedTuple):
    """A pass has to continue from the row on `frame_index`."""

    frame_index: int
    direction: Direction


@dataclass(eq=False)
class Target:
    """`rows` has an item for every frame of the video, and `is_stored` tells which frames the video holds.

    `cursors` maps each cursor to the id of its pass. `restored_revision` is when an undo last replaced all rows.
    """

    name: str
    class_name: str
    is_stored: Flags
    rows: NDArray[np.void]
    cursors: dict[Cursor, int] = field(default_factory=dict)
    id: int = field(default_factory=next_serial)
    restored_revision: int = 0

    @classmethod
    def create(cls, name: str, class_name: str, is_stored: Flags) -> Target:
        return cls(name, class_name, is_stored, np.zeros(len(is_stored), ROW_TYPE))

    def copy(self) -> Target:
        return replace(self, rows=self.rows.copy(), cursors=dict(self.cursors))

    def list_frames(self) -> Integers:
        return np.flatnonzero(self.rows["status"])

    def get_status(self, frame_index: int | None) -> Status:
        return Status.NONE if frame_index is None else Status(self.rows["status"][frame_index])

    def get_result(self, frame_index: int) -> Result:
        row = self.rows[frame_index]
        return Result(Box(*row["box"].tolist()), float(row["confidence"]), bool(row["visible"]))

    def write_row(self, frame_index: int, result: Result, status: Status = Status.TRACKED) -> None:
        self.rows[frame_index] = result.box, result.confidence, result.visible, status, next_serial()

    def find_next_frame(self, frame_index: int, direction: Direction) -> int | None:
        """Return the adjacent frame that the video holds."""
        return _find_first(self.is_stored, frame_index + direction, direction)

    def find_limit(self, cursor: Cursor) -> int:
        """Return the farthest frame that the pass at `cursor` may change."""
        frame_index, direction = cursor
        statuses = self.rows["status"]
        fixed_index = _find_first(statuses > Status.TRACKED, frame_index + direction, direction)
        if fixed_index is not None:
            return fixed_index - direction
        position = -1 if direction == Direction.FORWARD else 0
        outer_index = int(self.list_frames()[position])
        return (
            int(np.flatnonzero(self.is_stored)[position]) if (outer_index, direction) in self.cursors else outer_index
        )

    def find_prompt_frame(self, cursor: Cursor) -> int | None:
        """Return the nearest frame with a reliable box, preferably one that the pass at `cursor` has left behind."""
        rows = self.rows
        is_reliable = (rows["status"] > Status.TRACKED) | (rows["confidence"] >= MIN_PROMPT_CONFIDENCE)
        for flags in (rows["visible"] & is_reliable, rows["visible"]):
            for direction in (-cursor.direction, cursor.direction):
                if (frame_index := _find_first(flags, cursor.frame_index, direction)) is not None:
                    return frame_index
        return None

    def set_box(self, frame_index: int, box: Box) -> None:
        """Fix the box on one frame. Inside an absent range, it ends the range, as in `cocolot track`."""
        was_absent = self.get_status(frame_index) == Status.MANUAL and not self.rows["visible"][frame_index]
        if was_absent:
            is_absent = (self.rows["status"] == Status.MANUAL) & ~self.rows["visible"]
            stop_index = _find_first(~is_absent & self.is_stored, frame_index, Direction.FORWARD)
            self._set_status(frame_index, stop_index or len(self.rows), Status.TRACKED)
        is_open_ended = self._is_open_ended() or not self.get_status(frame_index)
        self.write_row(frame_index, Result(box, 1.0, True), Status.MANUAL)
        self._remove_cursors(frame_index, frame_index)
        self._continue_forward(frame_index, is_open_ended)
        self.continue_backward(frame_index)

    def mark_absent(self, first_index: int, last_index: int) -> None:
        """Fix the target as not visible on these frames, and search for it after them."""
        frame_indices = first_index + np.flatnonzero(self.is_stored[first_index : last_index + 1])
        if not len(frame_indices):
            raise CocolotError(f"Frames {first_index} to {last_index} are missing from the video. Select others.")
        is_open_ended, known_indices = self._is_open_ended(), self.list_frames()
        # A row that is not visible still has a box: its own, or else the latest one.
        positions = np.maximum(np.searchsorted(known_indices, frame_indices, "right") - 1, 0)
        rows = self.rows[known_indices[positions]]
        rows["confidence"], rows["visible"], rows["status"], rows["revision"] = 0, False, Status.MANUAL, next_serial()
        self.rows[frame_indices] = rows
        self._remove_cursors(first_index, last_index)
        self._continue_forward(int(frame_indices[-1]), is_open_ended)

    def accept_rows(self, first_index: int, last_index: int) -> None:
        """Fix the tracker's results on these frames as checked."""
        if not self._set_status(first_index, last_index + 1, Status.ACCEPTED, Status.TRACKED):
            raise CocolotError(
                f"{self.name!r} has no unchecked result on frames {first_index} to {last_index}. Select other frames."
            )

    def end_at(self, frame_index: int) -> None:
        if not self.get_status(frame_index):
            raise CocolotError(f"{self.name!r} is not tracked on frame {frame_index}. Go to a frame where it is.")
        self.rows[frame_index + 1 :] = (0, 0, 0, 0), 0, False, Status.NONE, next_serial()
        self._remove_cursors(frame_index + 1, len(self.rows))
        self.cursors.pop(Cursor(frame_index, Direction.FORWARD), None)

    def extend(self, direction: Direction) -> None:
        """Track from the first row to the video's start, or from the last row to its end."""
        frame_index = int(self.list_frames()[-1 if direction == Direction.FORWARD else 0])
        if self.find_next_frame(frame_index, direction) is None:
            raise CocolotError(
                f"{self.name!r} is already tracked as far as frame {frame_index}, where the video stops."
            )
        self.cursors[Cursor(frame_index, direction)] = next_serial()

    def continue_backward(self, frame_index: int) -> None:
        """Revise the tracked rows before `frame_index`, if there are any."""
        if self.get_status(self.find_next_frame(frame_index, Direction.BACKWARD)) == Status.TRACKED:
            self.cursors[Cursor(frame_index, Direction.BACKWARD)] = next_serial()

    def _continue_forward(self, frame_index: int, is_open_ended: bool) -> None:
        next_index = self.find_next_frame(frame_index, Direction.FORWARD)
        is_inside = is_open_ended or frame_index < self.list_frames()[-1]
        if is_inside and next_index is not None and self.get_status(next_index) <= Status.TRACKED:
            self.cursors[Cursor(frame_index, Direction.FORWARD)] = next_serial()

    def _is_open_ended(self) -> bool:
        """Return whether tracking has yet to continue after the last row."""
        return any((frame_index, Direction.FORWARD) in self.cursors for frame_index in self.list_frames()[-1:].tolist())

    def _remove_cursors(self, first_index: int, last_index: int) -> None:
        """A backward cursor on the first row is kept, as its pass extends the track."""
        first_row_index = self.list_frames()[0]
        for cursor in list(self.cursors):
            if first_index <= cursor.frame_index <= last_index and cursor != (first_row_index, Direction.BACKWARD):
                del self.cursors[cursor]

    def _set_status(self, start: int, stop: int, status: Status, previous_status: Status = Status.MANUAL) -> int:
        """Return the number of rows that had `previous_status`."""
        rows = self.rows[start:stop]
        is_selected = rows["status"] == previous_status
        rows["status"][is_selected], rows["revision"][is_selected] = status, next_serial()
        return int(is_selected.sum())


def _find_first(flags: Flags, start: int, step: int) -> int | None:
    """Return the first index from `start`, in steps of 1 or -1, where `flags` is true."""
    if not 0 <= start < len(flags):
        return None
    frame_index = start + step * int(np.argmax(flags[start::step]))
    return frame_index if flags[frame_index] else None
