"""The error that users see."""

from collections.abc import Iterable

MAX_LISTED = 20


class CocolotError(Exception):
    """Bad input or a missing resource. The message names the cause and the remedy, and needs no traceback."""


def abridge(names: Iterable[str]) -> str:
    """The first of many names, for a message."""
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:MAX_LISTED]) + (f" and {len(unique) - MAX_LISTED} more" if unique[MAX_LISTED:] else "")
