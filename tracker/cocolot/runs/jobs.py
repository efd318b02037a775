"""The protocol of a job, and its outcome."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from cocolot.errors import CocolotError


class Job(Protocol):
    """A picklable unit of work. `str(job)` names it in progress lines and errors."""

    @property
    def frame_count(self) -> int:
        """Its size, for the estimate of the remaining time."""

    def run(self) -> Any:
        """Do the work, and return a picklable value. An exception fails this job only."""


class Outcome[J: Job](NamedTuple):
    """`value` is what `job.run` returned, unless there is an `error`."""

    job: J
    value: Any = None
    error: str | None = None


def execute_job(job: Job) -> tuple[Any, str | None]:
    """Return `(value, error)`. The error is text, because not every exception can be pickled."""
    try:
        return job.run(), None
    except CocolotError as error:
        return None, str(error)
    except Exception as error:
        return None, f"{type(error).__name__}: {format_error(error)}"


def format_error(error: BaseException) -> str:
    """Return the message of `error` and of its causes on one line."""
    text = " ".join(str(error).split()) or type(error).__name__
    return f"{text} ({format_error(error.__cause__)})" if error.__cause__ else text


def raise_failures(outcomes: Iterable[Outcome[Any]], retry_command: str = "The same command") -> None:
    """Consume `outcomes`. If any failed, raise one error that lists those jobs by cause."""
    outcomes = list(outcomes)
    names_by_error: dict[str, list[str]] = {}
    for outcome in outcomes:
        if outcome.error:
            names_by_error.setdefault(outcome.error, []).append(str(outcome.job))
    if names_by_error:
        failure_count = sum(map(len, names_by_error.values()))
        heading = f"{failure_count} of {len(outcomes)} jobs failed. {retry_command} repeats only these:"
        lines = (f"{', '.join(sorted(names))}: {error}" for error, names in names_by_error.items())
        raise CocolotError("\n  ".join([heading, *lines]))
