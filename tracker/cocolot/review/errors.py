"""Errors as the page shows them."""

import traceback

from cocolot.errors import CocolotError


class ConflictError(CocolotError):
    """A request that was made for an earlier state."""


def describe_error(error: Exception) -> str:
    """Return a message for the page. An unexpected error's traceback goes to standard error."""
    if isinstance(error, CocolotError | OSError):
        return str(error)
    traceback.print_exception(error)
    return f"Unexpected {type(error).__name__}: {error}. The terminal shows the details."
