"""Aggregates of the training rows, kept in a model to guard scoring and to measure drift."""

import numpy as np

from diabgpu.data.table import Column, Table
from diabgpu.numerics.counts import COMMON_ROWS, moments, quantiles, rounded_bounds
from diabgpu.records import record

MIN_LEVEL_SHARE = 0.001
MAX_LEVELS = 30
EDGE_STEP = 1 / 16
"""Bin edges are multiples of this many standard deviations from the mean: no patient's value."""


def common_levels(levels: np.ndarray, counts: np.ndarray) -> tuple[str, ...]:
    """Return, in the order of `levels`, the categories that are not pooled with the rare ones."""
    counts = counts[: len(levels)]
    largest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    enough = counts[largest] >= max(COMMON_ROWS, MIN_LEVEL_SHARE * counts.sum())
    return tuple(levels[np.sort(largest[enough])].tolist())


@record
class ColumnProfile:
    """One column's distribution over about ten bins, or over its common categories."""

    name: str
    missing: float
    """The share of all rows that have no value."""
    shares: tuple[float, ...]
    """The share of the values in each bin; for a category, in each of `levels`, then the rest."""
    levels: tuple[str, ...] | None = None
    edges: tuple[float, ...] = ()
    bounds: tuple[float, float] | None = None
    """None for a category, and for a column with no values."""
    mean: float = 0.0
    spread: float = 0.0
    known: tuple[str, ...] = ()
    """The categories, pooled or not, that enough patients had for their names to be kept."""

    def histogram(self, column: Column) -> np.ndarray:
        """Count the rows of `column` in the bins of `shares`, then the rows that are missing."""
        return _histogram(column, column.counts(), self.levels, self.edges)


@record
class Profile:
    """The distribution of each feature in the training rows."""

    rows: int
    columns: tuple[ColumnProfile, ...]

    def __getitem__(self, name: str) -> ColumnProfile:
        return next(column for column in self.columns if column.name == name)


def profile_table(table: Table) -> Profile:
    """Summarise `table`. Levels that have no rows play no part."""
    return Profile(len(table), tuple(_profile_column(column) for column in table.columns))


def _profile_column(column: Column) -> ColumnProfile:
    counts = column.counts()
    missing = float(counts[-1] / max(counts.sum(), 1))

    def shares(levels: tuple[str, ...] | None, edges: tuple[float, ...]) -> tuple[float, ...]:
        bins = _histogram(column, counts, levels, edges)[:-1]
        return tuple((bins / max(bins.sum(), 1)).tolist())

    if column.is_category:
        levels = common_levels(column.levels, counts)
        known = tuple(column.levels[counts[:-1] >= COMMON_ROWS].tolist())
        return ColumnProfile(column.name, missing, shares(levels, ()), levels, known=known)
    present = counts[:-1] > 0
    values, weights = column.levels[present], counts[:-1][present]
    if weights.sum() < COMMON_ROWS:  # Their mean and bounds would be the patients' own values.
        return ColumnProfile(column.name, missing, (0.0,))
    mean, spread = moments(values, weights)
    edges: tuple[float, ...] = ()
    if len(values) == 2:
        edges = (mean,)
    elif spread > 0:
        steps = (quantiles(values, weights, np.arange(1, 10) / 10) - mean) / (EDGE_STEP * spread)
        edges = tuple((mean + (np.unique(np.floor(steps)) + 1) * EDGE_STEP * spread).tolist())
    bounds = rounded_bounds(values, weights)
    return ColumnProfile(
        column.name, missing, shares(None, edges), None, edges, bounds, mean, spread
    )


def _histogram(
    column: Column, counts: np.ndarray, levels: tuple[str, ...] | None, edges: tuple[float, ...]
) -> np.ndarray:
    if levels is None:
        n_bins, bins = len(edges) + 1, np.searchsorted(edges, column.levels)
    else:
        n_bins, known = len(levels) + 1, {level: i for i, level in enumerate(levels)}
        bins = np.array([known.get(level, len(levels)) for level in column.levels.tolist()], int)
    return np.bincount(np.append(bins, n_bins), counts, n_bins + 1).astype(np.int64)
