"""Keeps the private values of `trackers.ini` out of the archive of `vot pack` and the output of `vot analysis`."""

import re
from collections.abc import Callable
from typing import Any

from vot.tracker import Tracker

# The whole registry entry, with the values of its variables. With the plugin, `Tracker.describe` omits them.
get_registry_entry: Callable[[Tracker], dict[str, Any]] = Tracker.describe


def get_public_description(tracker: Tracker) -> dict[str, Any]:
    """Return the fields of `Tracker.describe` that cannot contain a path, an argument or a variable's value."""
    command = get_registry_entry(tracker)["command"]
    is_module_name = tracker.protocol == "traxpython" and re.fullmatch(r"[\w.]+", command)
    return {
        "label": tracker.label,
        "protocol": tracker.protocol,
        "command": command if is_module_name else "withheld",
        "arguments": {},
        "env": {},
    }
