"""Each experiment's protocol, and what it requires of a sequence, validated before the toolkit runs it."""

import numpy as np
from vot.experiment import Experiment, MultiStartExperiment, SupervisedExperiment, UnsupervisedExperiment
from vot.experiment.transformer import Redetection
from vot.stack import Stack

from cocolot.data.discovery import raise_errors
from cocolot.data.sequence import Sequence
from cocolot.errors import CocolotError, abridge
from cocolot.measures.arrays import Flags
from cocolot.measures.redetection import Jump
from cocolot.measures.scores import Protocol

ANCHOR_SPACING = 50
ABSENCE_NOTE = (
    "This stack is supervised, which is meant for targets that stay in view. Where a target is absent the tracker "
    "neither fails nor restarts, and it is not scored for noticing; --stack longterm measures that. Sequences with "
    "absent frames"
)


def get_protocol(experiment: Experiment) -> Protocol | None:
    """Return None for an experiment that only the stock analyses score."""
    if isinstance(experiment, SupervisedExperiment):
        return Protocol.RESET
    if isinstance(experiment, UnsupervisedExperiment):
        return Protocol.REDETECTION if get_jump(experiment) else Protocol.ONE_PASS
    return None


def get_jump(experiment: Experiment) -> Jump | None:
    """Return the settings of the experiment's redetection transformer, if it has one."""
    steps = (step for step in experiment.transformers if isinstance(step, Redetection))
    return next((Jump(step.length, step.initialization, step.padding, step.scaling) for step in steps), None)


def fit_to_stack(sequences: list[Sequence], stack: Stack) -> None:
    """Reject sequences that `stack` cannot run, and add anchors to those that lack them."""
    raise_errors([error for sequence in sequences if (error := _find_initialization_error(sequence, stack))])
    if any(isinstance(experiment, SupervisedExperiment) for experiment in stack):
        if unlabelled := [sequence.name for sequence in sequences if len(sequence) == 1]:
            raise CocolotError(
                "A supervised stack needs labels in every frame, but these sequences have only the first: "
                f"{abridge(unlabelled)}. Use --stack longterm, or leave them out with --list."
            )
        for sequence in sequences:
            if not _find_visible_frames(sequence).all():
                sequence.notes.append(ABSENCE_NOTE)
    for experiment in stack:
        if isinstance(experiment, MultiStartExperiment):
            for sequence in sequences:
                if not any(sequence.values.get(experiment.anchor, [])):
                    sequence.values[experiment.anchor] = _generate_anchors(_find_visible_frames(sequence))
                    sequence.notes.append(f"There were no anchors, so one is set every {ANCHOR_SPACING} frames")


def _find_initialization_error(sequence: Sequence, stack: Stack) -> str | None:
    """A target may appear after the first frame only if it is one of several in a multi-object stack."""
    initially_visible = [target.labels.visible[0] for target in sequence.targets]
    is_multiobject = all(experiment._multiobject for experiment in stack)
    if not (any if is_multiobject else all)(initially_visible):
        return (
            f"{sequence.directory}: a target is absent in the first frame, where the tracker is given its box. "
            "Start the video and the labels at a frame that shows it."
        )
    for target in sequence.targets:
        if not target.labels.visible.any():
            return f"{target.path} never shows its target. Label it, or remove the file."
    return None


def _find_visible_frames(sequence: Sequence) -> Flags:
    """Return the frames on which every target is visible."""
    return np.logical_and.reduce([target.labels.visible for target in sequence.targets])


def _generate_anchors(visible: Flags) -> list[float]:
    """As in VOT2020: evenly spaced and at the end, on visible frames, each running towards the farther end."""
    anchors = [0.0] * len(visible)
    for nominal_index in (*range(0, len(visible), ANCHOR_SPACING), len(visible) - 1):
        index = nominal_index + int(visible[nominal_index:].argmax())
        if visible[index]:
            anchors[index] = 1 if 2 * index < len(visible) else -1
    return anchors
