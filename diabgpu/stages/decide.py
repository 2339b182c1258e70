"""The calibrate and decide stages: from raw scores to risks and flags."""

from dataclasses import dataclass

import numpy as np

from diabgpu.metrics.calibration import Sigmoid, fit_sigmoid
from diabgpu.metrics.performance import Metrics, performance
from diabgpu.metrics.tally import Tally
from diabgpu.metrics.threshold import Threshold, choose_threshold, parse_goal
from diabgpu.numerics.links import logit
from diabgpu.recipe import Decide
from diabgpu.records import record


@dataclass(frozen=True)
class Scores:
    """One entry for each row, on the host."""

    raw: np.ndarray
    risk: np.ndarray
    flag: np.ndarray
    refer: np.ndarray | None = None


@record
class Band:
    """Raw scores from `low` to `high`, whose flags are flipped or whose patients are referred."""

    low: float
    high: float
    flips: bool

    def holds(self, raw: np.ndarray) -> np.ndarray:
        return (raw >= self.low) & (raw <= self.high)


@record
class Decision:
    """What out-of-fold scores taught: their calibration, and where to flag."""

    sigmoid: Sigmoid
    threshold: Threshold
    band: Band | None = None

    def __call__(self, raw: np.ndarray) -> Scores:
        risk = self.sigmoid(raw)
        flag = risk >= self.threshold.risk
        if self.band is None:
            return Scores(raw, risk, flag)
        if self.band.flips:
            return Scores(raw, risk, flag ^ self.band.holds(raw))
        return Scores(raw, risk, flag, self.band.holds(raw))

    def performance(self, tally: Tally) -> Metrics:
        return performance(tally, self.sigmoid, self(tally.scores).flag)


def fit_decision(out_of_fold: Tally, spec: Decide) -> Decision:
    """Calibrate, and place the threshold and the band."""
    sigmoid = fit_sigmoid(out_of_fold)
    if spec.raw_threshold is None:
        threshold = choose_threshold(out_of_fold, sigmoid, parse_goal(spec.threshold))
    else:
        threshold = Threshold(float(sigmoid(logit(spec.raw_threshold))))
    low, high = logit(np.sort(spec.band_limits)).tolist()
    band = None
    if spec.band == "learned":
        flags = Decision(sigmoid, threshold)(out_of_fold.scores).flag
        band = _learn_band(out_of_fold, flags, Band(low, high, flips=True))
    elif spec.band:
        band = Band(low, high, flips=spec.band == "flip")
    return Decision(sigmoid, threshold, band)


def _learn_band(tally: Tally, flags: np.ndarray, limits: Band) -> Band | None:
    """Return the run of scores within `limits` whose flipping corrects the most rows, if any."""
    inside = limits.holds(tally.scores)
    corrected = np.where(flags, 1, -1) * (tally.negatives - tally.positives)
    running = np.concatenate([[0], np.cumsum(corrected[inside])])
    stop = int(np.argmax(running - np.minimum.accumulate(running)))
    if stop == 0:
        return None
    scores = tally.scores[inside]
    edges = np.concatenate([[limits.low], (scores[1:] + scores[:-1]) / 2, [limits.high]])
    return Band(float(edges[np.argmin(running[:stop])]), float(edges[stop]), flips=True)
