"""Between probabilities and log-odds, on either device."""

import numpy as np

from diabgpu.device import Array, namespace


def expit(log_odds: Array) -> Array:
    """Return the float64 probability with these log-odds."""
    xp = namespace(log_odds)
    return 1 / (1 + xp.exp(-xp.maximum(xp.asarray(log_odds, np.float64), -700.0)))


def logit(probability: Array | float, least: float = 0.0) -> Array:
    """Return the log-odds of a probability that is first shrunk to lie `least` from 0 and 1."""
    xp = np if isinstance(probability, float) else namespace(probability)
    shrunk = least + (1 - 2 * least) * xp.asarray(probability, np.float64)
    return xp.log(shrunk / (1 - shrunk))


def softplus(values: np.ndarray) -> np.ndarray:
    """Return log(1 + exp(values)) without overflow, several times faster than `logaddexp`."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
