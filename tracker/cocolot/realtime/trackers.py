"""Trackers whose `update` never waits for a network. Their results depend on timing."""

import os
from collections.abc import Hashable, Iterable
from typing import Any, Self

from cocolot.errors import CocolotError
from cocolot.fusion.preset import Preset
from cocolot.geometry.clock import FrameClock
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.pixels import copy_pixels
from cocolot.multi import MultiTracker, TargetCollection
from cocolot.realtime.propagation import ResultPropagator
from cocolot.realtime.worker import Job, Worker
from cocolot.runtime.settings import get_default_thread_count
from cocolot.tracker import Result, Tracker

TARGET_NAME = "target"


class RealTimeMultiTracker(TargetCollection[ResultPropagator]):
    """A `MultiTracker` on a worker thread, whose latest results are moved to each frame by optical flow.

    Takes the arguments of `Tracker`. Call it from one thread, and close it or use it in a `with` statement. An error
    on the worker is raised by every later call.
    """

    def __init__(
        self,
        preset: str | os.PathLike[str] | Preset = "CoCoLoT",
        *,
        threads: int | None = None,
        frame_rate: float | None = None,
        **options: Any,
    ) -> None:
        self._clock = FrameClock(frame_rate)
        if threads is None and not os.environ.get("COCOLOT_THREADS"):
            threads = get_default_thread_count(reserved_count=1)  # The caller's thread needs a core.
        # Never started: it resolves prompts on the caller's thread, so that an invalid one raises at once.
        self._prompt_tracker = Tracker(preset, threads=threads, **options)
        super().__init__(self._prompt_tracker)
        self._worker = Worker(MultiTracker(self._prompt_tracker.preset, threads=threads, frame_rate=1, **options))
        self._job_index, self._time = 0, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(
        self,
        name: Hashable,
        image: Pixels,
        box: Iterable[float] | None = None,
        mask: Pixels | None = None,
        **options: Any,
    ) -> Result:
        """Starts a target, as `MultiTracker.add` does. Only points wait for the segmenter."""
        self._require_new_name(name)
        return self.start_target(name, image, box, mask, **options)

    def correct_box(
        self,
        name: Hashable,
        image: Pixels,
        box: Iterable[float] | None = None,
        mask: Pixels | None = None,
        **options: Any,
    ) -> Result:
        """Replaces a target's result on `image`, the latest frame: see `Tracker.correct_box`."""
        Frame(image).require_size(self._get_tracker(name).frame_size)
        return self.start_target(name, image, box, mask, **options)

    def start_target(
        self,
        name: Hashable,
        image: Pixels,
        box: Iterable[float] | None = None,
        mask: Pixels | None = None,
        *,
        timestamp: float | None = None,
        **points: Any,
    ) -> Result:
        """Starts a target, replacing any of that name."""
        self._worker.require_healthy()
        clock = self._clock if self.trackers.keys() - {name} else FrameClock(self._clock.frame_rate)
        clock.validate_timestamp(timestamp)
        frame = Frame(image)
        given_box, given_mask = self._prompt_tracker.resolve_prompt(frame, box, mask, **points)
        if timestamp is not None:
            clock.advance_to(timestamp)
        result = Result(given_box, 1.0, True, given_mask, (frame.width, frame.height))
        prompt = {"box": given_box, "mask": given_mask and given_mask.draw(frame.width, frame.height)}
        job = self._create_job(frame, name, prompt | {"is_correction": name in self})
        self._clock, self.trackers[name] = clock, ResultPropagator(job.index, frame, result)
        self._worker.remove_target(name)
        self._worker.submit_job(job)
        return result

    def update(self, image: Pixels, timestamp: float | None = None) -> dict[Hashable, Result]:
        """Every target's result on the next frame. `image` may be overwritten once this returns."""
        self._worker.require_healthy()
        if not self.trackers:
            return {}
        frame = Frame(image, timestamp)
        for propagator in self.trackers.values():
            frame.require_size(propagator.frame_size)
        frame.elapsed_frame_count = self._clock.advance_to(timestamp)
        self._time += frame.elapsed_frame_count
        job, corrections = self._create_job(frame), self._worker.pop_corrections()
        results = {
            name: propagator.propagate_result(frame.create_view(), job.index, corrections.get(name))
            for name, propagator in self.trackers.items()
        }
        # Submitted last, so that an idle worker does not compete for the GIL during this call.
        self._worker.submit_job(job)
        return results

    def remove(self, name: Hashable) -> None:
        self._get_tracker(name)
        del self.trackers[name]
        self._worker.remove_target(name)

    def save_target(self, name: Hashable, path: str | os.PathLike[str]) -> None:
        """Waits for the worker, then calls `Tracker.save_target`."""
        self._get_tracker(name)
        self._worker.wait_until_idle().save_target(name, path)

    def load_target(self, name: Hashable, path: str | os.PathLike[str]) -> None:
        """Waits for the worker, then calls `MultiTracker.load_target`."""
        self._require_new_name(name)
        self._worker.wait_until_idle().load_target(name, path)
        self.trackers[name] = ResultPropagator(self._job_index + 1)

    def wait_until_idle(self) -> None:
        """Waits until the worker has run every queued job, so that the next `update` has a fresh result."""
        self._worker.wait_until_idle()

    def close(self) -> None:
        """Ends the worker thread after its current job."""
        self._worker.close()

    def _create_job(self, frame: Frame, name: Hashable = None, prompt: dict[str, Any] | None = None) -> Job:
        self._job_index += 1
        return Job(self._job_index, self._time, copy_pixels(frame.raw), name, prompt)


class RealTimeTracker:
    """`RealTimeMultiTracker` for one target, with `init`, `update` and `explain` as in `Tracker`."""

    def __init__(self, preset: str | os.PathLike[str] | Preset = "CoCoLoT", **options: Any) -> None:
        self._targets = RealTimeMultiTracker(preset, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def init(
        self, image: Pixels, box: Iterable[float] | None = None, mask: Pixels | None = None, **options: Any
    ) -> Result:
        return self._targets.start_target(TARGET_NAME, image, box, mask, **options)

    def update(self, image: Pixels, timestamp: float | None = None) -> Result:
        self._require_target()
        return self._targets.update(image, timestamp)[TARGET_NAME]

    def explain(self) -> dict[str, Any]:
        self._require_target()
        return self._targets.trackers[TARGET_NAME].explain()

    def close(self) -> None:
        self._targets.close()

    def _require_target(self) -> None:
        if TARGET_NAME not in self._targets:
            raise CocolotError("The tracker has no target. Call init(image, box) before update(image).")
