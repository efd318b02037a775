"""`cocolot track` on one source: validates its arguments, then tracks while other threads decode and write."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.fusion.preset import load_preset
from cocolot.geometry.frame import Frame, Pixels
from cocolot.labelling.arguments import TrackArguments, TrackPlan
from cocolot.labelling.backward import plan_spans
from cocolot.labelling.checkpoint import CheckpointFile, CheckpointTimer
from cocolot.labelling.forward import AnyMultiTracker, ForwardPass
from cocolot.labelling.store import TrackStore, name_store_errors
from cocolot.labelling.tracks import TrackReviser, add_times
from cocolot.media.frame_result import FrameResult
from cocolot.media.frames import DEFAULT_FRAME_RATE, Source, is_stream_name
from cocolot.media.live import get_timestamp, read_newest_frames
from cocolot.media.targets import Annotation, check_annotations, list_target_names, organize_annotations
from cocolot.media.threads import ReadAhead, WriteBehind
from cocolot.media.view.painter import Painter
from cocolot.media.view.progress import show_progress
from cocolot.media.view.window import Window
from cocolot.media.write.encoder import VideoSettings
from cocolot.media.write.outputs import STANDARD_OUTPUT, OutputWriters
from cocolot.multi import MultiTracker
from cocolot.realtime.trackers import RealTimeMultiTracker

# This many frames from each prompt on are never dropped, as the target would move while the outputs are opened or a
# point is segmented. They wait in the source's buffer, and real-time mode catches up on them.
REQUIRED_FRAME_COUNT = 30


class TrackCommand:
    """With `keep_marker`, a finished run leaves a hidden marker, from which a batch knows to skip it."""

    def __init__(self, arguments: TrackArguments, keep_marker: bool = False) -> None:
        self._arguments, self._keep_marker = arguments, keep_marker
        self._writers = OutputWriters(arguments.outputs)
        self._checkpoint: CheckpointFile | None = None
        self._tracked_count = self._dropped_count = 0

    def run(self) -> None:
        try:
            with ExitStack() as stack:
                frames_per_second = self._track_source(stack)
        except CocolotError as error:
            raise CocolotError(f"{error} {self.describe_progress()}".strip()) from None
        if self._checkpoint:
            self._checkpoint.finish_run(self._keep_marker)
        self._print_status(f"{self.describe_progress()} Tracked at {frames_per_second:.1f} frames/s.")

    def describe_progress(self) -> str:
        """Return what the outputs hold after `run` has ended, and how many frames it dropped."""
        description = self._writers.describe_saved_frames()
        if self._dropped_count:
            description += f" Frames tracked: {self._tracked_count}; dropped: {self._dropped_count}."
        return description

    def _track_source(self, stack: ExitStack) -> float:
        """Return the tracking speed in frames per second."""
        arguments, outputs = self._arguments, self._arguments.outputs
        load_preset(arguments.preset)  # Validated before the user draws any box.
        tracker: AnyMultiTracker | None = None
        # A live source does not wait while the networks load.
        if arguments.is_real_time:
            options = {"masks": bool(outputs.masks), **arguments.tracker_options}
            tracker = stack.enter_context(RealTimeMultiTracker(arguments.preset, **options))
        elif is_stream_name(arguments.source):
            tracker = self._create_tracker()
        # Opened on a thread, a silent stream cannot block Ctrl-C.
        source = next(ReadAhead(map(TrackArguments.open_source, [arguments])))
        plan = arguments.create_plan(source)
        checkpoint = self._checkpoint = arguments.locate_checkpoint(source, plan)
        is_resumed = bool(arguments.resume and checkpoint and checkpoint.path.exists())
        self._check_plan(source, plan, is_resumed)
        if source.notice:
            print(f"cocolot: {source.notice}", file=sys.stderr)
        stack.enter_context(name_store_errors(checkpoint.path if checkpoint else None))
        store = self._open_store(stack) if is_resumed else None
        state = store.read_state() if store else {}
        forward = None
        if state:
            forward = self._create_forward_pass(self._create_tracker(), source, plan)
            forward.load_state_dict(state)

        frames = self._read_frames(stack, source, plan, forward.last_index if forward else plan.start)
        first_index, first_image = next(frames)
        first_frame = Frame(first_image)
        size = first_frame.width, first_frame.height
        check_annotations(plan.annotations, *size)
        window = stack.enter_context(closing(Window())) if arguments.show or not plan.annotations else None
        if window and not plan.annotations:
            plan = replace(plan, annotations=self._request_boxes(window, FrameResult(first_index, first_image, {})))
            arguments.check_plan(source, plan)
            if not arguments.show:
                window.close()

        forward = forward or self._create_forward_pass(tracker or self._create_tracker(), source, plan)
        frame_results = forward.track_frames(
            _check_frame_sizes(chain([(first_index, first_image)], frames), size, source)
        )
        # The first frame can still fail, as when points find no object, so no file is created before it.
        frame_results = chain(list(islice(frame_results, 1)), frame_results)
        frame_rate = Fraction(arguments.fps or source.frame_rate or DEFAULT_FRAME_RATE)
        self._writers = OutputWriters(replace(outputs, overwrite=outputs.overwrite or is_resumed))
        with checkpoint.reserve_outputs(is_resumed) if checkpoint else nullcontext():
            self._writers.open(stack, forward.names, VideoSettings(size, frame_rate, source.display_tags))

        with (
            self._show_progress(source, plan) as set_progress,
            closing(WriteBehind(self._writers.write_frame)) as writer,
        ):
            frame_results = _report_progress(frame_results, set_progress, plan.start)
            spans = plan_spans(plan.annotations, plan.start, arguments.bidirectional)
            if checkpoint or (spans and source.is_seekable and not arguments.drop):
                store = store or self._open_store(stack)
                placeholder_image = None if outputs.overlay or arguments.show else first_image
                reviser = TrackReviser(
                    forward, self._create_tracker(), source, spans, store, bool(outputs.log), placeholder_image
                )
                if checkpoint:
                    reviser.on_frame_end = CheckpointTimer(store, forward, arguments.checkpoint_seconds).commit_if_due
                frame_results = stack.enter_context(closing(reviser.revise_frames(frame_results)))
            painter, start_time = Painter(forward.names), time.perf_counter()
            for frame_result in add_times(frame_results, source):
                writer.put(frame_result)
                first_index = min(first_index, frame_result.frame_index)
                self._tracked_count += 1
                self._dropped_count = frame_result.frame_index - first_index + 1 - self._tracked_count
                if window and arguments.show and not window.show_image(painter.paint_frame(frame_result)):
                    break
        forward.save_targets()
        return self._tracked_count / (time.perf_counter() - start_time)

    def _check_plan(self, source: Source, plan: TrackPlan, is_resumed: bool) -> None:
        arguments = self._arguments
        if arguments.resume and not self._checkpoint:
            raise CocolotError("--resume needs the run's boxes and an output file. Repeat the command that stopped.")
        if arguments.resume and not (is_resumed or arguments.outputs.overwrite):
            for path in filter(Path.is_file, arguments.outputs.paths.values()):
                raise CocolotError(
                    f"{path} exists without a checkpoint: its run finished, or had other inputs or arguments. "
                    "Add --overwrite to track again."
                )
        arguments.check_plan(source, plan, is_resumed)

    def _open_store(self, stack: ExitStack) -> TrackStore:
        outputs, path = self._arguments.outputs, self._checkpoint.path if self._checkpoint else None
        keep_masks = bool(outputs.masks or outputs.overlay or self._arguments.show)
        return stack.enter_context(closing(TrackStore(path, keep_masks)))

    def _create_tracker(self) -> MultiTracker:
        arguments, outputs = self._arguments, self._arguments.outputs
        return MultiTracker(arguments.preset, masks=bool(outputs.masks or outputs.overlay), **arguments.tracker_options)

    def _create_forward_pass(self, tracker: AnyMultiTracker, source: Source, plan: TrackPlan) -> ForwardPass:
        outputs = self._arguments.outputs
        if outputs.masks and not tracker.makes_masks:
            raise CocolotError(f"{self._arguments.preset} makes no masks. Use --tracker CoCoLoT, or drop --masks.")
        target_paths = outputs.get_target_paths(list_target_names(plan.annotations))
        return ForwardPass(
            tracker,
            plan.annotations,
            explain=bool(outputs.log),
            target_paths=target_paths,
            # A recording's frames are timed by their indices, so its results do not depend on rounded timestamps.
            get_timestamp=partial(get_timestamp, source) if source.is_live else float,
        )

    def _read_frames(
        self, stack: ExitStack, source: Source, plan: TrackPlan, start: int
    ) -> Iterator[tuple[int, Pixels]]:
        frames: Iterator[tuple[int, Pixels]] = source.read_frames(start, plan.end, repeat_dropped=False)
        if (end_time := plan.end_time) is not None:
            frames = takewhile(
                lambda item: item[0] == start or (source.get_time(item[0]) or 0) <= end_time + 1e-6, frames
            )
        if not self._arguments.is_real_time:
            return stack.enter_context(closing(ReadAhead(frames, on_close=source.interrupted.set)))
        required_indices = {start} | {
            annotation.frame_index + offset for annotation in plan.annotations for offset in range(REQUIRED_FRAME_COUNT)
        }
        return stack.enter_context(closing(read_newest_frames(source, frames, required_indices.__contains__)))

    def _show_progress(self, source: Source, plan: TrackPlan) -> AbstractContextManager[Callable[[int], None]]:
        stops = source.frame_count, None if plan.end is None else plan.end + 1
        frame_count = min((stop - plan.start for stop in stops if stop and stop > plan.start), default=None)
        has_rows_on_terminal = STANDARD_OUTPUT in self._arguments.outputs.paths.values() and sys.stdout.isatty()
        return show_progress(frame_count, not self._arguments.quiet and not has_rows_on_terminal)

    def _request_boxes(self, window: Window, first_result: FrameResult) -> list[Annotation]:
        self._print_status("Drag a box round each target in the window, then press Enter.")
        boxes = window.request_boxes(Painter([]).paint_frame(first_result))
        if not boxes:
            raise CocolotError("No box was drawn. Draw one and press Enter, or give --box X,Y,W,H.")
        options = " ".join("--box " + ",".join(f"{value:g}" for value in box) for box in boxes)
        self._print_status(f"To repeat this: {options}")
        return organize_annotations(
            Annotation("", first_result.frame_index, box, location="The drawn box") for box in boxes
        )

    def _print_status(self, text: str) -> None:
        if not self._arguments.quiet:
            print(text, file=sys.stderr)


def _report_progress(
    frame_results: Iterable[FrameResult], set_progress: Callable[[int], None], start: int
) -> Iterator[FrameResult]:
    for frame_result in frame_results:
        set_progress(frame_result.frame_index - start + 1)
        yield frame_result


def _check_frame_sizes(
    frames: Iterable[tuple[int, Pixels]], size: tuple[int, int], source: Source
) -> Iterator[tuple[int, Pixels]]:
    for frame_index, image in frames:
        if image.shape[1::-1] != size:
            raise CocolotError(
                f"{source.describe_frame(frame_index)} is {image.shape[1]}x{image.shape[0]}, "
                f"but the first was {size[0]}x{size[1]}. "
                f"Give frames of one size, or track the rest with --start {frame_index} and a new box."
            )
        yield frame_index, image
