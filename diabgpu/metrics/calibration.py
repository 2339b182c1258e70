"""Turn raw scores into probabilities."""

import numpy as np

from diabgpu.metrics.tally import Tally
from diabgpu.numerics.links import expit, logit, softplus
from diabgpu.records import record

MIN_SLOPE = 1e-3
"""The slope that a useless score keeps, so that risks keep its order."""
_MAX_STEPS = 100
_TOLERANCE = 1e-13


@record
class Sigmoid:
    """risk = 1 / (1 + exp(-(slope * raw + intercept))), with a positive slope."""

    slope: float
    intercept: float

    def __call__(self, raw: np.ndarray | float) -> np.ndarray:
        return expit(self.log_odds(raw))

    def log_odds(self, raw: np.ndarray | float) -> np.ndarray:
        return self.slope * np.asarray(raw, np.float64) + self.intercept


def fit_sigmoid(tally: Tally) -> Sigmoid:
    """Fit Platt's sigmoid to out-of-fold scores.

    As in Platt's method, a case counts as (n+ + 1) / (n+ + 2) of a case and a non-case as
    1 / (n- + 2) of one, which keeps the slope finite when the classes separate. A constant or
    anti-correlated score gets `MIN_SLOPE`, so every risk is close to the prevalence.
    """
    counts, n_rows = tally.counts, tally.n_rows
    events = tally.positives * (1 - 1 / (tally.n_positives + 2))
    events = events + tally.negatives / (tally.n_negatives + 2)
    mean = tally.scores[0] + counts @ (tally.scores - tally.scores[0]) / n_rows
    spread = np.sqrt(counts @ (tally.scores - mean) ** 2 / n_rows) or 1.0
    standard = (tally.scores - mean) / spread
    # Folds may agree on a near-constant score that the final fit does not keep to. Scaled up by
    # their tiny spread, even the least slope would then give extreme risks.
    level, slope = logit(events.sum() / n_rows), MIN_SLOPE * min(spread, 1.0)
    # The likelihood is concave, so its gradient at slope 0 gives the sign of the best slope.
    if events @ standard > 0:
        design = np.stack([np.ones_like(standard), standard])
        fitted = fit_binomial(design, events, counts, np.array([level, 0.0]))
        if fitted[1] > MIN_SLOPE:
            level, slope = fitted
    return Sigmoid(float(slope / spread), float(level - slope * mean / spread))


def fit_binomial(
    design: np.ndarray,
    events: np.ndarray,
    counts: np.ndarray,
    start: np.ndarray,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Maximise the binomial likelihood of log-odds `weights @ design + offset` by damped Newton.

    `design` is (n_weights, n_scores), with one or two weights; a step costs O(n_scores).
    """

    def loss(weights: np.ndarray) -> float:
        log_odds = weights @ design + offset
        return counts @ softplus(log_odds) - events @ log_odds

    weights, current, n_rows = start, loss(start), counts.sum()
    for _ in range(_MAX_STEPS):
        risk = expit(weights @ design + offset)
        gradient = design @ (counts * risk - events)
        hessian = (design * (counts * risk * (1 - risk))) @ design.T
        step = np.linalg.solve(hessian + 1e-12 * np.eye(len(weights)), gradient)
        if gradient @ step < _TOLERANCE * n_rows:
            return weights - step
        while (trial := loss(weights - step)) > current:
            step /= 2
        weights, current = weights - step, trial
    return weights
