"""Evaluates trackers on a workspace, in parallel and resumably."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from vot.tracker import Tracker
from vot.workspace import Workspace

from cocolot.errors import CocolotError, abridge
from cocolot.runs.jobs import Outcome, raise_failures
from cocolot.runs.pool import open_pool
from cocolot.runs.progress import print_notes, show_progress
from cocolot.toolkit.workspace.completeness import get_results_directory
from cocolot.toolkit.workspace.directory import find_tracker, open_workspace
from cocolot.toolkit.workspace.jobs import EvaluationJob
from cocolot.toolkit.workspace.manifest import Backup
from cocolot.toolkit.workspace.planning import Plan, get_temporary_directory, plan_evaluation
from cocolot.toolkit.workspace.provenance import write_record


def evaluate(
    directory: Path,
    trackers: Sequence[str],
    *,
    experiments: Sequence[str] = (),
    sequences: Sequence[str] = (),
    worker_count: int | None = None,
    ray_address: str | None = None,
    force: bool = False,
    adopt: bool = False,
) -> None:
    """Compute the missing results, and raise at the end with the names of the jobs that failed.

    `force` recomputes all of them. `adopt` accepts results without a record as having the current settings. Results
    that are recomputed are moved to the workspace's `replaced` directory, never deleted.
    """
    workspace = open_workspace(directory)
    selected = [find_tracker(workspace, reference) for reference in dict.fromkeys(trackers)]
    experiment_names = _select_names("experiment", experiments, list(workspace.stack.experiments))
    stack = [workspace.stack[name] for name in experiment_names]
    names = _select_names("sequence", sequences, workspace.dataset.list())
    with ExitStack() as resources:
        for tracker in selected:
            resources.enter_context(_lock_results(workspace, tracker))
        plans = [plan_evaluation(workspace, tracker, stack, names, force, adopt) for tracker in selected]
        # The longest start first, so that the workers end together.
        jobs = sorted((job for plan in plans for job in plan.jobs), key=lambda job: -job.frame_count)
        run = resources.enter_context(open_pool(worker_count, ray_address))
        for plan in plans:
            print_notes([*plan.notes, *_prepare_results(workspace, plan)])
        finished_count = sum(plan.finished_count for plan in plans)
        raise_failures(show_progress(map(_commit_results, run(jobs)), jobs, finished_count))


def _select_names(kind: str, requested: Sequence[str], known: list[str]) -> list[str]:
    """Each of `requested` is a name, or several with commas between them, as the toolkit takes them."""
    names = [name for item in requested for name in ([item] if item in known else map(str.strip, item.split(",")))]
    if unknown := [name for name in names if name not in known]:
        raise CocolotError(f"The workspace has no {kind} {unknown[0]!r}. Use some of {abridge(known)}.")
    return list(dict.fromkeys(names)) or known


@contextmanager
def _lock_results(workspace: Workspace, tracker: Tracker) -> Iterator[None]:
    """One process at a time writes a tracker's results. The system releases the lock however that process ends."""
    temporary_directory = get_temporary_directory(get_results_directory(workspace, tracker))
    lock = FileLock(Path(workspace.directory, "cache", "locks", f"{tracker.reference}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise CocolotError(
            f"{tracker.reference} is being evaluated here already. Wait for that run, or stop it."
        ) from None
    try:
        yield
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)
        with suppress(OSError):
            temporary_directory.parent.rmdir()
        lock.release()


def _prepare_results(workspace: Workspace, plan: Plan) -> list[str]:
    """Outdated results are moved before any job starts, so that an interrupted run leaves no mixture."""
    for job in plan.adopted:
        write_record(job.destination, job.record.tracker, job.record.task)
    backup = Backup(Path(workspace.directory))
    for directory in plan.outdated:
        backup.move(directory, Path(*directory.parts[-3:]))
    return [f"Earlier results have been moved to {backup.directory}."] if plan.outdated else []


def _commit_results(outcome: Outcome[EvaluationJob]) -> Outcome[EvaluationJob]:
    if not outcome.error:
        outcome.job.destination.parent.mkdir(parents=True, exist_ok=True)
        outcome.job.output_directory.rename(outcome.job.destination)
    return outcome
