"""Point prompts: clicks on a target, and beside it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cocolot.errors import CocolotError


@dataclass(frozen=True)
class PointPrompt:
    """Rows of x, y in pixels, and whether each is on the target."""

    points: NDArray[np.float64]
    is_positive: NDArray[np.bool_]


def validate_points(points: ArrayLike, negative_points: ArrayLike, width: int, height: int) -> PointPrompt | None:
    """Return a user's points, if any, for a frame of `width` by `height` pixels. Each argument is (x, y) or a list."""
    positives, negatives = _convert_points(points), _convert_points(negative_points)
    if not (len(positives) or len(negatives)):
        return None
    if not len(positives):
        raise CocolotError("There is no point on the target. Give at least one, besides any negative points.")
    rows = np.concatenate([positives, negatives])
    for x, y in rows.tolist():
        if not (0 <= x < width and 0 <= y < height):
            raise CocolotError(
                f"The point {x:g},{y:g} lies outside the {width}x{height} frame. "
                "Give x,y in pixels from the top left corner."
            )
    return PointPrompt(rows, np.arange(len(rows)) < len(positives))


def _convert_points(points: ArrayLike) -> NDArray[np.float64]:
    try:
        values = np.asarray(points, np.float64)
        if values.size and (values.ndim not in (1, 2) or values.shape[-1] != 2):
            raise ValueError
    except TypeError, ValueError:
        raise CocolotError(f"The points {points!r} are not pairs of numbers. Give [(x, y), ...] in pixels.") from None
    return values.reshape(-1, 2)
