"""The backward passes: from a prompt to the frames before it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from cocolot.geometry.frame import Pixels
from cocolot.labelling.directions import DirectionSelector
from cocolot.labelling.forward import apply_prompt, track_frame
from cocolot.labelling.store import TrackStore
from cocolot.media.frames import Source
from cocolot.media.reverse import read_frames_backward
from cocolot.media.targets import Annotation
from cocolot.multi import MultiTracker


@dataclass(frozen=True)
class Span:
    """The frames from `first_index` to the one before `prompt`. With `stops_early`, only those after the drift."""

    prompt: Annotation
    first_index: int
    stops_early: bool


def plan_spans(annotations: Sequence[Annotation], start: int, bidirectional: bool) -> list[Span]:
    """Return the spans to track backward. Frames that are marked absent are in none."""
    spans, previous_annotations = [], dict[str, Annotation]()
    for annotation in annotations:
        previous, previous_annotations[annotation.name] = previous_annotations.get(annotation.name), annotation
        if annotation.is_prompt and (not previous.mark if previous else bidirectional):
            first_index = previous.frame_index + previous.is_prompt if previous else start
            spans.append(Span(annotation, first_index, stops_early=not bidirectional))
    return [span for span in spans if span.first_index < span.prompt.frame_index]


def track_backward(
    tracker: MultiTracker, source: Source, image: Pixels, spans: Sequence[Span], store: TrackStore, explain: bool
) -> None:
    """Revise the rows in `store` over `spans`, whose prompts are all on `image`. `tracker` starts and ends empty."""
    active_spans = {span.prompt.name: (span, DirectionSelector()) for span in spans}
    for span in spans:
        apply_prompt(tracker, span.prompt, image)

    def finish_span(name: str) -> None:
        tracker.remove(name)
        store.select_backward_rows(name, active_spans.pop(name)[1].list_backward_frames())

    first_index = min(span.first_index for span in spans)
    with closing(read_frames_backward(source, first_index, spans[0].prompt.frame_index, image.nbytes)) as frames:
        for frame_index, earlier_image in frames:
            for name, (span, selector) in list(active_spans.items()):
                if frame_index < span.first_index or (span.stops_early and selector.has_converged):
                    finish_span(name)
            if not active_spans:
                break
            backward = track_frame(tracker, frame_index, earlier_image, explain)
            for name, (_, selector) in active_spans.items():
                forward_row = store.read_row(frame_index, name)
                store.write_row(backward, name, is_alternative=forward_row is not None)
                if forward_row:
                    iou_difference = backward.predicted_ious[name] - forward_row.predicted_iou
                    selector.add_frame(frame_index, forward_row.result, backward.results[name], iou_difference)
    for name in list(active_spans):
        finish_span(name)
