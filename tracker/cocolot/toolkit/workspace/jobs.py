"""The job that runs one tracker on one sequence of one experiment, through the toolkit."""

import copy
import socket
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from vot.tracker import TrackerException
from vot.workspace import LocalStorage

from cocolot.errors import CocolotError
from cocolot.runs.jobs import format_error
from cocolot.runs.provenance import Record
from cocolot.toolkit.workspace.completeness import find_result_error
from cocolot.toolkit.workspace.directory import find_tracker, open_workspace
from cocolot.toolkit.workspace.provenance import describe_tracker, write_record

_open_cached = lru_cache(maxsize=1)(open_workspace)


@dataclass(frozen=True)
class EvaluationJob:
    """`source` names the workspace's sequence, and `sequence` what the experiment makes of it, such as one object.

    A worker writes only under `temporary_directory`. The planning process moves the results to `destination`.
    """

    workspace: Path
    tracker: str
    experiment: str
    source: str
    sequence: str
    frame_count: int
    record: Record
    temporary_directory: Path
    destination: Path

    def __str__(self) -> str:
        return f"{self.tracker}/{self.experiment}/{self.sequence}"

    @property
    def output_directory(self) -> Path:
        return self.temporary_directory / "results" / self.tracker / self.experiment / self.sequence

    def run(self) -> None:
        if not self.workspace.is_dir():
            raise CocolotError(
                f"{socket.gethostname()} does not see {self.workspace}. Mount it at that path on every machine."
            )
        workspace = _open_cached(self.workspace)
        tracker = copy.copy(find_tracker(workspace, self.tracker))
        tracker._storage = LocalStorage(str(self.temporary_directory))
        tracker._envvars = dict(tracker._envvars)  # The toolkit adds to them at each start.
        if changed := self.record.diff_tracker(describe_tracker(tracker)):
            raise CocolotError(
                f"The worker has other settings ({', '.join(changed)}). Keep them the same everywhere during a run."
            )
        experiment = workspace.stack[self.experiment]
        parts = experiment.transform(workspace.dataset[self.source])
        sequence = next(part for part in parts if part.name == self.sequence)
        try:
            experiment.execute(tracker, sequence)
        except TrackerException as error:
            message = format_error(error)
            if error.log:
                log_path = Path("logs", self.tracker, self.experiment, f"{self.sequence}.log")
                with workspace.storage.write(str(log_path)) as file:
                    file.write(error.log)
                message = f"{message.rstrip('.')}. The tracker's output is in {self.workspace / log_path.parent}."
            raise CocolotError(message) from None
        if result_error := find_result_error(experiment, tracker, sequence, confidences=False):
            raise CocolotError(f"The tracker ended, but {result_error}.")
        write_record(self.output_directory, self.record.tracker, self.record.task)
