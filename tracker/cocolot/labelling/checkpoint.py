"""The hidden file beside a run's first output, from which `--resume` continues.

It exists from before the outputs are created until they are complete. Its name holds a fingerprint of the inputs and
arguments, so a changed command never continues from it, and never replaces outputs on its account.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cocolot.labelling.forward import ForwardPass
from cocolot.labelling.store import TrackStore
from cocolot.persistence.codec import StateError

# The interval between checkpoints is at least this many times as long as writing the last one took.
MIN_INTERVAL_FACTOR = 20


class CheckpointFile:
    """`arguments` is any value whose `repr` identifies the run."""

    def __init__(self, output_path: Path, arguments: object) -> None:
        self._prefix = f".cocolot-{_compute_digest(output_path.name)}"
        self.path = output_path.with_name(f"{self._prefix}-{_compute_digest(arguments)}.checkpoint")
        self._finished_path = self.path.with_suffix(".finished")

    @property
    def is_finished(self) -> bool:
        return self._list_files() == [self._finished_path]

    @contextmanager
    def reserve_outputs(self, is_resumed: bool) -> Iterator[None]:
        """Create the file before the block claims the outputs. If that succeeds, remove what earlier runs left."""
        is_new = not self.path.exists()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        try:
            yield
        except Exception:
            if is_new:
                self.path.unlink()
            raise
        if not is_resumed:
            os.truncate(self.path, 0)
        for path in self._list_files():
            if path != self.path and not (is_resumed and path.name.startswith(self.path.name)):
                path.unlink()

    def finish_run(self, keep_marker: bool) -> None:
        """Remove the file, or leave an empty marker for `is_finished`."""
        if keep_marker:
            os.truncate(self.path, 0)
            self.path.replace(self._finished_path)
        else:
            self.path.unlink(missing_ok=True)

    def _list_files(self) -> list[Path]:
        return list(self.path.parent.glob(f"{self._prefix}-*"))


class CheckpointTimer:
    """Commits `store` with the state of `forward`, every `interval_seconds`."""

    def __init__(self, store: TrackStore, forward: ForwardPass, interval_seconds: float) -> None:
        self._store, self._forward, self._interval_seconds = store, forward, interval_seconds
        self._due_time = time.monotonic() + interval_seconds

    def commit_if_due(self) -> None:
        if (start_time := time.monotonic()) >= self._due_time:
            with suppress(StateError):  # A run whose members cannot be saved resumes from its first frame.
                self._store.commit_state(self._forward.state_dict())
            duration = time.monotonic() - start_time
            self._due_time = start_time + max(self._interval_seconds, MIN_INTERVAL_FACTOR * duration)


def _compute_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
