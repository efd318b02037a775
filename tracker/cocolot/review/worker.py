"""The tracker in a process of its own, where it neither holds the server's GIL nor takes it down."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from cocolot.errors import CocolotError
from cocolot.exports.indexed_video import IndexedVideo
from cocolot.geometry.box import Box
from cocolot.labelling.editing.runner import PassRunner, Step
from cocolot.media.frames import Source
from cocolot.media.read.index import VideoIndex
from cocolot.media.targets import Annotation
from cocolot.multi import MultiTracker
from cocolot.runs.pool import initialize_worker
from cocolot.tracker import Result


@dataclass(frozen=True)
class RunnerSettings:
    video_path: Path
    index: VideoIndex | None
    frame_bytes: int
    preset: str
    tracker_options: Mapping[str, Any]


class TrackerProcess:
    """Calls block, and run one at a time. A process that has died is replaced on the next call."""

    def __init__(self, video: IndexedVideo, preset: str, tracker_options: Mapping[str, Any]) -> None:
        index = video.source.video.index if video.source.video else None
        frame_bytes = video.width * video.height * 3
        self._settings = RunnerSettings(video.path.absolute(), index, frame_bytes, preset, tracker_options)
        self._context = get_context("spawn")
        self._worker_end, self._parent_end = self._context.Pipe(duplex=False)
        self._lock = threading.Lock()
        self._executor = self._create_executor()

    def load_tracker(self) -> bool:
        """Return whether the tracker accepts points."""
        return self._call_function(_load_tracker)

    def segment_points(self, prompt: Annotation) -> Box:
        return self._call_function(_segment_points, prompt)

    def run_step(self, step: Step) -> dict[int, Result]:
        return self._call_function(_run_step, step)

    def close(self) -> None:
        """End the process, even during a call."""
        with self._lock:
            self._parent_end.close()
            self._executor.kill_workers()

    def _create_executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _initialize_process, (self._worker_end, self._settings))

    def _call_function[Value](self, function: Callable[..., Value], *arguments: object) -> Value:
        executor = self._executor
        try:
            with self._lock:
                if self._parent_end.closed:
                    raise CocolotError("The server is stopping. Start `cocolot review` again.")
                future = executor.submit(function, *arguments)
            return future.result()
        except BrokenProcessPool:
            with self._lock:
                if executor is self._executor and not self._parent_end.closed:
                    self._executor = self._create_executor()
            raise CocolotError("The tracker's process died, perhaps for lack of memory. Try again.") from None


# The rest runs in the tracker's process.
_settings: RunnerSettings


def _initialize_process(parent_pipe: Any, settings: RunnerSettings) -> None:
    global _settings
    _settings = settings
    initialize_worker(parent_pipe, {})


@cache
def _get_trackers() -> tuple[MultiTracker, MultiTracker]:
    return (
        MultiTracker(_settings.preset, **_settings.tracker_options),
        MultiTracker(_settings.preset, **_settings.tracker_options),
    )


@cache
def _get_runner() -> PassRunner:
    source = Source(_settings.video_path)
    if source.video and _settings.index:  # Building it again could take decoding the whole video.
        source.video.index = _settings.index
    return PassRunner(source, _settings.frame_bytes, *_get_trackers())


def _load_tracker() -> bool:
    return _get_trackers()[0].accepts_points


def _segment_points(prompt: Annotation) -> Box:
    return _get_runner().segment_points(prompt)


def _run_step(step: Step) -> dict[int, Result]:
    return _get_runner().run_step(step)
