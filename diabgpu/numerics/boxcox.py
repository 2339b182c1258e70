"""The Box-Cox transform of one column, fitted on its count table."""

import numpy as np

from diabgpu.device import Array, namespace, to_host
from diabgpu.numerics.counts import merge_cells, moments, rounded_bounds
from diabgpu.records import record

MAX_POWER = 3.0
"""A column piled against a ceiling, such as SpO2, would otherwise ask for a power near 50."""
MAX_SPREADS = 16.0
_SEARCH_CELLS = 256
_SMALLEST_RATIO = 1e-12


@record
class BoxCox:
    """z = ((((x + shift) / unit) ** power - 1) / power - centre) / scale, held in [low, high]."""

    shift: float
    unit: float
    power: float
    centre: float = 0.0
    scale: float = 1.0
    low: float = -float("inf")
    high: float = float("inf")

    def __call__(self, values: Array) -> Array:
        xp = namespace(values)
        logs = xp.log(xp.maximum((values + self.shift) / self.unit, _SMALLEST_RATIO))
        bent = xp.expm1(self.power * logs) / self.power
        return xp.clip((bent - self.centre) / self.scale, self.low, self.high)


def fit_boxcox(values: Array, counts: Array) -> BoxCox:
    """Fit the power by maximum likelihood (Box and Cox 1964), then standardise.

    `values` are sorted, distinct, at least two, and all have rows. Shift and unit are multiples of
    the column's own spread and mean, so a change of unit leaves z unchanged. Linear in `values`.
    """
    mean, spread = moments(values, counts)
    shift = 0.0 if values[0] > 0 else spread / 4 - rounded_bounds(values, counts)[0]
    unit = mean + shift
    power = _best_power(namespace(values).log((values + shift) / unit), counts)
    bent = BoxCox(shift, unit, power)(values)
    centre, scale = moments(bent, counts)
    low, high = (round((bound - centre) / scale, 2) for bound in rounded_bounds(bent, counts))
    return BoxCox(shift, unit, power, centre, scale, max(low, -MAX_SPREADS), min(high, MAX_SPREADS))


def _best_power(logs: Array, counts: Array) -> float:
    """Find the power within 0.001, by grids that close in on it.

    With logs centred the Jacobian is constant, so the likeliest power gives the least variance.
    """
    if len(logs) > _SEARCH_CELLS:
        cells = (logs - logs[0]) * (_SEARCH_CELLS / (logs[-1] - logs[0]))
        counts, logs = merge_cells(cells.astype(np.int64), counts, logs)
    counts, logs = to_host(counts), to_host(logs)
    shares = counts / counts.sum()
    logs = logs - shares @ logs
    # An even number of offsets never lands on zero, where the formula is 0 / 0.
    offsets = np.linspace(-1, 1, 18)
    best, reach = 0.0, MAX_POWER
    for _ in range(4):
        powers = np.clip(best + reach * offsets, -MAX_POWER, MAX_POWER)
        bent = np.expm1(np.minimum(powers[:, None] * logs, 300)) / powers[:, None]
        best = powers[np.argmin(bent**2 @ shares - (bent @ shares) ** 2)]
        reach /= 8
    return float(best)
