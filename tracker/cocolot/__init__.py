"""CoCoLoT: a long-term visual object tracker."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cocolot.errors import CocolotError

if TYPE_CHECKING:
    from cocolot.dataframes import tabulate_results
    from cocolot.geometry.box import Box
    from cocolot.multi import MultiTracker
    from cocolot.opencv import TrackerCoCoLoT
    from cocolot.realtime.trackers import RealTimeMultiTracker, RealTimeTracker
    from cocolot.tracker import Result, Tracker

__version__ = "0.4.0"
__all__ = [
    "Box",
    "CocolotError",
    "MultiTracker",
    "RealTimeMultiTracker",
    "RealTimeTracker",
    "Result",
    "Tracker",
    "TrackerCoCoLoT",
    "tabulate_results",
]

# These libraries report usage by default. They read the variables on import, and child processes inherit them.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_HOMES = {
    "Box": "geometry.box",
    "MultiTracker": "multi",
    "RealTimeMultiTracker": "realtime.trackers",
    "RealTimeTracker": "realtime.trackers",
    "Result": "tracker",
    "Tracker": "tracker",
    "TrackerCoCoLoT": "opencv",
    "tabulate_results": "dataframes",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command and the toolkit's plugin start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'cocolot' has no attribute {name!r}")
    return getattr(import_module(f"cocolot.{_HOMES[name]}"), name)
