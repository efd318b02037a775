"""The archive that a challenge takes: the toolkit's or GOT-10k's, checked first, and without private details."""

import platform
import sys
import zipfile
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from vot import toolkit_version
from vot.experiment import Experiment
from vot.tracker import Tracker
from vot.workspace import Workspace

from cocolot.data.got10k import SEQUENCE_PREFIX, write_got10k_archive
from cocolot.data.results import ResultDirectory
from cocolot.errors import CocolotError, abridge
from cocolot.measures.scores import Protocol
from cocolot.media.write.atomic import write_atomically
from cocolot.media.write.guard import resolve_output
from cocolot.runs.provenance import Record
from cocolot.toolkit.patches.privacy import get_public_description
from cocolot.toolkit.workspace.completeness import find_result_error, get_results_directory
from cocolot.toolkit.workspace.configuration import read_config
from cocolot.toolkit.workspace.directory import find_tracker, open_workspace, transform_sequence
from cocolot.toolkit.workspace.protocols import get_protocol
from cocolot.toolkit.workspace.provenance import TASK_CHANGED, describe_task, read_record
from cocolot.toolkit.workspace.results import list_queries
from cocolot.toolkit.workspace.staleness import find_tracker_changes


def submit(directory: Path, reference: str, archive: Path | None = None, confidences: bool = True) -> Path:
    """Writes the archive, by default into the workspace under the toolkit's name for it, and returns its path."""
    workspace = open_workspace(directory)
    tracker = find_tracker(workspace, reference)
    timestamp = f"{datetime.now():%Y-%m-%dT%H-%M-%S.%f}"
    archive = archive or Path(workspace.directory, f"{tracker.identifier}_{timestamp}.zip")
    if resolve_output(archive).exists():
        raise CocolotError(f"{archive} exists. Remove it, or give --out another file's name.")
    got10k_experiment = _find_got10k_experiment(workspace)
    experiments = [got10k_experiment] if got10k_experiment else list(workspace.stack)
    files = _collect_result_files(workspace, experiments, tracker, confidences and not got10k_experiment)
    results = get_results_directory(workspace, tracker)
    with (
        write_atomically(archive, overwrite=False) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed,
    ):
        if got10k_experiment:
            queries = [query for _, query in list_queries(got10k_experiment.transform(list(workspace.dataset)))]
            stored = ResultDirectory(results / got10k_experiment.identifier)
            write_got10k_archive(packed, stored.read_results(queries, got10k_experiment.repetitions))
        else:
            for file in files:
                packed.write(file, file.relative_to(results).as_posix())
            packed.writestr("manifest.yml", yaml.safe_dump(_build_manifest(workspace, tracker, timestamp)))
    return archive


def _find_got10k_experiment(workspace: Workspace) -> Experiment | None:
    """Return the one-pass experiment if all sequences are GOT-10k's, whose server takes its own format."""
    if not all(Path(name).name.startswith(SEQUENCE_PREFIX) for name in workspace.dataset.list()):
        return None
    return next((item for item in workspace.stack if get_protocol(item) is Protocol.ONE_PASS), None)


def _collect_result_files(
    workspace: Workspace, experiments: list[Experiment], tracker: Tracker, confidences: bool
) -> list[Path]:
    files = []
    errors: dict[str, list[str]] = {}
    first: Record | None = None
    for experiment in experiments:
        for name in workspace.dataset.list():
            for sequence in transform_sequence(workspace, experiment, name):
                directory = get_results_directory(workspace, tracker) / experiment.identifier / sequence.name
                result_error = find_result_error(experiment, tracker, sequence, confidences)
                if not result_error and (record := read_record(directory)):
                    first = first or record
                    if record.diff_task(describe_task(experiment, workspace.dataset[name], sequence)):
                        result_error = TASK_CHANGED
                    elif changed := record.diff_tracker(first.tracker):
                        result_error = f"the settings differ from other sequences' ({abridge(changed)})"
                if result_error:
                    errors.setdefault(result_error, []).append(f"{experiment.identifier}/{sequence.name}")
                else:
                    files += [directory / file for file in sorted(experiment.scan(tracker, sequence)[1])]
    if first and (changes := find_tracker_changes(tracker, [first])):
        errors[f"it has changed since the run ({abridge(changes)})"] = [tracker.reference]
    if errors:
        lines = "".join(f"\n  {abridge(names)}: {result_error}." for result_error, names in errors.items())
        hint = f"Run `cocolot evaluate {tracker.reference}`, with --force to replace what is there."
        if any("confidence" in result_error for result_error in errors):
            hint += " For a tracker that reports no confidence, give --no-confidences."
        raise CocolotError(f"The results of {tracker.reference} cannot be submitted:{lines}\n{hint}")
    return files


def _build_manifest(workspace: Workspace, tracker: Tracker, timestamp: str) -> dict[str, Any]:
    """Return the toolkit's manifest, without paths or the values of variables."""
    stack = read_config(Path(workspace.directory))["stack"]
    return {
        "identifier": tracker.identifier,
        "configuration": get_public_description(tracker),
        "timestamp": timestamp,
        "platform": sys.platform,
        "python": platform.python_version(),
        "toolkit": toolkit_version(),
        "stack": _get_stack_name(workspace, stack) if isinstance(stack, str) else workspace.stack.title,
    }


def _get_stack_name(workspace: Workspace, entry: str) -> str:
    file = Path(workspace.directory, entry)
    return file.name if file.is_file() else entry
