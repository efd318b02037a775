"""Progress on standard error: a line per job and, on a terminal, a bar with the remaining time."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

from cocolot.runs.jobs import Job, Outcome

# A job can take an hour, and the estimate of the remaining time needs several.
ESTIMATE_PERIOD_SECONDS = 24 * 3600


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def show_progress[J: Job](
    outcomes: Iterable[Outcome[J]], jobs: Sequence[J], finished_count: int = 0
) -> Iterator[Outcome[J]]:
    """Pass on the `outcomes` of `jobs`. `finished_count` is the number of jobs that an earlier command finished."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(f"Jobs: {len(jobs)} to run, {finished_count} finished earlier.")
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, speed_estimate_period=ESTIMATE_PERIOD_SECONDS)
    task = bar.add_task("Running", total=sum(job.frame_count for job in jobs))
    with bar if console.is_terminal else nullcontext():
        for number, outcome in enumerate(outcomes, 1):
            status = f"failed: {outcome.error}" if outcome.error else "done"
            console.print(f"[{number}/{len(jobs)}] {outcome.job} {status}")
            bar.advance(task, outcome.job.frame_count)
            yield outcome
