"""`cocolot track` on every video of a table, on the pool of worker processes."""

import os
from collections import Counter
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.fusion.preset import load_preset
from cocolot.labelling.arguments import TrackArguments
from cocolot.labelling.command import TrackCommand
from cocolot.media.write.outputs import STANDARD_OUTPUT, Outputs
from cocolot.runs.jobs import raise_failures
from cocolot.runs.pool import open_pool
from cocolot.runs.progress import show_progress

SUFFIXES = {"out": ".csv", "mot": ".txt", "log": ".jsonl", "overlay": ".mp4", "masks": "", "save_targets": ""}


@dataclass(frozen=True)
class VideoJob:
    name: str
    arguments: TrackArguments
    frame_count: int = 1

    def __str__(self) -> str:
        return self.name

    def run(self) -> None:
        TrackCommand(self.arguments, keep_marker=True).run()


def track_videos(arguments: TrackArguments, worker_count: int | None = None) -> None:
    """Track each video of `arguments.table`. Each output is a directory, in which a video's name gives its file.

    A video that fails leaves the others running, and all failures are raised at the end.
    """
    all_jobs = _plan_jobs(arguments)
    jobs = [pending_job for job in all_jobs if (pending_job := _inspect_job(job))]
    with open_pool(worker_count) as run:
        outcomes = run(jobs) if arguments.quiet else show_progress(run(jobs), jobs, len(all_jobs) - len(jobs))
        raise_failures(outcomes, "The same command with --resume")


def _plan_jobs(arguments: TrackArguments) -> list[VideoJob]:
    if arguments.table is None:
        raise CocolotError("There is no input. Give a video, or --boxes with a table that has a column named video.")
    tables = arguments.table.split_by_video()
    load_preset(arguments.preset)
    if arguments.show:
        raise CocolotError("--show needs one video. Give it as the input, or use --overlay DIRECTORY.")
    for option, path in arguments.outputs.paths.items():
        if path == STANDARD_OUTPUT or (path.suffix.lower() in filter(None, SUFFIXES.values()) and not path.is_dir()):
            raise CocolotError(f"Without an input, each video of the table gets a file. Give {option} a directory.")
    jobs = []
    for path, name in _assign_output_names(tables).items():
        outputs = _create_outputs(arguments.outputs, name)
        for option, output_path in outputs.paths.items():
            if output_path.resolve() in tables:
                raise CocolotError(f"{option} would write over the input {output_path}. Choose another directory.")
            if output_path.is_file() and not (arguments.resume or outputs.overwrite):
                raise CocolotError(f"{output_path} exists. Choose another directory, or add --resume or --overwrite.")
        jobs.append(
            VideoJob(name, replace(arguments, source=str(path), outputs=outputs, table=tables[path], quiet=True))
        )
    return jobs


def _assign_output_names(paths: Collection[Path]) -> dict[Path, str]:
    """Return each path below their common directory, without its suffix unless another would then have its name."""
    root = os.path.commonpath([path.parent for path in paths])
    names = {path: path.relative_to(root).as_posix() for path in paths}
    stems = {path: name if path.is_dir() else name.removesuffix(path.suffix) for path, name in names.items()}
    counts = Counter(text.casefold() for path in paths for text in {names[path], stems[path]})
    return {path: stem if counts[stem.casefold()] == 1 else names[path] for path, stem in stems.items()}


def _create_outputs(directories: Outputs, name: str) -> Outputs:
    paths = {key: path / (name + suffix) for key, suffix in SUFFIXES.items() if (path := getattr(directories, key))}
    return replace(directories, **paths)


def _inspect_job(job: VideoJob) -> VideoJob | None:
    """Return `job` with its frame count, or None if it is finished. Its worker reports any error."""
    arguments = job.arguments
    with suppress(CocolotError, OSError), closing(arguments.open_source()) as source:
        if arguments.resume:
            checkpoint = arguments.locate_checkpoint(source, arguments.create_plan(source))
            if checkpoint and checkpoint.is_finished and all(map(Path.exists, arguments.outputs.paths.values())):
                return None
        return replace(job, frame_count=source.frame_count or 1)
    return job
