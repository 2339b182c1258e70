"""Performance curves, read off a tally at given points so that none is a patient's own score."""

import numpy as np

from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.tally import Tally


def roc_curve(tally: Tally, false_positive_rates: np.ndarray) -> np.ndarray:
    """Return the sensitivity at each false-positive rate, interpolating across tied scores."""
    found, false_alarms = (np.append(0, counts[::-1]) for counts in tally.at_or_above())
    wanted = false_positive_rates * tally.n_negatives
    return np.interp(wanted, false_alarms, found) / tally.n_positives


def precision_curve(tally: Tally, sensitivities: np.ndarray) -> np.ndarray:
    """Return the precision at the highest threshold that reaches each sensitivity."""
    found, false_alarms = (counts[::-1] for counts in tally.at_or_above())
    cuts = np.searchsorted(found, sensitivities * tally.n_positives - 1e-9)
    return found[cuts] / (found[cuts] + false_alarms[cuts])


def flagged_at(tally: Tally, sigmoid: Sigmoid, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cases and the non-cases whose risk is at or above each of `risks`."""
    found, false_alarms = (np.append(counts, 0) for counts in tally.at_or_above())
    cuts = np.searchsorted(sigmoid(tally.scores), risks)
    return found[cuts], false_alarms[cuts]


def net_benefit(
    found: np.ndarray | int, false_alarms: np.ndarray | int, n_rows: int, risks: np.ndarray
) -> np.ndarray:
    """Return cases found per patient, less false alarms weighted by the odds of the threshold."""
    return (found - false_alarms * risks / (1 - risks)) / n_rows
