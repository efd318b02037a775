"""The toolkit's experiments, repaired. They take the same settings and write the same files."""

from collections.abc import Callable

from vot.dataset import Sequence
from vot.dataset.proxy import FrameMapSequence
from vot.experiment import Experiment
from vot.experiment.multirun import SupervisedExperiment, UnsupervisedExperiment
from vot.experiment.multistart import MultiStartExperiment, find_anchors
from vot.region import Special, calculate_overlap
from vot.region.shapes import Shape
from vot.tracker import (
    ObjectQuery,
    ObjectStatus,
    OnlineTrackerRuntime,
    Tracker,
    TrackerException,
    TrackerRuntime,
    Trajectory,
)

from cocolot.toolkit.patches.runtimes import start_runtime

Progress = Callable[[float], None] | None


class Repaired(Experiment):
    def _get_runtime(self, tracker: Tracker, sequence: Sequence, multiobject: bool = False) -> TrackerRuntime:
        return start_runtime(self, tracker, sequence)


class Unsupervised(Repaired, UnsupervisedExperiment):
    """One pass from the first frame."""


class Supervised(Repaired, SupervisedExperiment):
    """Starts the tracker again after each failure. A frame without the target is neither a failure nor a start."""

    def execute(self, tracker: Tracker, sequence: Sequence, force: bool = False, callback: Progress = None) -> None:
        results = self.results(tracker, sequence)
        with self._get_runtime(tracker, sequence) as runtime:
            if not isinstance(runtime, OnlineTrackerRuntime):
                raise TrackerException("A supervised experiment needs a TraX or Python tracker.", tracker=tracker)
            for repetition in range(1, self.repetitions + 1):
                name = f"{sequence.name}_{repetition:03d}"
                stored = Trajectory.exists(results, name)
                if not stored and self._can_stop(tracker, sequence):
                    return
                if force or not stored:
                    self._run(runtime, sequence).write(results, name)
                if callback:
                    callback(repetition / self.repetitions)

    def _run(self, runtime: OnlineTrackerRuntime, sequence: Sequence) -> Trajectory:
        trajectory = Trajectory(len(sequence))
        restart: int | None = 0
        for index, frame in enumerate(sequence):
            label = frame.groundtruth()
            present = isinstance(label, Shape) and not label.is_empty()
            if restart is None:
                ((region, properties),), time = runtime.update(frame)
                if present and calculate_overlap(region, label, sequence.size) <= self.failure_overlap:
                    region, restart = Special(Trajectory.FAILURE), index + self.skip_initialize
                trajectory.set(index, region, properties | {"time": time})
            elif index >= restart and present and not (restart and set(frame.tags()) & set(self.skip_tags)):
                _, time = runtime.initialize(frame, [ObjectStatus(label, {})])
                trajectory.set(index, Special(Trajectory.INITIALIZATION), {"time": time})
                restart = None
        return trajectory


class Multistart(Repaired, MultiStartExperiment):
    """One pass from each anchor, forwards or backwards."""

    def execute(self, tracker: Tracker, sequence: Sequence, force: bool = False, callback: Progress = None) -> None:
        results = self.results(tracker, sequence)
        forward, backward = find_anchors(sequence, self.anchor)
        passes = [range(start, len(sequence)) for start in forward] + [range(start, -1, -1) for start in backward]
        if not passes:
            raise TrackerException(
                f"{sequence.name} has no anchors. Add {self.anchor}.value to its folder, with a line for each frame: "
                "1 to start forwards, -1 to start backwards, else 0.",
                tracker=tracker,
            )
        with self._get_runtime(tracker, sequence) as runtime:
            for done, frames in enumerate(passes, 1):
                name = f"{sequence.name}_{frames[0]:08d}"
                if force or not Trajectory.exists(results, name):
                    self._run(runtime, FrameMapSequence(sequence, list(frames))).write(results, name)
                if callback:
                    callback(done / len(passes))

    def _run(self, runtime: TrackerRuntime, part: Sequence) -> Trajectory:
        (statuses,), times = runtime.run(part, [ObjectQuery(part.groundtruth(0), {}, 0)])
        trajectory = Trajectory(len(part))
        for index, ((region, properties), time) in enumerate(zip(statuses, times, strict=True)):
            trajectory.set(index, region if index else Special(Trajectory.INITIALIZATION), properties | {"time": time})
        return trajectory
