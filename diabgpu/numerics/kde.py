"""A Gaussian kernel density of one standardised column, held on a regular grid."""

import math
from collections.abc import Sequence

import numpy as np

from diabgpu.device import Array, namespace
from diabgpu.numerics.counts import sum_cells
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

    def __call__(self, points: np.ndarray) -> np.ndarray:
        nodes = self.low + np.arange(len(self.log_density)) / NODES_PER_UNIT
        return np.interp(points, nodes, self.log_density)


def fit_kde(
    points: Array, counts: Array, bounds: tuple[float, float], bandwidths: Sequence[float]
) -> Kde:
    """Fit the density whose bandwidth has the best leave-one-out log-likelihood.

    The points, which lie within `bounds`, are binned linearly and then convolved with every kernel
    in one FFT (Wand 1994). At bandwidth 0.1 or more the log-density at a training point is within
    0.002 of the sum over all rows.
    """
    n_nodes = math.ceil((bounds[1] - bounds[0]) * NODES_PER_UNIT) + 2
    position = (points - bounds[0]) * NODES_PER_UNIT
    left = position.astype(np.int64)
    right_part = counts * (position - left)
    linear = sum_cells(left, counts - right_part, n_nodes)
    linear += sum_cells(left + 1, right_part, n_nodes)
    # Leaving a row out is exact only if it sits on one node.
    nearest = sum_cells(namespace(points).rint(position).astype(np.int64), counts, n_nodes)

    period = 1 << (2 * n_nodes).bit_length()
    lags = np.fft.fftfreq(period, NODES_PER_UNIT / period)
    widths = np.asarray(bandwidths, dtype=np.float64)[:, None]
    kernels = np.exp(-np.minimum((lags / widths) ** 2 / 2, 60)) / (widths * math.sqrt(2 * math.pi))
    spectra = np.fft.rfft(kernels)

    def smooth(mass: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        return np.fft.irfft(np.fft.rfft(mass, period) * spectrum, period)[..., :n_nodes]

    def floored_log(density: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(density, math.exp(LOG_DENSITY_FLOOR)))

    n_rows = nearest.sum()
    held_out = floored_log((smooth(nearest, spectra) - kernels[:, :1]) / (n_rows - 1)) @ nearest
    best = int(np.argmax(held_out))
    log_density = floored_log(smooth(linear, spectra[best]) / n_rows)
    # No value is rarer than the rarest that training saw, which a classifier has learned from.
    log_density = np.maximum(log_density, np.where(linear > 0, log_density, np.inf).min())
    return Kde(float(bandwidths[best]), bounds[0], log_density)
