"""One-dimensional Gaussian mixtures of a standardised column, with their size chosen by BIC."""

import math
from collections.abc import Sequence

import numpy as np

from diabgpu.device import Array
from diabgpu.numerics.counts import COMMON_ROWS, merge_cells
from diabgpu.records import record

CELLS_PER_UNIT = 16
MIN_VARIANCE = 0.02**2
_LOG_TINY = -600.0
_STEPS_PER_CHECK = 4


@record
class Mixture:
    """Components in order of their means, and the BIC of every size that was tried."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    sizes: np.ndarray
    best_bic: np.ndarray
    mean_bic: np.ndarray
    """Over the starts. Far above `best_bic`, it shows that the fit depends on the start."""

    def memberships(self, points: np.ndarray) -> np.ndarray:
        """Return each component's posterior probability: (n_points, n_components)."""
        log_joint = self._log_joint(points)
        joint = np.exp(np.maximum(log_joint - log_joint.max(axis=0), -60))
        return (joint / joint.sum(axis=0)).T

    def component_densities(self, points: np.ndarray) -> np.ndarray:
        """Return each component's weighted density: (n_points, n_components)."""
        return np.exp(self._log_joint(points)).T

    def _log_joint(self, points: np.ndarray) -> np.ndarray:
        terms = _quadratics(self.weights, self.means, self.variances)
        return terms @ np.stack([np.ones_like(points), points, points**2])


def fit_mixture(
    points: Array,
    counts: Array,
    blur: Array,
    sizes: Sequence[int],
    n_starts: int,
    rng: np.random.Generator,
    tolerance: float = 1e-3,
    max_steps: int = 100,
) -> Mixture:
    """Fit every size from every start by EM, as one batch, and keep the lowest BIC.

    A recorded value stands for an interval, whose variance is its `blur`, and no component is
    narrower than the mean blur of its members. Values are merged into cells of 1/16 of a standard
    deviation that keep their first two moments, so a step costs O(cells x components) whatever the
    number of rows. EM stops once every fit has had steps that gained under `tolerance` in mean
    log-likelihood, which is where scikit-learn would stop it. Sizes are capped at the number of
    cells. A component of only a few rows is left out of the result, since its mean would be a
    patient's value.
    """
    cells = ((points - points[0]) * CELLS_PER_UNIT).astype(np.int64)
    counts, first, second, blur = merge_cells(cells, counts, points, points**2, blur)
    n_rows = float(counts.sum())
    stats = np.stack([np.ones_like(first), first, second])
    shares = counts / n_rows
    mass = np.ascontiguousarray((np.vstack([stats, blur]) * shares).T)

    tried = np.unique(np.minimum(sizes, len(first)))
    fit_sizes = np.repeat(tried, n_starts)
    owner = np.repeat(np.arange(len(fit_sizes)), fit_sizes)
    sums = _starting_sums(mass, tried, n_starts, rng)
    members = (owner == np.arange(len(fit_sizes))[:, None]).astype(np.float64)

    log_likelihood, settled = np.full(len(fit_sizes), -np.inf), np.zeros(len(fit_sizes), bool)
    for step in range(max_steps + 1):
        weights = np.maximum(sums[:, 0], 1e-30)
        means = sums[:, 1] / weights
        floors = np.maximum(sums[:, 3] / weights, MIN_VARIANCE)
        variances = np.maximum(sums[:, 2] / weights - means**2, floors)
        joint = _quadratics(weights, means, variances) @ stats
        np.exp(np.maximum(joint, _LOG_TINY, out=joint), out=joint)
        density = members @ joint
        if step % _STEPS_PER_CHECK == 0 or step == max_steps:
            previous, log_likelihood = log_likelihood, np.log(density) @ shares
            settled |= log_likelihood - previous < tolerance * _STEPS_PER_CHECK
            if settled.all():
                break
        joint *= np.reciprocal(density)[owner]
        sums = np.dot(joint, mass)

    bic = (3 * fit_sizes - 1) * math.log(n_rows) - 2 * n_rows * log_likelihood
    chosen = np.stack([weights, means, variances])[:, owner == _first_minimum(bic)]
    chosen = chosen[:, chosen[0] >= min((COMMON_ROWS - 0.5) / n_rows, chosen[0].max())]
    weights, means, variances = chosen[:, np.argsort(chosen[1])]
    bic = bic.reshape(len(tried), n_starts)
    return Mixture(
        weights / weights.sum(), means, variances, tried, bic.min(axis=1), bic.mean(axis=1)
    )


def _first_minimum(values: np.ndarray) -> int:
    """Ignore differences that are only rounding, so that devices and units choose alike."""
    return int(np.argmax(values <= values.min() + 1e-6))


def _quadratics(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return log(weight x normal density) as coefficients of 1, x and x ** 2, a row each."""
    linear = means / variances
    constant = np.log(weights / np.sqrt(2 * math.pi * variances)) - means * linear / 2
    return np.concatenate([constant, linear, -0.5 / variances]).reshape(3, -1).T


def _starting_sums(
    mass: np.ndarray, sizes: np.ndarray, n_starts: int, rng: np.random.Generator
) -> np.ndarray:
    """Split the cells by k-means, and sum `mass` over each part: (n_components, n_statistics).

    Each start draws one k-means++ sequence, of which size K takes the first K. On a line, clusters
    are runs of cells, so a Lloyd step is a difference of cumulative sums.
    """
    shares, points = mass[:, 0], mass[:, 1] / mass[:, 0]
    seeds = np.empty((n_starts, sizes[-1]))
    distance = np.full((n_starts, len(points)), np.ptp(points) ** 2 + 1)
    for index, draw in enumerate(rng.random((sizes[-1], n_starts, 1))):
        odds = np.cumsum(shares * distance, axis=1)
        seeds[:, index] = points[np.argmax(odds > draw * odds[:, -1:], axis=1)]
        np.minimum(distance, (points - seeds[:, index, None]) ** 2, out=distance)

    centres = np.concatenate([np.sort(seeds[:, :size]).ravel() for size in sizes])
    last = np.cumsum(np.repeat(sizes, n_starts)) - 1
    cumulative = np.vstack([np.zeros(mass.shape[1]), np.cumsum(mass, axis=0)])
    starts, stops = np.zeros((2, len(centres)), np.int64)
    for _ in range(6):
        stops[:-1] = starts[1:] = np.searchsorted(points, (centres[:-1] + centres[1:]) / 2)
        stops[last], starts[last[:-1] + 1] = len(points), 0
        sums = cumulative[stops] - cumulative[starts]
        np.divide(sums[:, 1], sums[:, 0], out=centres, where=stops > starts)
    return sums
