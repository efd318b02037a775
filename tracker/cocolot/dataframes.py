"""Results as a pandas table. pandas is optional, and imported on first use."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

from cocolot.errors import CocolotError
from cocolot.tracker import Result

if TYPE_CHECKING:
    import pandas

VALUE_TYPES = {"x": float, "y": float, "w": float, "h": float, "confidence": float, "visible": bool}
# `cocolot track` numbers unnamed targets from 1.
DEFAULT_TARGET = "1"


def tabulate_results(results: Iterable[Result | Mapping[Hashable, Result]], start: int = 0) -> pandas.DataFrame:
    """Return the columns frame, target, x, y, w, h, confidence and visible, with a row for each frame and target.

    `results` has an item for each frame from frame `start` on: a `Tracker`'s result or a `MultiTracker`'s dictionary.
    """
    try:
        import pandas
    except ImportError:
        raise CocolotError("tabulate_results needs pandas. Install it with `pip install pandas`.") from None
    rows = []
    for frame_index, item in enumerate([results] if isinstance(results, Result) else results, start):
        for name, result in item.items() if isinstance(item, Mapping) else [(DEFAULT_TARGET, item)]:
            if not isinstance(result, Result):
                raise CocolotError(
                    f"results must hold a Result or a dictionary of them for each frame, got a {type(result).__name__} "
                    f"for frame {frame_index}. Pass a list of the values that update returned."
                )
            rows.append((frame_index, name, *result.box, result.confidence, result.visible))
    return pandas.DataFrame(rows, columns=["frame", "target", *VALUE_TYPES]).astype({"frame": int} | VALUE_TYPES)
