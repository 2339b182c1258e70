"""A Gaussian kernel density of one standardised column, held on a regular grid."""

import math
from collections.abc import Sequence

import numpy as np

from diabgpu.device import Array, namespace, to_host
from diabgpu.records import record

NODES_PER_UNIT = 128
LOG_DENSITY_FLOOR = -12.0
"""Far from all training values the true log-density would swamp every other column."""


@record
class Kde:
    """The log-density at `low`, `low + 1 / NODES_PER_UNIT`, and so on."""

    bandwidth: float
    low: float
    log_density: np.ndarray

    def __call__(self, points: Array) -> Array:
        xp = namespace(points)
        nodes = self.low + xp.arange(len(self.log_density)) / NODES_PER_UNIT
        return xp.interp(points, nodes, xp.asarray(self.log_density))


def fit_kde(
    points: Array, counts: Array, bounds: tuple[float, float], bandwidths: Sequence[float]
) -> Kde:
    """Fit the density whose bandwidth has the best leave-one-out log-likelihood.

    The points, which lie within `bounds`, are binned linearly and then convolved with every kernel
    in one FFT (Wand 1994). At bandwidth 0.1 or more the log-density at a training point is within
    0.002 of the sum over all rows.
    """
    xp = namespace(points)
    n_nodes = math.ceil((bounds[1] - bounds[0]) * NODES_PER_UNIT) + 2
    position = (points - bounds[0]) * NODES_PER_UNIT
    left = position.astype(xp.int64)
    right_part = counts * (position - left)
    linear = xp.bincount(left, weights=counts - right_part, minlength=n_nodes)
    linear += xp.bincount(left + 1, weights=right_part, minlength=n_nodes)
    # Leaving a row out is exact only if it sits on one node.
    nearest = xp.bincount(xp.rint(position).astype(xp.int64), weights=counts, minlength=n_nodes)

    period = 1 << (2 * n_nodes).bit_length()
    lags = xp.fft.fftfreq(period, NODES_PER_UNIT / period)
    widths = xp.asarray(bandwidths, dtype=xp.float64)[:, None]
    kernels = xp.exp(-xp.minimum((lags / widths) ** 2 / 2, 60)) / (widths * math.sqrt(2 * math.pi))
    spectra = xp.fft.rfft(kernels)

    def smooth(mass: Array, spectrum: Array) -> Array:
        return xp.fft.irfft(xp.fft.rfft(mass, period) * spectrum, period)[..., :n_nodes]

    def floored_log(density: Array) -> Array:
        return xp.log(xp.maximum(density, math.exp(LOG_DENSITY_FLOOR)))

    n_rows = counts.sum()
    held_out = floored_log((smooth(nearest, spectra) - kernels[:, :1]) / (n_rows - 1)) @ nearest
    best = int(xp.argmax(held_out))
    log_density = floored_log(smooth(linear, spectra[best]) / n_rows)
    # No value is rarer than the rarest that training saw, which a classifier has learned from.
    log_density = xp.maximum(log_density, xp.where(linear > 0, log_density, xp.inf).min())
    return Kde(float(bandwidths[best]), bounds[0], to_host(log_density))
