"""The progress bar of `cocolot track`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, Task, TimeRemainingColumn
from rich.text import Text


class RateColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.finished_speed or task.speed or 0:.1f} frames/s")


@contextmanager
def show_progress(frame_count: int | None, is_shown: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that sets the completed frame count. The bar is on standard error, if that is a terminal."""
    console = Console(stderr=True)
    time_columns: list[ProgressColumn | str] = [TimeRemainingColumn(), "left"] if frame_count else []
    with Progress(
        BarColumn(),
        MofNCompleteColumn(),
        RateColumn(),
        *time_columns,
        console=console,
        disable=not (is_shown and console.is_terminal),
        redirect_stdout=False,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task("", total=frame_count)
        yield lambda completed_count: bar.update(task, completed=completed_count)
