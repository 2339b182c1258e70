"""Tables that explain a model, from the exact SHAP values of a sample of rows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from diabgpu.analysis.describe import Row
from diabgpu.analysis.disclosure import MIN_COUNT, safe_cuts
from diabgpu.analysis.grids import regular_grid, value_grid
from diabgpu.analysis.groups import Counted
from diabgpu.data.table import Column

MAX_SHOWN = 12
_SWARM_BINS = 120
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
    """Give the mean contribution of each safe group or bin of a column's values."""
    counted = Counted.of(column)
    sums = np.bincount(column.codes, contributions, len(column.levels) + 1)
    if not counted.is_continuous:
        groups = counted.groups()
        totals = np.bincount(groups.of_level, sums, len(groups.names))
        for name, rows, total in zip(
            groups.names, groups.total(counted.counts)[0], totals, strict=True
        ):
            if rows >= MIN_COUNT:
                yield _effect_row(column.name, name, None, None, total / rows)
        return
    grid = value_grid(column.levels, counted.present, _EFFECT_BINS)
    cuts = safe_cuts(column.levels, counted.present[None], grid[1:-1])
    bins = np.searchsorted(cuts, column.levels, "right")
    sizes, totals = (np.bincount(bins, w, len(cuts) + 1) for w in (counted.present, sums[:-1]))
    for edges, rows, total in zip(pairwise([grid[0], *cuts, grid[-1]]), sizes, totals, strict=True):
        if rows >= MIN_COUNT:
            yield _effect_row(column.name, None, *edges, total / rows)


def _effect_row(
    column: str, group: str | None, low: float | None, high: float | None, shap: float
) -> Row:
    return {"column": column, "group": group, "low": low, "high": high, "shap": round(shap, 2)}


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return mid-ranks stretched to run from 0 to 1, and NaN for NaN."""
    ranks, known = np.full(len(values), np.nan), ~np.isnan(values)
    _, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(counts) > 1:
        middles = np.cumsum(counts) - counts / 2
        ranks[known] = ((middles - middles[0]) / (middles[-1] - middles[0]))[places]
    return ranks
