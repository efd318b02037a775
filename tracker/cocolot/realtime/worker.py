"""The thread that runs a synchronous tracker, and the bounded queue from which it takes frames."""

import copy
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from cocolot.errors import CocolotError
from cocolot.geometry.pixels import Pixels
from cocolot.multi import MultiTracker
from cocolot.tracker import Result

# The queue keeps the newest frame and one in every FRAME_STRIDE before it. A tracker that jumped to the newest frame
# after a long job, such as an initialization, would lose its target.
FRAME_STRIDE = 3
# After an update during which N frames arrived, the worker advances by up to CATCH_UP_FACTOR * N frames.
CATCH_UP_FACTOR = 2
MAX_QUEUED_FRAME_COUNT, MAX_QUEUED_BYTES = 64, 256 << 20


@dataclass(frozen=True, eq=False)
class Job:
    """An update of all targets on `image`, or with a `prompt`, the arguments of `MultiTracker.add` for `name`.

    `index` increases with each job. `time` is in frame intervals. Nothing may write to `image`.
    """

    index: int
    time: float
    image: Pixels
    name: Hashable = None
    prompt: dict[str, Any] | None = None


@dataclass(frozen=True)
class Correction:
    """One target's `result` on the image of `job`. `explain` is its `Tracker.explain`, unless the job had a prompt."""

    job: Job
    result: Result
    explain: Callable[[], dict[str, Any]] | None = None


class Worker:
    """Runs jobs on `tracker`, whose `frame_rate` must be 1. One thread submits them. An error stops it permanently."""

    def __init__(self, tracker: MultiTracker) -> None:
        self._tracker = tracker
        # Its thread also ends when this object is collected, and is joined when the interpreter exits.
        self._executor = ThreadPoolExecutor(1, "cocolot-realtime")
        self._condition = threading.Condition()
        self._jobs: list[Job] = []
        self._removed_names: set[Hashable] = set()
        self._corrections: dict[Hashable, Correction] = {}
        self._error: BaseException | None = None
        self._is_running = self._is_closed = self._is_error_reported = False
        # The times of the last job taken, of the last job submitted, and of the latter when an update was taken.
        self._taken_time = self._submitted_time = 0.0
        self._update_start_time: float | None = None

    def submit_job(self, job: Job) -> None:
        with self._condition:
            self._jobs.append(job)
            self._submitted_time = job.time
            self._drop_queued_frames()
            if not self._is_running:
                self._executor.submit(self._run_jobs)
                self._is_running = True

    def remove_target(self, name: Hashable) -> None:
        """Cancel the target's queued prompt, and remove it from the tracker before the next job."""
        with self._condition:
            self._jobs = [job for job in self._jobs if not (job.prompt and job.name == name)]
            self._removed_names.add(name)

    def pop_corrections(self) -> dict[Hashable, Correction]:
        """Return each target's newest result since the previous call."""
        with self._condition:
            corrections, self._corrections = self._corrections, {}
        return corrections

    def wait_until_idle(self) -> MultiTracker:
        """Return the tracker, which the caller may use until it submits another job."""
        with self._condition:
            self._condition.wait_for(lambda: not self._is_running)
            self.require_healthy()
            self._apply_removals()
        return self._tracker

    def require_healthy(self) -> None:
        if self._error:
            self._is_error_reported = True
            raise self._error
        if self._is_closed:
            raise CocolotError("The real-time tracker is closed. Create another one.")

    def close(self) -> None:
        """Discard the queued jobs and join the thread. Raises an error that no other call has raised."""
        with self._condition:
            self._is_closed = True
            self._jobs.clear()
        self._executor.shutdown()
        self._corrections.clear()
        if self._error and not self._is_error_reported:
            self.require_healthy()

    def take_job(self) -> Job | None:
        """Remove and return the next job, skipping frames to catch up. Without one, the worker becomes idle."""
        with self._condition:
            self._apply_removals()
            start_time, self._update_start_time = self._update_start_time, None
            if self._error or not self._jobs:
                self._jobs.clear()
                self._is_running = False
                self._condition.notify_all()
                return None
            arrival_count = 0.0 if start_time is None else self._submitted_time - start_time
            max_time = self._taken_time + max(CATCH_UP_FACTOR * arrival_count, FRAME_STRIDE)
            frame_count = len(list(takewhile(lambda job: not job.prompt and job.time <= max_time, self._jobs)))
            del self._jobs[: max(frame_count - 1, 0)]
            job = self._jobs.pop(0)
            self._taken_time, self._update_start_time = job.time, None if job.prompt else self._submitted_time
            return job

    def run_job(self, job: Job) -> None:
        try:
            if job.prompt:
                result = self._tracker.add(job.name, job.image, timestamp=job.time, **job.prompt)
                corrections = {job.name: Correction(job, result)}
            else:
                # A shallow copy keeps this update's log, which is converted only on request.
                corrections = {
                    name: Correction(job, result, copy.copy(self._tracker.trackers[name]).explain)
                    for name, result in self._tracker.update(job.image, job.time).items()
                }
        except BaseException as error:
            self._error = error
        else:
            with self._condition:
                self._corrections |= corrections

    def _run_jobs(self) -> None:
        while job := self.take_job():
            self.run_job(job)

    def _apply_removals(self) -> None:
        while self._removed_names:
            self._corrections.pop(name := self._removed_names.pop(), None)
            if name in self._tracker:
                self._tracker.remove(name)

    def _drop_queued_frames(self) -> None:
        """Remove the frames whose neighbours are within FRAME_STRIDE, then those that leave the smallest gaps."""
        max_count = min(MAX_QUEUED_BYTES // self._jobs[-1].image.nbytes, MAX_QUEUED_FRAME_COUNT)
        while True:
            times = [self._taken_time, *(job.time for job in self._jobs)]
            gaps = [(times[i + 2] - times[i], i) for i, job in enumerate(self._jobs[:-1]) if not job.prompt]
            if not gaps or (min(gaps)[0] > FRAME_STRIDE and len(gaps) < max_count):
                return
            del self._jobs[min(gaps)[1]]
