"""The forward pass, which applies each annotation on its frame."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels
from cocolot.media.frame_result import FrameResult
from cocolot.media.targets import Annotation, list_target_names
from cocolot.media.write.atomic import write_atomically
from cocolot.multi import MultiTracker
from cocolot.persistence.codec import Arrays, decode_json, encode_json
from cocolot.realtime.trackers import RealTimeMultiTracker
from cocolot.tracker import Result

type AnyMultiTracker = MultiTracker | RealTimeMultiTracker


class ForwardPass:
    """`annotations` come from `organize_annotations`. A target that stops is saved to its entry in `target_paths`.

    `get_timestamp` maps a frame's index to its time, in any unit.
    """

    def __init__(
        self,
        tracker: AnyMultiTracker,
        annotations: Sequence[Annotation],
        *,
        explain: bool = False,
        target_paths: Mapping[str, Path] | None = None,
        get_timestamp: Callable[[int], float] = float,
    ) -> None:
        self._get_timestamp = get_timestamp
        self.names = list_target_names(annotations)
        self.last_index = -1
        self._tracker, self._explain, self._target_paths = tracker, explain, target_paths or {}
        self._pending = deque(sorted(annotations, key=_get_effective_index))
        # The latest box of each target that has started and not ended. One that is not in the tracker is absent.
        self._last_boxes: dict[str, Box] = {}
        for annotation in annotations:
            if annotation.has_points and not tracker.accepts_points:
                raise CocolotError(f"{annotation.location} needs a segmenter. Use --tracker CoCoLoT, or give a box.")

    def track_frames(self, frames: Iterable[tuple[int, Pixels]]) -> Iterator[FrameResult]:
        """Frames up to `last_index`, which a loaded state has seen, are skipped."""
        for frame_index, image in frames:
            if frame_index > self.last_index:
                yield self._track_frame(frame_index, image)
        for annotation in self._pending:
            if not annotation.mark:
                raise CocolotError(
                    f"{annotation.location} is on frame {annotation.frame_index}, past the last one. Start it earlier."
                )

    def save_targets(self) -> None:
        for name in self.names:
            self._save_target(name)

    def state_dict(self) -> Arrays:
        assert isinstance(self._tracker, MultiTracker)
        return self._tracker.state_dict() | {"forward_pass": encode_json([self.last_index, self._last_boxes])}

    def load_state_dict(self, arrays: Arrays) -> None:
        assert isinstance(self._tracker, MultiTracker)
        self._tracker.load_state_dict(arrays)
        self.last_index, last_boxes = decode_json(arrays["forward_pass"])
        self._last_boxes = {name: Box(*box) for name, box in last_boxes.items()}
        self._pop_annotations(self.last_index)

    def _track_frame(self, frame_index: int, image: Pixels) -> FrameResult:
        annotations = self._pop_annotations(frame_index)
        for annotation in annotations:
            if annotation.mark:
                self._apply_mark(annotation)
            elif annotation.frame_index < frame_index:
                raise CocolotError(
                    f"{annotation.location} is on frame {annotation.frame_index}, which the source lacks. "
                    f"Give the box on frame {frame_index}."
                )
            elif annotation.target_path:
                self._tracker.load_target(annotation.name, annotation.target_path)
        timestamp = self._get_timestamp(frame_index)
        tracked = track_frame(self._tracker, frame_index, image, self._explain, timestamp)
        results = {name: Result(box, 0.0, False) for name, box in self._last_boxes.items()} | tracked.results
        for annotation in annotations:
            if annotation.is_prompt:
                results[annotation.name] = apply_prompt(self._tracker, annotation, image, timestamp)
                tracked.explanations.pop(annotation.name, None)
        self.last_index, self._last_boxes = frame_index, {name: result.box for name, result in results.items()}
        ordered_results = {name: results[name] for name in self.names if name in results}
        return FrameResult(frame_index, image, ordered_results, tracked.explanations, tracked.predicted_ious)

    def _pop_annotations(self, frame_index: int) -> list[Annotation]:
        annotations = []
        while self._pending and _get_effective_index(self._pending[0]) <= frame_index:
            annotations.append(self._pending.popleft())
        return annotations

    def _apply_mark(self, annotation: Annotation) -> None:
        self._save_target(annotation.name)
        if annotation.name in self._tracker:
            self._tracker.remove(annotation.name)
        if annotation.mark == "end":
            self._last_boxes.pop(annotation.name, None)

    def _save_target(self, name: str) -> None:
        if name in self._target_paths and name in self._tracker:
            with write_atomically(self._target_paths[name]) as path:
                self._tracker.save_target(name, path)


def track_frame(
    tracker: AnyMultiTracker, frame_index: int, image: Pixels, explain: bool, timestamp: float | None = None
) -> FrameResult:
    try:
        results = {str(name): result for name, result in tracker.update(image, timestamp).items()}
    except CocolotError as error:
        raise CocolotError(f"Frame {frame_index}: {error}") from None
    explanations = {name: tracker.trackers[name].explain() for name in results if explain}
    predicted_ious = {name: tracker.trackers[name].get_predicted_iou() for name in results}
    return FrameResult(frame_index, image, results, explanations, predicted_ious)


def apply_prompt(
    tracker: AnyMultiTracker, annotation: Annotation, image: Pixels, timestamp: float | None = None
) -> Result:
    """Start the annotation's target on `image`, or correct it if it has started."""
    start_target = tracker.correct_box if annotation.name in tracker else tracker.add
    try:
        return start_target(
            annotation.name,
            image,
            annotation.box,
            annotation.read_mask(),
            points=annotation.points,
            negative_points=annotation.negative_points,
            timestamp=timestamp,
        )
    except CocolotError as error:
        raise CocolotError(f"{annotation.location}: {error}") from None


def _get_effective_index(annotation: Annotation) -> int:
    """A target still has a row on the frame where it ends."""
    return annotation.frame_index + (annotation.mark == "end")
