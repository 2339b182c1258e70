"""Regular grids of round numbers, so that no edge or axis limit is a patient's own value."""

import math

import numpy as np

from diabgpu.analysis.disclosure import MIN_COUNT
from diabgpu.numerics.counts import quantiles

TAIL_SHARE = 0.002


def round_step(least: float) -> float:
    """Return the smallest of 1, 2, 5, 10, 20, ... or their decimal fractions that is `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-6))


def multiples(step: float, factors: np.ndarray) -> list[float]:
    """Return `step` times whole `factors` as they are written: 5.7, not 5.700000000000001."""
    return [float(f"{step * factor:.14g}") + 0.0 for factor in factors]


def regular_grid(low: float, high: float, n_steps: int, least_step: float = 0.0) -> list[float]:
    """Return round edges that reach from `low` to `high` in about `n_steps` steps, or fewer."""
    # A range that is only rounding error would give edges that print alike.
    reach = high - low if high - low > 1e-9 * max(abs(low), abs(high)) else abs(high) / 10
    step = round_step(max(reach / n_steps, least_step) or 1.0)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return multiples(step, np.arange(first, max(last, first + 1) + 1))


def value_grid(values: np.ndarray, counts: np.ndarray, n_bins: int) -> list[float]:
    """Return bin edges over the bulk of a count table. The extremes lie outside, unrevealed."""
    tail = min(0.5, max(TAIL_SHARE, MIN_COUNT / counts.sum()))
    low, high = quantiles(values, counts, np.array([tail, 1 - tail]))
    inside = values[(values >= low) & (values <= high) & (counts > 0)]
    # Bins finer than the recording resolution would be a comb, and bins out of step a saw.
    resolution = float(np.diff(inside).min()) if len(inside) > 1 else 0.0
    return regular_grid(low, high + resolution / 2, n_bins, resolution)
