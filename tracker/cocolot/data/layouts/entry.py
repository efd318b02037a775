"""What a layout returns for each sequence."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from cocolot.data.sequence import Sequence


class Entry(NamedTuple):
    """A sequence that has been located but not read. A list file selects it by `path`, or by `path.name`.

    `read` returns several sequences for an OTB directory with several targets. `note` is a message for the user.
    """

    path: Path
    read: Callable[[], list[Sequence]]
    note: str | None = None
