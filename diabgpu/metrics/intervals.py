"""95% intervals of the metrics of held-out rows. Each costs O(scores), or O(rows) by patient."""

from dataclasses import astuple, dataclass
from math import erfc, sqrt

import numpy as np

from diabgpu.metrics.calibration import Sigmoid, expit, softplus
from diabgpu.metrics.performance import Confusion, Metrics, pr_auc, roc_auc
from diabgpu.metrics.sample import Sample, standard_error
from diabgpu.metrics.tally import Tally

Z = 1.959963984540054
Interval = tuple[float, float]

_OUTCOMES = np.array([[0.0], [1.0]])
# The four confusion counts, as indicators laid out like an influence: outcome down, flag across.
_CELLS = np.eye(4, dtype=int)[[3, 1, 2, 0]].reshape(4, 2, 2)


@dataclass(frozen=True)
class Estimate:
    """A value with its normal 95% interval."""

    value: float
    error: float

    @property
    def interval(self) -> Interval:
        return self.value - Z * self.error, self.value + Z * self.error

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of 0."""
        return erfc(abs(self.value) / self.error / sqrt(2)) if self.error else float(not self.value)


def score_intervals(sample: Sample, sigmoid: Sigmoid, values: Metrics) -> dict[str, Interval]:
    """Return intervals around the `values` of `roc_auc` (DeLong), `pr_auc`, `brier`, `log_loss`."""
    tally = sample.tally
    log_odds = sigmoid.log_odds(tally.scores)
    influences = {
        "brier": _mean_influence(tally, (expit(log_odds) - _OUTCOMES) ** 2),
        "log_loss": _mean_influence(tally, softplus(log_odds) - _OUTCOMES * log_odds),
    }
    if min(tally.n_positives, tally.n_negatives) > 1:
        influences |= {"roc_auc": auc_influence(tally), "pr_auc": _precision_influence(tally)}
    intervals = {}
    for name, influence in influences.items():
        if (value := values[name]) is not None:
            low, high = Estimate(value, sample.standard_error(influence)).interval
            intervals[name] = max(low, 0.0), high if name == "log_loss" else min(high, 1.0)
    return intervals


def flag_intervals(flags: Sample) -> dict[str, Interval]:
    """Return Wilson intervals of the proportions, and delta-method intervals of `f1` and `mcc`."""
    confusion = Confusion.of(flags.tally, flags.tally.scores > 0)
    counts, values = np.array(astuple(confusion)), confusion.metrics()
    # A metric of the four counts is differentiated numerically, by a thousandth of a row.
    nudged = [Confusion(*(counts + 1e-3 * unit).tolist()).metrics() for unit in np.eye(4)]
    proportions, intervals = confusion.proportions(), {}
    for name, value in values.items():
        if value is None:
            continue
        slopes = (np.array([metrics[name] for metrics in nudged]) - value) / 1e-3
        error = flags.standard_error(np.tensordot(slopes, _CELLS, 1))
        if name in proportions:
            intervals[name] = wilson(*proportions[name], None if flags.patients is None else error)
        else:
            low, high = Estimate(value, error).interval
            intervals[name] = max(low, -1.0 if name == "mcc" else 0.0), min(high, 1.0)
    return intervals


def wilson(successes: float, n_rows: float, error: float | None = None) -> Interval:
    """Return Wilson's interval; given a by-patient `error`, on the effective number of rows."""
    share = successes / n_rows
    if error and 0 < share < 1:
        n_rows = min(n_rows, share * (1 - share) / error**2)
    centre = (share + Z**2 / (2 * n_rows)) / (1 + Z**2 / n_rows)
    reach = Z * sqrt(share * (1 - share) / n_rows + (Z / (2 * n_rows)) ** 2) / (1 + Z**2 / n_rows)
    return (centre - reach if share > 0 else 0.0), (centre + reach if share < 1 else 1.0)


def auc_difference(first: Sample, second: Sample) -> Estimate | None:
    """Return the first AUC minus the second on the same rows, with DeLong's paired error."""
    ahead, behind = roc_auc(first.tally), roc_auc(second.tally)
    if ahead is None or behind is None or min(first.tally.n_positives, first.tally.n_negatives) < 2:
        return None
    influences = first.per_row(auc_influence(first.tally))
    influences -= second.per_row(auc_influence(second.tally))
    return Estimate(ahead - behind, standard_error(influences, first.patients))


def auc_influence(tally: Tally) -> np.ndarray:
    """Return centred placement values, scaled so that their squares sum to DeLong's variance.

    Summed by patient first, they give Obuchowski's variance for clustered data.
    """
    n_cases, n_others = tally.n_positives, tally.n_negatives
    of_cases = (np.cumsum(tally.negatives) - tally.negatives / 2) / n_others
    of_others = 1 - (np.cumsum(tally.positives) - tally.positives / 2) / n_cases
    auc = tally.positives @ of_cases / n_cases
    return np.stack(
        [
            (of_others - auc) / sqrt(n_others * (n_others - 1)),
            (of_cases - auc) / sqrt(n_cases * (n_cases - 1)),
        ]
    )


def _precision_influence(tally: Tally) -> np.ndarray:
    # A row changes the precision at its own score and at every lower one.
    found, false_alarms = tally.at_or_above()
    flagged = (found + false_alarms).astype(np.float64)
    pull = tally.positives / flagged**2
    of_cases = found / flagged - pr_auc(tally) + np.cumsum(pull * false_alarms)
    return np.stack([-np.cumsum(pull * found), of_cases]) / tally.n_positives


def _mean_influence(tally: Tally, losses: np.ndarray) -> np.ndarray:
    mean = (tally.negatives @ losses[0] + tally.positives @ losses[1]) / tally.n_rows
    return (losses - mean) / tally.n_rows
