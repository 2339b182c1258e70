"""Statistics of a count table: sorted distinct values, each with its number of rows."""

import numpy as np
from numpy.typing import ArrayLike

from diabgpu.device import Array, namespace, to_host

COMMON_ROWS = 5
"""What this many rows share points to no patient, and may be stored."""
BOUND_STEP = 0.25
"""Stored bounds are multiples of this many standard deviations from the mean."""


def moments(values: Array, counts: Array) -> tuple[float, float]:
    """Return the mean and the standard deviation, centring first so that large values are safe."""
    shares = counts / counts.sum()
    mean = values[0] + shares @ (values - values[0])
    return float(mean), float(shares @ (values - mean) ** 2) ** 0.5


def quantiles(values: np.ndarray, counts: np.ndarray, shares: ArrayLike) -> np.ndarray:
    """Return what `numpy.quantile` would give for the rows that the table stands for."""
    ends = np.cumsum(counts)
    ranks = np.asarray(shares) * (ends[-1] - 1)
    below = values[np.searchsorted(ends, np.floor(ranks), side="right")]
    above = values[np.searchsorted(ends, np.ceil(ranks), side="right")]
    return below + (above - below) * (ranks - np.floor(ranks))


def rounded_bounds(values: Array, counts: Array) -> tuple[float, float]:
    """Return bounds just outside the values, which must all have rows.

    The smallest and largest values each belong to a patient, so they are never stored. Rounding
    in standard deviations rather than in decimals keeps the bounds the same in any unit.
    """
    mean, spread = moments(values, counts)
    if spread == 0:
        return mean, mean
    step = BOUND_STEP * spread
    # The margin keeps a value that lies on a step, as a balanced flag does, clear of rounding.
    low = np.floor((float(values[0]) - mean) / step - 1e-6)
    high = np.ceil((float(values[-1]) - mean) / step + 1e-6)
    return float(mean + low * step), float(mean + high * step)


def merge_cells(cells: Array, counts: Array, *series: Array) -> tuple[np.ndarray, ...]:
    """Merge the values that share a cell: each cell's count, and its mean of each series.

    Cells are few, so they come back on the host.
    """
    totals = sum_cells(cells, counts)
    occupied = np.flatnonzero(totals)
    totals = totals[occupied]
    return totals, *(sum_cells(cells, counts * s)[occupied] / totals for s in series)


def sum_cells(cells: Array, weights: Array, n_cells: int = 0) -> np.ndarray:
    """Return the total weight in each cell, on the host."""
    return to_host(namespace(cells).bincount(cells, weights=weights, minlength=n_cells))
