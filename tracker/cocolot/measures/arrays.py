"""Array types and helpers shared by the measures."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]


def compute_mean(values: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return the weighted mean of the `values` that are not NaN, or NaN if all are."""
    values = np.asarray(values, np.float64)
    defined = ~np.isnan(values)
    if not defined.any():
        return np.nan
    return float(
        values[defined].mean() if weights is None else np.average(values[defined], 0, np.asarray(weights)[defined])
    )


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide elementwise, with NaN where `denominator` is 0."""
    return np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator))


def find_spans(flags: Flags) -> list[tuple[int, int]]:
    """Return the half-open `(start, stop)` index range of each run of true `flags`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [(start, stop) for start, stop in edges.tolist()]
