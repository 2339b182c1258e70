"""Measure whether stated risks match observed outcomes on held-out rows."""

import numpy as np

from diabgpu.metrics.calibration import Sigmoid, fit_binomial
from diabgpu.metrics.intervals import Estimate
from diabgpu.metrics.scored import ScoredRows
from diabgpu.metrics.tally import Tally
from diabgpu.numerics.links import expit


def mean_risk(tally: Tally, sigmoid: Sigmoid) -> float:
    """Return the mean stated risk, which should be close to the prevalence."""
    return float(tally.counts @ sigmoid(tally.scores)) / tally.n_rows


def calibration_intercept(sample: ScoredRows, sigmoid: Sigmoid) -> Estimate | None:
    """Return the log-odds to add to every risk (ideally 0), or None if one outcome is absent."""
    tally = sample.tally
    if not (tally.n_positives and tally.n_negatives):
        return None
    log_odds = sigmoid.log_odds(tally.scores)
    return _last_weight(sample, np.ones((1, len(log_odds))), log_odds)


def calibration_slope(sample: ScoredRows, sigmoid: Sigmoid) -> Estimate | None:
    """Return the slope of the outcome on the risks' log-odds; under 1, risks are too extreme.

    None where the scores of cases and non-cases do not overlap, so that no slope is finite.
    """
    tally = sample.tally
    cases, others = tally.scores[tally.positives > 0], tally.scores[tally.negatives > 0]
    if not (len(cases) and len(others) and cases[0] < others[-1] and others[0] < cases[-1]):
        return None
    log_odds = sigmoid.log_odds(tally.scores)
    design = np.stack([np.ones_like(log_odds), log_odds - log_odds.mean()])
    return _last_weight(sample, design, 0.0)


def _last_weight(sample: ScoredRows, design: np.ndarray, offset: np.ndarray | float) -> Estimate:
    """Fit a logistic regression, and return its last weight with a sandwich standard error."""
    tally = sample.tally
    weights = fit_binomial(design, tally.positives, tally.counts, np.zeros(len(design)), offset)
    risk = expit(weights @ design + offset)
    hessian = (design * (tally.counts * risk * (1 - risk))) @ design.T
    leverage = np.linalg.pinv(hessian)[-1] @ design
    return Estimate(float(weights[-1]), sample.standard_error(leverage * [-risk, 1 - risk]))
