"""The directory layouts of data sets. Each lists its sequences without reading their labels."""

from pathlib import Path

from cocolot.data.layouts import davis, directory, uav
from cocolot.data.layouts.entry import Entry


def list_entries(path: Path, use_lists: bool) -> list[Entry]:
    """Return the sequences that `path` itself defines. With `use_lists`, a data set's default split selects them."""
    return davis.list_entries(path, use_lists) or uav.list_entries(path) or directory.list_entries(path)
