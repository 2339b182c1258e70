"""Boruta: keep each column that matters more to a random forest than any shuffled column does."""

import math

import numpy as np
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.options import STRICT
from diabgpu.recipe import Share
from diabgpu.stages.libraries import LIGHTGBM, library
from diabgpu.stages.select.base import Verdict, selector
from diabgpu.stages.select.evidence import Evidence

_MIN_SHADOWS = 5
_MAX_BINS = 15
"""Few bins are fast, and lessen a forest's preference for columns of many values."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Boruta:
    iterations: PositiveInt = 20
    trees: PositiveInt = 40
    max_depth: PositiveInt = 5
    alpha: Share = 0.05


@selector("boruta", Boruta, "share of forests in which it beat every shadow")
def boruta(evidence: Evidence, settings: Boruta, rng: np.random.Generator) -> Verdict:
    """Settle columns by a Bonferroni-corrected binomial test; at the end, by a majority of hits."""
    bdtr = library("scipy.special").bdtr
    n_columns = len(evidence.columns)
    hits, trials = np.zeros((2, n_columns), int)
    confirmed, rejected = np.zeros((2, n_columns), bool)
    for _ in range(settings.iterations):
        playing = np.flatnonzero(~rejected)
        real, shadows = _importances(evidence, playing, settings, rng)
        hits[playing] += real > shadows.max()
        trials[playing] += 1
        confirmed |= bdtr(trials - hits, trials, 0.5) < settings.alpha / n_columns
        rejected |= ~confirmed & (bdtr(hits, trials, 0.5) < settings.alpha / n_columns)
        if (confirmed | rejected).all():
            break
    return Verdict(hits / trials, confirmed | (2 * hits > trials))


def _importances(
    evidence: Evidence, playing: np.ndarray, settings: Boruta, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the fall in impurity due to each playing column, and to each shadow."""
    lightgbm = library("lightgbm")
    real = [evidence.matrix.T[evidence.owners == column] for column in playing]
    originals = real * math.ceil(_MIN_SHADOWS / len(real))
    blocks = real + [block[:, rng.permutation(block.shape[1])] for block in originals]
    matrix = np.concatenate(blocks).T
    parameters = LIGHTGBM | {
        "boosting": "rf",
        # The variance of a 0/1 label is its Gini impurity.
        "objective": "regression",
        "bagging_fraction": 0.632,
        "bagging_freq": 1,
        "feature_fraction_bynode": matrix.shape[1] ** -0.5,
        "max_depth": settings.max_depth,
        "num_leaves": 2 ** min(settings.max_depth, 12),
        "min_data_in_leaf": 5,
        "max_bin": _MAX_BINS,
        "seed": int(rng.integers(2**31)),
    }
    forest = lightgbm.train(
        parameters,
        lightgbm.Dataset(matrix, evidence.sample.labels),
        settings.trees,
        keep_training_booster=True,
    )
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    gains = np.bincount(owners, forest.feature_importance("gain"), len(blocks))
    return np.split(gains, [len(real)])
