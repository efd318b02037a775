"""Starting a tracker for one sequence of an experiment."""

import copy
import os
import sys
from pathlib import Path
from typing import Any

from vot.dataset import Frame, Sequence
from vot.experiment import Experiment
from vot.experiment.helpers import MultiObjectHelper
from vot.tracker import ObjectStatus, OnlineTrackerRuntime, RealtimeTrackerRuntime, Tracker, TrackerRuntime

from cocolot.toolkit.registry import CHANNELS, SERVER

Answer = tuple[list[ObjectStatus], float]


class Online(OnlineTrackerRuntime):
    """Passes on lists of objects, where the toolkit's runtimes disagree on what stands for none.

    Unless `together`, it asks for a pass for each object, the only way in which the toolkit records a late start.
    """

    def __init__(self, runtime: OnlineTrackerRuntime, together: bool) -> None:
        super().__init__(runtime.tracker)
        self._runtime = runtime
        self._together = together

    @property
    def multiobject(self) -> bool:
        return self._together and self._runtime.multiobject

    def initialize(self, frame: Frame, new: list[ObjectStatus] | None = None) -> Answer:
        return self._runtime.initialize(frame, new or [])

    def update(self, frame: Frame, new: list[ObjectStatus] | None = None) -> Answer:
        return self._runtime.update(frame, new or [])

    def stop(self) -> None:
        self._runtime.stop()

    def restart(self) -> None:
        self._runtime.restart()


class Realtime(RealtimeTrackerRuntime, OnlineTrackerRuntime):
    """The toolkit's frame dropping, with the `run` that it lacks."""


def start_runtime(experiment: Experiment, tracker: Tracker, sequence: Sequence) -> TrackerRuntime:
    runtime = _prepared(tracker, experiment, sequence).runtime()
    if isinstance(runtime, OnlineTrackerRuntime):
        objects = MultiObjectHelper(sequence)
        runtime = Online(runtime, together=objects.new(0) == objects.all())
    if experiment.realtime is None:
        return runtime
    rate = sequence.metadata("fps") or experiment.realtime.fps
    return Realtime(runtime, experiment.realtime.grace, 1 / float(rate))


def _prepared(tracker: Tracker, experiment: Experiment, sequence: Sequence) -> Tracker:
    """A copy with a quoted interpreter and, for our own server, what TraX cannot tell it. The user's settings win."""
    arguments: dict[str, Any] = dict(tracker._args)
    variables = {}
    if tracker.protocol == "traxpython" and arguments.get("python") in (None, tracker.metadata("python")):
        arguments["python"] = f'"{sys.executable}"'
    if tracker._command == SERVER:
        found = {
            "COCOLOT_CHANNEL": next((name for name in CHANNELS if name in sequence.channels()), CHANNELS[0]),
            # Outside VOTS an empty region would count as a hit on an absent target, and inflate recall.
            "COCOLOT_ABSENT": "empty" if experiment._multiobject else "box",
            "COCOLOT_TOOLKIT_FOLDER": str(Path.cwd()),
            # The toolkit blanks this one, which can hide CUDA's libraries.
            "LD_LIBRARY_PATH": "",
        }
        variables = {name: os.environ.get(name) or value for name, value in found.items()}
        # It also replaces PYTHONPATH, by `paths` in reverse. An empty path is the folder of trackers.ini.
        inherited = [str(Path(path).absolute()) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
        arguments.setdefault("paths", [*reversed(inherited), ""])
    prepared = copy.copy(tracker)
    prepared._args = arguments
    prepared._envvars = {name: value for name, value in variables.items() if value} | tracker._envvars
    return prepared
