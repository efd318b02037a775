"""The edits to a track: each is validated, saved at once, and can be undone."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from cocolot.errors import CocolotError
from cocolot.exports.tracks import normalize_name, unescape_formula, validate_name
from cocolot.geometry.box import Box, checked_box
from cocolot.labelling.editing.target import ROW_TYPE, Direction, Target, next_serial
from cocolot.labelling.editing.track_file import TrackFile, format_rows
from cocolot.media.read.table import split_cells
from cocolot.multi import MAX_TARGETS

MIN_HISTORY_LENGTH, MAX_HISTORY_BYTES = 20, 256 << 20


class Change(NamedTuple):
    """`target` is the version to restore, or None to remove the target. `frame_index` is where the edit was made."""

    description: str
    target_id: int
    target: Target | None
    frame_index: int | None


class TrackEditor:
    """An edit that raises has changed nothing. `version` counts edits, undos and redos, but not tracked frames."""

    def __init__(self, file: TrackFile) -> None:
        self.file, self.version = file, 0
        self.targets = {target.id: target for target in file.targets}
        history_length = max(MAX_HISTORY_BYTES // (len(file.is_stored) * ROW_TYPE.itemsize), MIN_HISTORY_LENGTH)
        self.undo_stack, self.redo_stack = deque[Change](maxlen=history_length), deque[Change]()

    def save_track(self) -> None:
        self.file.save_targets(list(self.targets.values()))

    def get_target(self, target_id: int) -> Target:
        if target_id not in self.targets:
            raise CocolotError(f"There is no target with the id {target_id}. Reload the page.")
        return self.targets[target_id]

    def add_target(self, frame_index: int, box: Box) -> Change:
        if len(self.targets) >= MAX_TARGETS:
            raise CocolotError(f"The limit is {MAX_TARGETS} targets. Delete some, or start another track.")
        names = {normalize_name(target.name) for target in self.targets.values()}
        name = next(name for number in count(1) if (name := f"target {number}") not in names)
        target = Target.create(name, "", self.file.is_stored)
        target.set_box(frame_index, self._validate_box(frame_index, box))
        return self._commit(Change(f"add {name}", target.id, target, frame_index))

    def set_box(self, target_id: int, frame_index: int, box: Box) -> Change:
        with self._edit_rows(target_id, f"box on frame {frame_index}", frame_index) as target:
            target.set_box(frame_index, self._validate_box(frame_index, box))
        return self.undo_stack[-1]

    def mark_absent(self, target_id: int, first_index: int, last_index: int) -> Change:
        with self._edit_rows(
            target_id, f"absent on {self._describe_range(first_index, last_index)}", first_index
        ) as target:
            target.mark_absent(first_index, last_index)
        return self.undo_stack[-1]

    def accept_rows(self, target_id: int, first_index: int, last_index: int) -> Change:
        with self._edit_rows(
            target_id, f"accept {self._describe_range(first_index, last_index)}", first_index
        ) as target:
            target.accept_rows(first_index, last_index)
        return self.undo_stack[-1]

    def end_target(self, target_id: int, frame_index: int) -> Change:
        with self._edit_rows(
            target_id, f"end on {self._describe_range(frame_index, frame_index)}", frame_index
        ) as target:
            target.end_at(frame_index)
        return self.undo_stack[-1]

    def extend_target(self, target_id: int, direction: Direction) -> Change:
        with self._edit_rows(target_id, f"track {direction.name.lower()}", None) as target:
            target.extend(direction)
        return self.undo_stack[-1]

    def rename_target(self, target_id: int, name: str, class_name: str) -> Change:
        """An empty `class_name` leaves the class to the export."""
        target, name = self.get_target(target_id), _clean_name(name, "The name")
        class_name = class_name.strip() and _clean_name(class_name, "The class")
        for other in self.targets.values():
            if other is not target and normalize_name(other.name) == normalize_name(name):
                raise CocolotError(f"There is already a target named {other.name!r}. Choose another name.")
        # Both versions share their rows, so an undo keeps what has been tracked since.
        renamed_target = replace(target, name=name, class_name=class_name)
        return self._commit(Change(f"rename {target.name}", target_id, renamed_target, None))

    def delete_target(self, target_id: int) -> Change:
        return self._commit(Change(f"delete {self.get_target(target_id).name}", target_id, None, None))

    def undo(self) -> Change:
        return self._restore_change(self.undo_stack, self.redo_stack, "undo")

    def redo(self) -> Change:
        return self._restore_change(self.redo_stack, self.undo_stack, "redo")

    def check_frame(self, frame_index: int, must_be_stored: bool = True) -> None:
        if not 0 <= frame_index < len(self.file.is_stored):
            raise CocolotError(f"The frame must be from 0 to {len(self.file.is_stored) - 1}, got {frame_index}.")
        if must_be_stored and not self.file.is_stored[frame_index]:
            raise CocolotError(f"Frame {frame_index} is missing from the video. Step to another frame.")

    def _describe_range(self, first_index: int, last_index: int) -> str:
        """Validate a range of frames, and return it as text."""
        for frame_index in (first_index, last_index):
            self.check_frame(frame_index, must_be_stored=False)
        if last_index < first_index:
            raise CocolotError(f"The last frame, {last_index}, is before the first, {first_index}. Swap them.")
        return f"frame {first_index}" if first_index == last_index else f"frames {first_index} to {last_index}"

    def _validate_box(self, frame_index: int, box: Box) -> Box:
        self.check_frame(frame_index)
        video = self.file.video
        return checked_box(box, video.width, video.height).clipped(video.width, video.height)

    @contextmanager
    def _edit_rows(self, target_id: int, description: str, frame_index: int | None) -> Iterator[Target]:
        target = self.get_target(target_id).copy()
        yield target
        self._commit(Change(f"{target.name}: {description}", target_id, target, frame_index))

    def _commit(self, change: Change) -> Change:
        self.undo_stack.append(self._apply_change(change))
        self.redo_stack.clear()
        return change

    def _restore_change(self, source: deque[Change], destination: deque[Change], verb: str) -> Change:
        if not source:
            raise CocolotError(f"There is nothing to {verb}.")
        destination.append(self._apply_change(source[-1]))
        change = source.pop()
        if change.target:
            change.target.restored_revision = next_serial()
        return change

    def _apply_change(self, change: Change) -> Change:
        """Save `change`, then apply it. Return its inverse."""
        entries = sorted((self.targets | {change.target_id: change.target}).items())
        targets = {target_id: target for target_id, target in entries if target}
        self.file.save_targets(list(targets.values()))
        inverse = change._replace(target=self.targets.get(change.target_id))
        self.targets, self.version = targets, self.version + 1
        return inverse


def _clean_name(text: str, location: str) -> str:
    """Return `text` as the commands will read it back from a table."""
    name = validate_name(unescape_formula(text.replace("\N{NO-BREAK SPACE}", " ").strip()).strip(), location)
    cells = split_cells(format_rows([[0, name, "", "", "", "", "end"]]).decode().rstrip())
    if len(cells) != 7 or cells[0] != "0":
        raise CocolotError(f"{location}: {name!r} would be read as several columns. Join its numbers with - or _.")
    return name
