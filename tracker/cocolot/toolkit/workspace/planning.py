"""Decides which of a workspace's results are valid, and which must be computed."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from vot.experiment import Experiment
from vot.tracker import Tracker
from vot.workspace import Workspace

from cocolot.errors import CocolotError, abridge
from cocolot.runs.provenance import Record
from cocolot.toolkit.workspace.completeness import find_result_error, get_results_directory
from cocolot.toolkit.workspace.directory import transform_sequence
from cocolot.toolkit.workspace.jobs import EvaluationJob
from cocolot.toolkit.workspace.provenance import (
    TASK_CHANGED,
    describe_task,
    describe_tracker,
    is_cocolot_tracker,
    list_result_files,
    read_record,
)


@dataclass
class Plan:
    """`outdated` are result directories to move away first. `adopted` are complete results that get a record."""

    jobs: list[EvaluationJob] = field(default_factory=list)
    finished_count: int = 0
    outdated: list[Path] = field(default_factory=list)
    adopted: list[EvaluationJob] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def get_temporary_directory(results_directory: Path) -> Path:
    """It is on the results' file system, so that a rename moves a job's files atomically."""
    return results_directory.parent / ".unfinished" / results_directory.name


def plan_evaluation(
    workspace: Workspace, tracker: Tracker, experiments: list[Experiment], names: list[str], force: bool, adopt: bool
) -> Plan:
    """Changes nothing. Raises if running the plan would mix results of different settings."""
    results = get_results_directory(workspace, tracker)
    settings = describe_tracker(tracker)
    records = {path: read_record(path) for path in sorted(results.glob("*/*/")) if list_result_files(path)}
    mismatches = {path: diff for path, record in records.items() if record and (diff := record.diff_tracker(settings))}
    if mismatches and not force:
        raise CocolotError(
            f"{results} holds results made with other settings ({abridge(next(iter(mismatches.values())))}). Evaluate "
            f"{tracker.identifier}@NAME to keep both, or give --force to start again."
        )
    plan = Plan(outdated=list(mismatches))
    for experiment in experiments:
        for name in names:
            for sequence in transform_sequence(workspace, experiment, name):
                directory = results / experiment.identifier / sequence.name
                job = EvaluationJob(
                    Path(workspace.directory),
                    tracker.reference,
                    experiment.identifier,
                    name,
                    sequence.name,
                    len(sequence),
                    Record(settings, describe_task(experiment, workspace.dataset[name], sequence)),
                    get_temporary_directory(results) / secrets.token_hex(6),
                    directory,
                )
                record = records.get(directory)
                needs_confidences = is_cocolot_tracker(tracker) and not record
                if force or directory not in records:
                    reason = None
                elif record and record.diff_task(job.record.task):
                    reason = TASK_CHANGED
                elif record and len(record.files) != len(list_result_files(directory)):
                    reason = "a result file is missing"
                elif not (reason := find_result_error(experiment, tracker, sequence, needs_confidences)):
                    plan.finished_count += 1
                    plan.adopted += [job] if adopt and not record else []
                    continue
                plan.jobs.append(job)
                plan.notes += [f"{job} runs again: {reason}."] if reason else []
                plan.outdated += [directory] if directory.exists() and directory not in mismatches else []
    unrecorded = [path for path, record in records.items() if not record and path not in plan.outdated]
    if unrecorded and not adopt:
        _handle_unrecorded(plan, tracker, unrecorded, force)
    return plan


def _handle_unrecorded(plan: Plan, tracker: Tracker, directories: list[Path], force: bool) -> None:
    cause = (
        f"The settings behind some results of {tracker.reference} are unknown, as `vot evaluate` made them or they "
        f"were edited: {abridge([f'{path.parent.name}/{path.name}' for path in directories])}."
    )
    if force:
        plan.outdated += directories
    elif plan.jobs:
        raise CocolotError(f"{cause} Give --adopt if they have the present settings, or --force to start again.")
    else:
        plan.notes.append(f"{cause} --force makes them again.")
