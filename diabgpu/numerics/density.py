"""The enrichment of one continuous column: Box-Cox, then a mixture and a KDE of the result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diabgpu.device import Array, namespace, to_host
from diabgpu.numerics.boxcox import BoxCox, fit_boxcox
from diabgpu.numerics.counts import COMMON_ROWS, merge_cells
from diabgpu.numerics.kde import NODES_PER_UNIT, Kde, fit_kde
from diabgpu.numerics.mixture import Mixture, fit_mixture
from diabgpu.records import record


@record
class Density:
    """What is learned of one column, without the label."""

    boxcox: BoxCox
    mixture: Mixture
    kde: Kde
    gaps: np.ndarray
    """Stretches between common values in which training had next to no rows: (n_gaps, 2)."""

    def names(self, column: str) -> tuple[str, ...]:
        """Name the columns that `derive` returns."""
        components = (f"{column}_gmm_{k + 1}" for k in range(len(self.mixture.means)))
        return (column, *components, f"{column}_kde")

    def derive(self, points: np.ndarray) -> np.ndarray:
        """Return Box-Cox `points` beside their memberships and their log-density.

        Within a gap these are interpolated between its ends. The true ones would take values that
        no classifier has seen, whereas a linear score now lies between those of the two ends.
        """
        derived = self._exact(points)
        if len(self.gaps):
            edges = self.gaps.ravel()
            after = np.searchsorted(edges, points)
            inside = np.flatnonzero(after % 2)
            high, ends = after[inside], self._exact(edges)
            share = (points[inside] - edges[high - 1]) / (edges[high] - edges[high - 1])
            derived[inside] = ends[high - 1] + share[:, None] * (ends[high] - ends[high - 1])
        return derived

    def _exact(self, points: np.ndarray) -> np.ndarray:
        parts = [points[:, None], self.mixture.memberships(points), self.kde(points)[:, None]]
        return np.concatenate(parts, axis=1)

    def tabulate(self, values: Array) -> tuple[np.ndarray, Array]:
        """Return a host table of derived columns, and its row for each of the sorted `values`.

        Values move to the nearest node of the KDE's grid, by at most 1/256 of a standard deviation,
        so that the table stays small however many distinct values there are.
        """
        xp = namespace(values)
        nodes = xp.rint(self.boxcox(values) * NODES_PER_UNIT)
        is_new = xp.concatenate([xp.ones(1, dtype=bool), nodes[1:] != nodes[:-1]])
        return self.derive(to_host(nodes[is_new]) / NODES_PER_UNIT), xp.cumsum(is_new) - 1


def fit_density(
    values: Array,
    counts: Array,
    sizes: Sequence[int],
    n_starts: int,
    bandwidths: Sequence[float],
    rng: np.random.Generator,
) -> Density:
    """Fit the enrichment to sorted distinct `values`, at least two, each with `counts` rows.

    The passes over `values` run where they are. What follows, on a few hundred cells, is host work.
    """
    xp = namespace(values)
    counts = counts.astype(xp.float64)
    boxcox = fit_boxcox(values, counts)
    points = boxcox(values)
    # The lower quartile of the steps is the recording resolution, whatever a few stray values say.
    steps = xp.sort(xp.diff(values))
    half_step = steps[len(steps) // 4] / 2
    unbounded = replace(boxcox, high=np.inf)
    blur = (unbounded(values + half_step) - unbounded(values)) ** 2 / 3
    mixture = fit_mixture(points, counts, blur, sizes, n_starts, rng)
    kde = fit_kde(points, counts, (boxcox.low, boxcox.high), bandwidths)

    nodes = xp.rint(points * NODES_PER_UNIT)
    rows, nodes = merge_cells((nodes - nodes[0]).astype(xp.int64), counts, nodes)
    nodes = np.rint(nodes) / NODES_PER_UNIT
    common = np.flatnonzero(rows >= COMMON_ROWS)
    between = np.cumsum(rows)[common[1:] - 1] - np.cumsum(rows)[common[:-1]]
    gaps = np.column_stack([nodes[common[:-1]], nodes[common[1:]]])
    gaps = gaps[(between < COMMON_ROWS) & (np.diff(gaps)[:, 0] > 1 / NODES_PER_UNIT)]
    # Nor does a common value at either end leave room beyond it.
    low = nodes[0] - 0.5 / NODES_PER_UNIT if rows[0] >= COMMON_ROWS else boxcox.low
    high = nodes[-1] + 0.5 / NODES_PER_UNIT if rows[-1] >= COMMON_ROWS else boxcox.high
    return Density(replace(boxcox, low=float(low), high=float(high)), mixture, kde, gaps)
