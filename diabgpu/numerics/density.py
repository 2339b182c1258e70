"""The enrichment of one continuous column: Box-Cox, then a mixture and a KDE of the result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diabgpu.device import Array, namespace
from diabgpu.numerics.boxcox import BoxCox, fit_boxcox
from diabgpu.numerics.kde import NODES_PER_UNIT, Kde, fit_kde
from diabgpu.numerics.mixture import Mixture, fit_mixture
from diabgpu.records import record


@record
class Density:
    """What is learned of one column, without the label."""

    boxcox: BoxCox
    mixture: Mixture
    kde: Kde

    def names(self, column: str) -> tuple[str, ...]:
        """Name the columns that `derive` returns."""
        components = (f"{column}_gmm_{k + 1}" for k in range(len(self.mixture.means)))
        return (column, *components, f"{column}_kde")

    def derive(self, points: Array) -> Array:
        """Return Box-Cox `points` beside their memberships and their log-density."""
        parts = [points[:, None], self.mixture.memberships(points), self.kde(points)[:, None]]
        return namespace(points).concatenate(parts, axis=1)

    def tabulate(self, values: Array) -> tuple[Array, Array]:
        """Return a table of derived columns, and the row of it for each of the sorted `values`.

        Values move to the nearest node of the KDE's grid, by at most 1/256 of a standard deviation,
        so that the table stays small however many distinct values there are.
        """
        xp = namespace(values)
        nodes = xp.rint(self.boxcox(values) * NODES_PER_UNIT)
        is_new = xp.concatenate([xp.ones(1, dtype=bool), nodes[1:] != nodes[:-1]])
        return self.derive(nodes[is_new] / NODES_PER_UNIT), xp.cumsum(is_new) - 1


def fit_density(
    values: Array,
    counts: Array,
    sizes: Sequence[int],
    n_starts: int,
    bandwidths: Sequence[float],
    rng: np.random.Generator,
) -> Density:
    """Fit the enrichment to sorted distinct `values`, at least two, each with `counts` rows."""
    xp = namespace(values)
    counts = counts.astype(xp.float64)
    boxcox = fit_boxcox(values, counts)
    points = boxcox(values)
    # The lower quartile of the gaps is the recording resolution, whatever a few stray values say.
    gaps = xp.sort(xp.diff(values))
    half_step = gaps[len(gaps) // 4] / 2
    unbounded = replace(boxcox, high=np.inf)
    blur = (unbounded(values + half_step) - unbounded(values)) ** 2 / 3
    return Density(
        boxcox,
        fit_mixture(points, counts, blur, sizes, n_starts, rng),
        fit_kde(points, counts, (boxcox.low, boxcox.high), bandwidths),
    )
