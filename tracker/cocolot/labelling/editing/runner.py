"""Tracks one frame at a time for any number of passes, each of which can be suspended and continued."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, replace

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels
from cocolot.labelling.forward import apply_prompt, track_frame
from cocolot.media.frames import Source
from cocolot.media.reverse import read_frames_backward
from cocolot.media.targets import Annotation
from cocolot.multi import MultiTracker
from cocolot.tracker import Result


@dataclass(frozen=True)
class Step:
    """The passes in `prompts`, by id, move from `previous_index` to the adjacent `frame_index`.

    A pass whose tracker is not on `previous_index` starts again from its prompt. `pass_ids` are all unfinished passes.
    """

    previous_index: int
    frame_index: int
    prompts: Mapping[int, Annotation]
    pass_ids: frozenset[int]


class PassRunner:
    """`active` tracks the passes of the current step, and `suspended` holds the others. Both start empty."""

    def __init__(self, source: Source, frame_bytes: int, active: MultiTracker, suspended: MultiTracker) -> None:
        self._source, self._frame_bytes, self._active, self._suspended = source, frame_bytes, active, suspended
        self._positions: dict[str, tuple[int, Box]] = {}
        self._frames: Generator[tuple[int, Pixels]] | None = None
        self._latest_frame: tuple[int, bool, Pixels] | None = None

    def segment_points(self, prompt: Annotation) -> Box:
        """Return the box of the object at the points of `prompt`."""
        box = apply_prompt(self._suspended, prompt, self._read_frame(prompt.frame_index, is_forward=True)).box
        self._suspended.remove(prompt.name)
        return box

    def run_step(self, step: Step) -> dict[int, Result]:
        is_forward = step.frame_index > step.previous_index
        self._select_trackers(step)
        for prompt in step.prompts.values():
            if prompt.name not in self._active:
                apply_prompt(self._active, prompt, self._read_frame(prompt.frame_index, is_forward))
        for prompt in step.prompts.values():  # After an error, their state is unknown.
            self._positions.pop(prompt.name, None)
        image = self._read_frame(step.frame_index, is_forward, step.previous_index)
        timestamp = step.frame_index if is_forward else -step.frame_index
        results = track_frame(self._active, step.frame_index, image, explain=False, timestamp=timestamp).results
        self._positions |= {name: (step.frame_index, result.box) for name, result in results.items()}
        return {int(name): replace(result, _mask=None) for name, result in results.items()}

    def _select_trackers(self, step: Step) -> None:
        """Leave in `_active` only the trackers that continue with `step`, and discard those that never can."""
        for tracker in (self._active, self._suspended):
            for name in map(str, list(tracker)):
                is_selected, position = int(name) in step.prompts, self._positions.get(name)
                destination = self._active if is_selected else self._suspended
                if (
                    int(name) not in step.pass_ids
                    or not position
                    or (is_selected and position[0] != step.previous_index)
                ):
                    tracker.remove(name)
                    self._positions.pop(name, None)
                elif destination is not tracker:
                    destination.take_target(name, tracker, position[1])

    def _read_frame(self, frame_index: int, is_forward: bool, previous_index: int | None = None) -> Pixels:
        """Seeks unless the latest frame read was this one, or was `previous_index`, in the same direction."""
        latest_frame, self._latest_frame = self._latest_frame, None
        if latest_frame and latest_frame[:2] == (frame_index, is_forward):
            image = latest_frame[2]
        else:
            if not (self._frames and latest_frame and latest_frame[:2] == (previous_index, is_forward)):
                if self._frames:
                    self._frames.close()
                self._frames = (
                    self._source.read_frames(frame_index, repeat_dropped=False)
                    if is_forward
                    else read_frames_backward(self._source, 0, frame_index + 1, self._frame_bytes)
                )
            _, image = next(self._frames)
        self._latest_frame = frame_index, is_forward, image
        return image
