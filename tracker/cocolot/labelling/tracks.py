"""Final rows in frame order: the forward pass, revised by a backward pass from each prompt that needs one."""

import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from cocolot.errors import CocolotError
from cocolot.geometry.frame import Pixels
from cocolot.labelling.backward import Span, plan_spans, track_backward
from cocolot.labelling.forward import ForwardPass
from cocolot.labelling.store import TrackStore, name_store_errors
from cocolot.media.frame_result import FrameResult
from cocolot.media.frames import Source
from cocolot.media.targets import Annotation, check_annotations, organize_annotations
from cocolot.multi import MultiTracker


def track_video(
    path: str | os.PathLike[str],
    annotations: Iterable[Annotation],
    *,
    start: int = 0,
    end: int | None = None,
    bidirectional: bool = False,
    preset: str | os.PathLike[str] = "CoCoLoT",
    **tracker_options: Any,
) -> Generator[FrameResult]:
    """Yield the final results on frames `start` to `end`, as `cocolot track` writes them."""
    annotations = organize_annotations(annotations)
    with ExitStack() as stack:
        source = stack.enter_context(closing(Source(path)))
        if bidirectional:
            require_seekable(source, "bidirectional")
        frames = stack.enter_context(closing(source.read_frames(start, end, repeat_dropped=False)))
        first_index, first_image = next(frames)
        check_annotations(annotations, first_image.shape[1], first_image.shape[0])
        forward = ForwardPass(MultiTracker(preset, **tracker_options), annotations)
        frame_results = forward.track_frames(chain([(first_index, first_image)], frames))
        if source.is_seekable and (spans := plan_spans(annotations, start, bidirectional)):
            stack.enter_context(name_store_errors(None))
            store = stack.enter_context(closing(TrackStore(None, keep_masks=True)))
            reviser = TrackReviser(forward, MultiTracker(preset, **tracker_options), source, spans, store)
            frame_results = reviser.revise_frames(frame_results)
        yield from add_times(frame_results, source)


def require_seekable(source: Source, option: str) -> None:
    if not source.is_seekable:
        raise CocolotError(f"{source.name} cannot seek, which {option} needs. Save it to a file first.")


def add_times(frame_results: Iterable[FrameResult], source: Source) -> Iterator[FrameResult]:
    return (replace(frame_result, time=source.get_time(frame_result.frame_index)) for frame_result in frame_results)


@dataclass
class TrackReviser:
    """Holds the rows of `forward` in `store` until no span can change them. `tracker` runs the backward passes.

    Held frames are decoded again, unless there is a `placeholder_image` to use in their place. `on_frame_end` is called
    whenever `store` and `forward` are consistent, for a checkpoint.
    """

    forward: ForwardPass
    tracker: MultiTracker
    source: Source
    spans: Sequence[Span]
    store: TrackStore
    explain: bool = False
    placeholder_image: Pixels | None = None
    on_frame_end: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self._next_index = 0
        self._spans_by_index: dict[int, list[Span]] = {}
        for span in sorted(self.spans, key=lambda span: span.prompt.frame_index):
            self._spans_by_index.setdefault(span.prompt.frame_index, []).append(span)
        self._prompt_indices = np.array(list(self._spans_by_index))
        first_indices = [min(span.first_index for span in spans) for spans in self._spans_by_index.values()]
        # For each prompt's frame, the earliest frame that its spans or later ones can change.
        self._earliest_indices = np.minimum.accumulate([math.inf, *reversed(first_indices)])[::-1]

    def revise_frames(self, forward_results: Iterator[FrameResult]) -> Generator[FrameResult]:
        """Yield every final frame, beginning with those that `store` holds from an earlier run."""
        while True:
            try:
                frame_result = next(forward_results, None)
            except CocolotError:  # No later prompt will be reached, so the held rows are final.
                yield from self._release_frames(self.forward.last_index)
                raise
            if frame_result is None:
                yield from self._release_frames(self.forward.last_index)
                return
            frame_index = frame_result.frame_index
            self.store.write_frame(frame_result)
            if spans := self._spans_by_index.get(frame_index):
                track_backward(self.tracker, self._reader, frame_result.image, spans, self.store, self.explain)
            earliest_index = self._earliest_indices[np.searchsorted(self._prompt_indices, frame_index, "right")]
            yield from self._release_frames(int(min(frame_index, earliest_index) - 1))
            if frame_index < earliest_index:
                self._next_index = frame_index + 1
                yield frame_result
            self.on_frame_end()

    @cached_property
    def _reader(self) -> Source:
        """A second reader, because the forward pass may be reading `source` on another thread."""
        assert self.source.path
        return Source(self.source.path.absolute())

    def _release_frames(self, last_index: int) -> Iterator[FrameResult]:
        if last_index < self._next_index:
            return
        first_index, self._next_index = self._next_index, last_index + 1
        with ExitStack() as stack:
            frames = None
            for frame_index, rows in self.store.read_frames(first_index, last_index):
                if (image := self.placeholder_image) is None:
                    if frames is None:
                        frames = stack.enter_context(
                            closing(self._reader.read_frames(frame_index, repeat_dropped=False))
                        )
                    _, image = next(frames)
                results = {name: rows[name].result for name in self.forward.names if name in rows}
                explanations = {name: row.explanation for name, row in rows.items() if row.explanation}
                predicted_ious = {name: row.predicted_iou for name, row in rows.items()}
                yield FrameResult(frame_index, image, results, explanations, predicted_ious)
