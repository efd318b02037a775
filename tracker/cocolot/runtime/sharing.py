"""Networks are loaded once in a process, and shared by every tracker and by every copy of one."""

from collections.abc import Callable
from typing import Any


def share_between_copies[Instance](instance: Instance, loader: Callable[..., Any], *arguments: Any) -> Instance:
    """Make `copy.deepcopy` return `instance` itself, and `pickle` store the call `loader(*arguments)` in its place."""
    vars(instance).update(__deepcopy__=lambda memo: instance, __reduce_ex__=lambda protocol: (loader, arguments))
    return instance
