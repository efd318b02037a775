"""Chooses the next frame to track from the targets' cursors, and writes the results into their rows.

A forward pass ends at a fixed row, or once it agrees with the rows that it overwrites. A backward pass revises rows as
in `cocolot track`: until both directions agree, and only where `DirectionSelector` prefers it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cocolot.labelling.directions import DirectionSelector
from cocolot.labelling.editing.editor import TrackEditor
from cocolot.labelling.editing.runner import Step
from cocolot.labelling.editing.target import Cursor, Direction, Status, Target
from cocolot.media.targets import Annotation
from cocolot.tracker import Result

# Stricter than a backward pass's agreement, so that a box that was only loose is corrected too.
AGREEMENT_IOU, MIN_AGREEMENT_COUNT = 0.8, 10


@dataclass
class PassState:
    """What a pass has seen of `rows`. A backward pass leaves its cursor behind until `alternatives` are selected."""

    rows: NDArray[np.void]
    start_index: int
    frame_index: int
    agreement_count: int = 0
    selector: DirectionSelector = field(default_factory=DirectionSelector)
    alternatives: dict[int, Result] = field(default_factory=dict)


class Pass(NamedTuple):
    id: int
    target: Target
    cursor: Cursor
    state: PassState


class PassScheduler:
    """Runs the newest pass that is not in `stopped_ids`, together with the others that have reached its frame.

    Passes that were read from a file start stopped. Edits may be made between `plan_step` and `apply_results`.
    """

    def __init__(self, editor: TrackEditor) -> None:
        self._editor = editor
        self._states: dict[int, PassState] = {}
        self.stopped_ids: set[int] = set()
        self.has_unsaved_rows = False
        self.stop_passes()

    def stop_passes(self) -> None:
        self.stopped_ids |= {item.id for item in self.list_passes()}

    def resume_passes(self) -> None:
        self.stopped_ids.clear()

    def list_passes(self) -> list[Pass]:
        """Return the passes, newest first."""
        passes = sorted(self._collect_passes(), key=lambda item: -item.id)
        self._states = {item.id: item.state for item in passes}
        return passes

    def plan_step(self) -> Step | None:
        for item in self.list_passes():
            if item.id not in self.stopped_ids and not self._can_continue(item):
                self._finish_pass(item)
        passes = self.list_passes()
        running = [item for item in passes if item.id not in self.stopped_ids and self._can_continue(item)]
        if not running:
            return None
        previous_index, direction = running[0].state.frame_index, running[0].cursor.direction
        prompts = {}
        for pass_id, target, cursor, state in running:
            if (state.frame_index, cursor.direction) == (previous_index, direction):
                prompt_index = target.find_prompt_frame(cursor)
                assert prompt_index is not None
                box, location = target.get_result(prompt_index).box, f"{target.name!r} on frame {prompt_index}"
                prompts[pass_id] = Annotation(str(pass_id), prompt_index, box, location=location)
        frame_index = running[0].target.find_next_frame(previous_index, direction)
        assert frame_index is not None
        return Step(previous_index, frame_index, prompts, frozenset(item.id for item in passes))

    def apply_results(self, step: Step, results: Mapping[int, Result]) -> None:
        """Results are discarded for a pass that an edit has removed or restarted since `step` was planned."""
        for item in self.list_passes():
            if item.id in results and item.state.frame_index == step.previous_index and self._can_continue(item):
                self.has_unsaved_rows = True
                if item.cursor.direction == Direction.BACKWARD and item.target.get_status(step.frame_index):
                    self._add_alternative(item, step.frame_index, results[item.id])
                else:
                    self._advance_cursor(item, step.frame_index, results[item.id])
                item.state.frame_index = step.frame_index

    def _collect_passes(self) -> Iterator[Pass]:
        for target in self._editor.targets.values():
            for cursor, pass_id in target.cursors.items():
                state = self._states.get(pass_id)
                if state is None or state.rows is not target.rows:
                    state = PassState(target.rows, cursor.frame_index, cursor.frame_index)
                yield Pass(pass_id, target, cursor, state)

    def _can_continue(self, item: Pass) -> bool:
        _, target, cursor, state = item
        next_index = target.find_next_frame(state.frame_index, cursor.direction)
        if next_index is None or target.get_status(next_index) > Status.TRACKED or not target.rows["visible"].any():
            return False
        return not state.alternatives or (bool(target.get_status(next_index)) and not state.selector.has_converged)

    def _finish_pass(self, item: Pass) -> None:
        _, target, cursor, state = item
        self.has_unsaved_rows = True
        del target.cursors[cursor]
        for frame_index in state.selector.list_backward_frames():
            target.write_row(frame_index, state.alternatives[frame_index])
        next_index = target.find_next_frame(cursor.frame_index, Direction.FORWARD)
        # This pass may have drifted over rows that were tracked backward from the box that it has reached.
        if cursor.direction == Direction.FORWARD and next_index is not None and target.rows["visible"][next_index]:
            target.continue_backward(next_index)

    def _add_alternative(self, item: Pass, frame_index: int, result: Result) -> None:
        # A saved track has no predicted IoU, so the confidences are compared.
        previous_result = item.target.get_result(frame_index)
        item.state.selector.add_frame(
            frame_index, previous_result, result, result.confidence - previous_result.confidence
        )
        item.state.alternatives[frame_index] = result

    def _advance_cursor(self, item: Pass, frame_index: int, result: Result) -> None:
        pass_id, target, cursor, state = item
        previous_result, next_cursor = target.get_result(frame_index), cursor._replace(frame_index=frame_index)
        agrees = result.visible and previous_result.visible and result.box.iou(previous_result.box) > AGREEMENT_IOU
        state.agreement_count = state.agreement_count + 1 if agrees else 0
        # A pass that overtakes another continues in its place, even beyond the last row.
        has_ended = frame_index == target.list_frames()[-1] and next_cursor not in target.cursors
        target.write_row(frame_index, result)
        del target.cursors[cursor]
        if not has_ended and state.agreement_count < MIN_AGREEMENT_COUNT:
            target.cursors[next_cursor] = pass_id
