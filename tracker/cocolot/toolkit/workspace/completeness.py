"""Checks that a sequence's results are complete. The toolkit checks only whether a file of regions exists."""

import math
import struct
from pathlib import Path

from vot.dataset import Sequence
from vot.experiment import Experiment, MultiStartExperiment, UnsupervisedExperiment
from vot.region import is_special
from vot.tracker import Tracker, Trajectory
from vot.workspace import Workspace

READ_ERRORS = (struct.error, ValueError, IndexError, OSError, TypeError)


def get_results_directory(workspace: Workspace, tracker: Tracker) -> Path:
    """It holds a directory for each experiment, and those a directory for each sequence."""
    return Path((tracker.storage or workspace.storage).base, "results", tracker.reference)


def requires_confidence(experiment: Experiment) -> bool:
    """Long-term measures are taken from one pass. With several objects, an empty region tells of absence instead."""
    return isinstance(experiment, UnsupervisedExperiment) and not experiment.multiobject


def find_result_error(experiment: Experiment, tracker: Tracker, sequence: Sequence, confidences: bool) -> str | None:
    """Return what is wrong with the results, or None. With `confidences`, an experiment that scores them needs them."""
    try:
        complete, files, results = experiment.scan(tracker, sequence)
        if not complete:
            return "results are missing"
        runs = {Path(file).stem: file for file in files if not file.endswith(".value")}
        trajectories = {name: Trajectory.read(results, name) for name in runs}
    except READ_ERRORS:
        return "a result file is truncated or corrupt"
    for name, trajectory in trajectories.items():
        frame_count = _count_expected_frames(experiment, sequence, name)
        if len(trajectory) != frame_count:
            return f"{runs[name]} has {len(trajectory)} rows for {frame_count} frames"
        for key, values in trajectory._properties.items():
            if len(values) != frame_count:
                return f"{name}_{key}.value has {len(values)} rows for {frame_count} frames"
        if (
            confidences
            and requires_confidence(experiment)
            and (result_error := _find_confidence_error(name, trajectory))
        ):
            return result_error
    return None


def _count_expected_frames(experiment: Experiment, sequence: Sequence, name: str) -> int:
    if not isinstance(experiment, MultiStartExperiment):
        return len(sequence)
    anchor = int(name.rpartition("_")[2])
    return len(sequence) - anchor if sequence.values(anchor)[experiment.anchor] > 0 else anchor + 1


def _find_confidence_error(name: str, trajectory: Trajectory) -> str | None:
    if "confidence" not in trajectory.properties():
        return "there are no confidences" if not all(map(is_special, trajectory)) else None
    for frame_index, region in enumerate(trajectory):
        value = trajectory.properties(frame_index).get("confidence")
        if not is_special(region) and not (isinstance(value, float) and math.isfinite(value)):
            return f"{name}_confidence.value has no finite number on line {frame_index + 1}"
    return None
