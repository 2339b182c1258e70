"""Tables of overall performance: curves on regular grids, folds, and the costly analyses."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from diabgpu.analysis.describe import Row
from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.curves import flagged_at, net_benefit, precision_curve, roc_curve
from diabgpu.metrics.intervals import share_interval
from diabgpu.metrics.performance import Confusion
from diabgpu.metrics.scored import ScoredRows
from diabgpu.metrics.tally import Tally
from diabgpu.validation.results import CandidateResult, CurvePoint

# Each grid is finer at the low end, where the curves of a rare outcome bend.
RATES = np.concatenate([np.arange(50) / 1000, np.arange(10, 201) / 200])
RISKS = np.concatenate([np.arange(1, 20) / 1000, np.arange(4, 200) / 200])
RISK_BANDS = np.array([5, 10, 20, 30, 50, 75, 100, 150, *range(200, 1000, 100)]) / 1000
MIN_BAND_ROWS = 25


def roc(sample: ScoredRows, _: Sigmoid) -> Iterator[Row]:
    for rate, sensitivity in zip(RATES, roc_curve(sample.tally, RATES), strict=True):
        yield {"fpr": rate, "sensitivity": sensitivity}


def precision_recall(sample: ScoredRows, _: Sigmoid) -> Iterator[Row]:
    for sensitivity, precision in zip(RATES, precision_curve(sample.tally, RATES), strict=True):
        yield {"sensitivity": sensitivity, "precision": precision}


def decision_curve(sample: ScoredRows, sigmoid: Sigmoid) -> Iterator[Row]:
    tally = sample.tally
    own = net_benefit(*flagged_at(tally, sigmoid, RISKS), tally.n_rows, RISKS)
    everyone = net_benefit(tally.n_positives, tally.n_negatives, tally.n_rows, RISKS)
    for risk, benefit, of_everyone in zip(RISKS, own, everyone, strict=True):
        yield {"threshold": risk, "net_benefit": benefit, "flag_everyone": of_everyone}


def calibration(sample: ScoredRows, sigmoid: Sigmoid) -> Iterator[Row]:
    """Compare stated risk with the share of cases, in bands of risk that hold enough rows."""
    tally, risks = sample.tally, sigmoid(sample.tally.scores)
    below = np.append(0, np.cumsum(tally.counts))
    ends = [0]
    for end in np.searchsorted(risks, RISK_BANDS):
        if min(below[end] - below[ends[-1]], below[-1] - below[end]) >= MIN_BAND_ROWS:
            ends.append(end)
    for start, end in pairwise([*ends, len(risks)]):
        inside = np.zeros(len(risks))
        inside[start:end] = 1
        n_rows, n_cases = int(tally.counts @ inside), int(tally.positives @ inside)
        low, high = share_interval(sample, np.outer([0, 1], inside), np.outer([1, 1], inside))
        yield {
            "rows": n_rows,
            "mean_risk": (tally.counts * risks) @ inside / n_rows,
            "case_share": n_cases / n_rows,
            "low": low,
            "high": high,
        }


CURVES = (roc, precision_recall, calibration, decision_curve)


def thresholds(tally: Tally, sigmoid: Sigmoid) -> Iterator[Row]:
    """Give the metrics of the flag at each threshold that could have been chosen."""
    found, alarms = (counts.tolist() for counts in flagged_at(tally, sigmoid, RISKS))
    n_cases, n_others = tally.n_positives, tally.n_negatives
    for risk, tp, fp in zip(RISKS, found, alarms, strict=True):
        yield {"threshold": risk, **Confusion(tp, fp, n_cases - tp, n_others - fp).metrics()}


def leaderboard(summary: dict[str, Any]) -> Iterator[Row]:
    """Flatten each candidate's figures in metrics.json into one row."""
    for name, found in summary["candidates"].items():
        row = {"candidate": name, "threshold": found["threshold"], **found["confusion"]}
        for metric, value in found["test"].items():
            low, high = found["test_interval"].get(metric, (None, None))
            row |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
        cv = {f"cv_{metric}": value for metric, value in found.get("cv", {}).items()}
        yield row | cv | {key: found[key] for key in ("fit_seconds", "device")}


def comparisons(summary: dict[str, Any]) -> Iterator[Row]:
    for pair in summary["comparisons"]:
        low, high = pair["auc_interval"] or (None, None)
        yield {k: v for k, v in pair.items() if k != "auc_interval"} | {
            "auc_low": low,
            "auc_high": high,
        }


def folds(results: dict[str, CandidateResult]) -> Iterator[Row]:
    for name, result in results.items():
        for index, metrics in enumerate(result.cv.folds if result.cv else ()):
            yield {"candidate": name, "fold": index + 1, **metrics}


def analyses(points: Sequence[CurvePoint]) -> Iterator[Row]:
    for point in points:
        for scored, metrics in (("held-out", point.held_out), ("training", point.training)):
            if metrics:
                yield {
                    "analysis": point.analysis,
                    "candidate": point.candidate,
                    "column": point.column,
                    "value": point.value,
                    "scored": scored,
                    **metrics,
                }
