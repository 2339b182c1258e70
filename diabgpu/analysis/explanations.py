"""Tables that explain a model, from the exact SHAP values of a sample of rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from diabgpu.analysis.describe import Row
from diabgpu.analysis.disclosure import MIN_COUNT, safe_cuts
from diabgpu.analysis.grids import regular_grid, value_grid
from diabgpu.analysis.groups import Counted
from diabgpu.data.table import Column

MAX_SHOWN = 12
_SWARM_BINS = 160
_EFFECT_BINS = 30


def importance(names: Sequence[str], values: np.ndarray, view: str) -> Iterator[Row]:
    """Give each column's mean absolute contribution, largest first."""
    sizes = np.abs(values).mean(axis=0)
    for place in np.argsort(-sizes, kind="stable"):
        yield {"view": view, "column": names[place], "mean_abs_shap": sizes[place]}


def leading(values: np.ndarray) -> list[int]:
    """Return the places of the columns that contribute most, largest first."""
    sizes = np.abs(values).mean(axis=0)
    return [place for place in np.argsort(-sizes, kind="stable")[:MAX_SHOWN] if sizes[place] > 0]


def beeswarm(
    names: Sequence[str], values: np.ndarray, inputs: Sequence[np.ndarray], view: str
) -> Iterator[Row]:
    """Bin the leading columns' contributions, in place of a dot for each patient.

    `height` is the square root of the density, 1 at its peak, and `level` the mean of the inputs
    from 0 (lowest) to 1 (highest), by rank. NaN inputs, such as categories, have no level.
    """
    places = leading(values)
    if not places or len(values) < MIN_COUNT:
        return
    tails = np.sort(values[:, places], axis=0)[[MIN_COUNT - 1, -MIN_COUNT]]
    grid = regular_grid(tails.min(), tails.max(), _SWARM_BINS)
    for place in places:
        distinct, counts = np.unique(values[:, place], return_counts=True)
        edges = np.array([grid[0], *safe_cuts(distinct, counts[None], grid[1:-1]), grid[-1]])
        bins = np.searchsorted(edges[1:-1], values[:, place], "right")
        density = np.bincount(bins, minlength=len(edges) - 1) / np.diff(edges)
        ranks = _ranks(inputs[place])
        n_ranked = np.bincount(bins, ~np.isnan(ranks))
        levels = np.bincount(bins, np.nan_to_num(ranks)) / n_ranked.clip(1)
        for cell in np.flatnonzero(density):
            yield {
                "view": view,
                "column": names[place],
                "low": edges[cell],
                "high": edges[cell + 1],
                "height": round((density[cell] / density.max()) ** 0.5, 2),
                "level": round(levels[cell], 2) if n_ranked[cell] >= MIN_COUNT else None,
            }


def effect(column: Column, contributions: np.ndarray) -> Iterator[Row]:
    """Give the mean contribution of each category, or of each bin at its mean value."""
    counted = Counted.of(column)
    counts, sums = (
        counted.counts[0],
        np.bincount(column.codes, contributions, len(column.levels) + 1),
    )
    if counted.is_continuous:
        counts, sums = counts[:-1], sums[:-1]
        grid = value_grid(column.levels, counts, _EFFECT_BINS)
        places = np.searchsorted(
            safe_cuts(column.levels, counts[None], grid[1:-1]), column.levels, "right"
        )
        # Outliers count at the grid's ends, so that they move no mean far enough to show.
        values = np.bincount(places, counts * column.levels.clip(grid[0], grid[-1]))
    else:
        groups = counted.groups()
        places = groups.of_level
    sizes, totals = np.bincount(places, counts), np.bincount(places, sums)
    for place in np.flatnonzero(sizes >= MIN_COUNT):
        yield {
            "column": column.name,
            "group": None if counted.is_continuous else groups.names[place],
            "value": float(f"{values[place] / sizes[place]:.4g}")
            if counted.is_continuous
            else None,
            "shap": round(totals[place] / sizes[place], 2),
        }


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return mid-ranks stretched to run from 0 to 1, and NaN for NaN."""
    ranks, known = np.full(len(values), np.nan), ~np.isnan(values)
    _, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(counts) > 1:
        middles = np.cumsum(counts) - counts / 2
        ranks[known] = ((middles - middles[0]) / (middles[-1] - middles[0]))[places]
    return ranks
