"""Two repairs to the toolkit's analysis, for stock analyses as much as for ours.

Its cache on disk ignores the contents of results and labels, so it repeats old scores after either changes. A better
key would not do: a sequence's cached curve also depends on thresholds taken from all the other sequences. And when
an analysis fails, as for a missing sequence, `vot analysis` exits with 0.
"""

import os
from concurrent.futures import Future
from typing import Any

import vot
from vot.analysis import AnalysisError, AnalysisProcessor

from cocolot.toolkit.patches.plugin import enabled


def install() -> None:
    if not enabled():
        return
    if "VOT_PERSISTENT_CACHE" not in os.environ:
        vot.config.persistent_cache = False
    _raise_failures()


def _raise_failures() -> None:
    """Leaving a processor's `with` block raises the first error of its analyses."""
    commit, leave = AnalysisProcessor.commit, AnalysisProcessor.__exit__

    def watched_commit(self: AnalysisProcessor, *arguments: Any) -> Future:
        promise = commit(self, *arguments)
        vars(self).setdefault("_watched", []).append(promise)
        return promise

    def checked_exit(self: AnalysisProcessor, kind: type | None, *details: Any) -> None:
        finished = [promise for promise in vars(self).pop("_watched", []) if promise.done() and not promise.cancelled()]
        leave(self, kind, *details)
        for error in (promise.exception() for promise in finished):
            if isinstance(error, AnalysisError) and kind in (None, AnalysisError):
                raise vot.ToolkitException(f"The analysis failed: {error.root_cause}") from None

    AnalysisProcessor.commit, AnalysisProcessor.__exit__ = watched_commit, checked_exit
