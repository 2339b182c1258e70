"""95% intervals of the metrics of held-out rows. Each costs O(scores), or O(rows) by patient."""

from dataclasses import astuple, dataclass
from math import erfc, sqrt

import numpy as np

from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.performance import Confusion, Metrics, pr_auc, roc_auc
from diabgpu.metrics.scored import ScoredRows, standard_error
from diabgpu.metrics.tally import Tally
from diabgpu.numerics.links import expit, softplus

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


def score_intervals(sample: ScoredRows, sigmoid: Sigmoid, values: Metrics) -> dict[str, Interval]:
    """Return intervals around the `values` of `roc_auc` (DeLong), `pr_auc`, `brier`, `log_loss`."""
    tally = sample.tally
    log_odds = sigmoid.log_odds(tally.scores)
    influences = {
        "brier": _mean_influence(tally, (expit(log_odds) - _OUTCOMES) ** 2),
        "log_loss": _mean_influence(tally, softplus(log_odds) - _OUTCOMES * log_odds),
    }
    if min(tally.n_positives, tally.n_negatives) > 1:
        influences["pr_auc"] = _precision_influence(tally)
    intervals = {
        name: _normal_interval(name, value, sample.standard_error(influence))
        for name, influence in influences.items()
        if (value := values[name]) is not None
    }
    return _known(intervals | {"roc_auc": auc_interval(sample, values["roc_auc"])})


def auc_interval(sample: ScoredRows, auc: float | None) -> Interval | None:
    """Return DeLong's interval around the sample's `auc`, given two rows of each outcome.

    Perfect separation has no DeLong variance, however few the rows. It gets the interval of a
    share of the rarer class, whose variance is the most that an AUC can have.
    """
    tally = sample.tally
    if auc is None or min(tally.n_positives, tally.n_negatives) < 2:
        return None
    if auc in (0, 1):
        among = np.zeros((2, len(tally.scores)))
        among[int(tally.n_positives <= tally.n_negatives)] = 1
        return share_interval(sample, auc * among, among)
    error = sample.standard_error(auc_influence(tally))
    return _normal_interval("roc_auc", auc, error) or (auc, auc)


def flag_intervals(flags: ScoredRows) -> dict[str, Interval]:
    """Return Wilson intervals of the proportions, and delta-method intervals of `f1` and `mcc`."""
    confusion = Confusion.of(flags.tally, flags.tally.scores > 0)
    counts, values = np.array(astuple(confusion)), confusion.metrics()
    # A metric of the four counts is differentiated numerically, by a thousandth of a row.
    nudged = [Confusion(*(counts + 1e-3 * unit).tolist()).metrics() for unit in np.eye(4)]
    proportions = Confusion(*_CELLS).proportions()

    def interval(name: str, value: float) -> Interval | None:
        if name in proportions:
            return share_interval(flags, *np.array(proportions[name]))
        slopes = (np.array([metrics[name] for metrics in nudged]) - value) / 1e-3
        return _normal_interval(name, value, flags.standard_error(np.tensordot(slopes, _CELLS, 1)))

    return _known({name: interval(name, v) for name, v in values.items() if v is not None})


def share_interval(sample: ScoredRows, hits: np.ndarray, among: np.ndarray) -> Interval:
    """Return Wilson's interval of the rows in `hits` as a share of those in `among`.

    Both are (2, n_scores) indicators. By patient, it is that of the effective number of rows; where
    all rows or none are hits, a patient's rows are taken to be one piece of evidence.
    """
    counts = np.stack([sample.tally.negatives, sample.tally.positives])
    n_rows = float((counts * among).sum())
    share = float((counts * hits).sum()) / n_rows
    if sample.patients is not None:
        if share in (0, 1):
            n_rows = (n_rows / sample.standard_error(among)) ** 2
        elif error := sample.standard_error((hits - share * among) / n_rows):
            n_rows = min(n_rows, share * (1 - share) / error**2)
    centre = (share + Z**2 / (2 * n_rows)) / (1 + Z**2 / n_rows)
    reach = Z * sqrt(share * (1 - share) / n_rows + (Z / (2 * n_rows)) ** 2) / (1 + Z**2 / n_rows)
    return (centre - reach if share > 0 else 0.0), (centre + reach if share < 1 else 1.0)


def auc_difference(first: ScoredRows, second: ScoredRows) -> Estimate | None:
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


def _normal_interval(metric: str, value: float, error: float) -> Interval | None:
    """A metric at the end of its range has no variance, which is not the same as being sure."""
    if error < 1e-12:
        return None
    low, high = Estimate(value, error).interval
    floor, ceiling = {"mcc": (-1.0, 1.0), "log_loss": (0.0, np.inf)}.get(metric, (0.0, 1.0))
    return max(low, floor), min(high, ceiling)


def _known(intervals: dict[str, Interval | None]) -> dict[str, Interval]:
    return {name: interval for name, interval in intervals.items() if interval}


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
