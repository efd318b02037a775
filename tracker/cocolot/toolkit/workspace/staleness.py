"""Detects stored results whose inputs have changed, before they are reported or submitted."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from vot.tracker import Tracker
from vot.workspace import Workspace

from cocolot.errors import CocolotError, abridge
from cocolot.runs.provenance import DIGEST_TABLES, Record
from cocolot.toolkit.workspace.directory import transform_sequence
from cocolot.toolkit.workspace.provenance import TASK_CHANGED, describe_task, describe_tracker, read_record


def find_tracker_changes(tracker: Tracker, records: list[Record]) -> list[str]:
    """Return the parts of the preset, the code and the weights that have changed since `records` were written.

    The precision and other variables are those of the evaluating shell, and are not compared. Nor are the records of
    another release, or of a tracker whose preset cannot be loaded here.
    """
    with suppress(CocolotError):
        if records := [record for record in records if not record.is_from_other_release]:
            settings = describe_tracker(tracker)
            names = (name for record in records for name in record.diff_tracker(settings))
            return [name for name in dict.fromkeys(names) if name.startswith(("preset", *DIGEST_TABLES))]
    return []


def check_results_current(workspace: Workspace, references: list[str]) -> list[str]:
    """Raise if the results of a tracker in `references` are stale, and return notes.

    Where a tracker has versions, as NAME@VERSION, earlier ones are kept on purpose: a change to it is only a note.
    """
    results = Path(workspace.directory, "results")
    records = {
        reference: {path: record for path in (results / reference).glob("*/*/") if (record := read_record(path))}
        for reference in references
    }
    notes = []
    for reference, by_directory in records.items():
        if reference not in workspace.registry:
            continue
        tracker = workspace.registry[reference]
        if changes := find_tracker_changes(tracker, list(by_directory.values())):
            cause = f"{reference} has changed since its results were made ({abridge(changes)})."
            if not any(results.glob(f"{tracker.identifier}@*")):
                raise CocolotError(
                    f"{cause} Run `cocolot evaluate {reference} --force`, or keep the results as an earlier version: "
                    f"rename {results / reference} to {reference}@old."
                )
            notes.append(cause)
    if stale := list(_find_changed_tasks(workspace, records)):
        raise CocolotError(
            f"These results are stale, as {TASK_CHANGED}: {abridge(stale)}. Run `cocolot evaluate` for those trackers."
        )
    return notes


def _find_changed_tasks(workspace: Workspace, records: dict[str, dict[Path, Record]]) -> Iterator[str]:
    results = Path(workspace.directory, "results")
    for experiment in workspace.stack if any(records.values()) else ():
        for name in workspace.dataset.list():
            # Without the frames, as on another machine, the labels alone make a report.
            with suppress(CocolotError, OSError):
                for sequence in transform_sequence(workspace, experiment, name):
                    get_task = cache(partial(describe_task, experiment, workspace.dataset[name], sequence))
                    for reference, by_directory in records.items():
                        path = Path(reference, experiment.identifier, sequence.name)
                        if (record := by_directory.get(results / path)) and record.diff_task(get_task()):
                            yield str(path)
