"""How well scores rank, how true their risks are, and what their flags find. Costs O(scores)."""

from collections.abc import Sequence
from math import sqrt
from typing import Self

import numpy as np

from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.tally import Tally
from diabgpu.numerics.links import softplus
from diabgpu.records import record

Metrics = dict[str, float | None]

METRICS = (
    *("roc_auc", "pr_auc", "accuracy", "precision", "sensitivity", "specificity"),
    *("f1", "mcc", "brier", "log_loss", "fpr", "flagged"),
)
LOWER_IS_BETTER = frozenset({"brier", "log_loss", "fpr", "flagged"})


@record
class Confusion:
    """Rows by flag and outcome."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def of(cls, tally: Tally, flagged: np.ndarray) -> Self:
        """Count the rows of `tally`, given whether each of its scores is flagged."""
        found, alarms = int(tally.positives @ flagged), int(tally.negatives @ flagged)
        return cls(found, alarms, tally.n_positives - found, tally.n_negatives - alarms)

    def proportions(self) -> dict[str, tuple[int, int]]:
        """Return the numerator and the denominator of each metric that is a share of rows."""
        tp, fp = self.true_positives, self.false_positives
        fn, tn = self.false_negatives, self.true_negatives
        return {
            "accuracy": (tp + tn, tp + fp + fn + tn),
            "precision": (tp, tp + fp),
            "sensitivity": (tp, tp + fn),
            "specificity": (tn, tn + fp),
            "fpr": (fp, tn + fp),
            "flagged": (tp + fp, tp + fp + fn + tn),
        }

    def metrics(self) -> Metrics:
        """Return every metric of the flags."""
        tp, fp = self.true_positives, self.false_positives
        fn, tn = self.false_negatives, self.true_negatives
        ratios: dict[str, tuple[float, float]] = {
            **self.proportions(),
            "f1": (2 * tp, 2 * tp + fp + fn),
            "mcc": (tp * tn - fp * fn, sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
        }
        return {name: top / bottom if bottom else None for name, (top, bottom) in ratios.items()}


def performance(tally: Tally, sigmoid: Sigmoid, flagged: np.ndarray) -> Metrics:
    """Return `METRICS` for a tally of raw scores; None where `undefined_reasons` gives a reason."""
    values = {
        "roc_auc": roc_auc(tally),
        "pr_auc": pr_auc(tally),
        "brier": brier(tally, sigmoid),
        "log_loss": log_loss(tally, sigmoid),
        **Confusion.of(tally, flagged).metrics(),
    }
    return {name: values[name] for name in METRICS}


def mean_over_folds(folds: Sequence[Metrics], pooled: Metrics) -> Metrics:
    """Average each metric. One that some fold lacks is taken from the `pooled` rows of them all."""
    means = {name: np.mean(np.array([fold[name] for fold in folds], float)) for name in METRICS}
    return {name: pooled[name] if np.isnan(mean) else float(mean) for name, mean in means.items()}


def undefined_reasons(tally: Tally, flagged: np.ndarray) -> dict[str, str]:
    """Say why each metric that `performance` gives as None has no value."""
    causes = (
        (flagged.all(), "every patient is flagged", ("mcc",)),
        (not flagged.any(), "no patient is flagged", ("precision", "mcc")),
        (
            not tally.n_negatives,
            "every patient is a case",
            ("roc_auc", "specificity", "fpr", "mcc"),
        ),
        (not tally.n_positives, "there are no cases", ("roc_auc", "pr_auc", "sensitivity", "mcc")),
        (not (tally.n_positives or flagged.any()), "there are no cases and no flags", ("f1",)),
    )
    return {name: reason for holds, reason, names in causes if holds for name in names}


def roc_auc(tally: Tally) -> float | None:
    """Return the chance that a case outscores a non-case, a tie counting as half."""
    n_pairs = tally.n_positives * tally.n_negatives
    outscored = np.cumsum(tally.negatives) - tally.negatives / 2
    return float(tally.positives @ outscored) / n_pairs if n_pairs else None


def pr_auc(tally: Tally) -> float | None:
    """Return the average precision: the mean, over cases, of the precision at their score."""
    found, false_alarms = tally.at_or_above()
    total = float(tally.positives @ (found / (found + false_alarms)))
    return total / tally.n_positives if tally.n_positives else None


def brier(tally: Tally, sigmoid: Sigmoid) -> float:
    """Return the mean squared difference between risk and outcome."""
    risk = sigmoid(tally.scores)
    return float(tally.positives @ (1 - risk) ** 2 + tally.negatives @ risk**2) / tally.n_rows


def log_loss(tally: Tally, sigmoid: Sigmoid) -> float:
    """Return the mean negative log-likelihood of the outcomes, in nats."""
    log_odds = sigmoid.log_odds(tally.scores)
    return float(tally.counts @ softplus(log_odds) - tally.positives @ log_odds) / tally.n_rows
