"""Selectors that only rank the columns: by mutual information, and by SHAP values."""

import numpy as np
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.options import STRICT
from diabgpu.recipe import NoSettings
from diabgpu.stages.features import Features
from diabgpu.stages.select.base import Verdict, selector
from diabgpu.stages.select.evidence import Evidence

_CASES_PER_BIN = 20


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Information:
    max_bins: PositiveInt = 32


@selector("shap", NoSettings, "mean |SHAP|")
def rank_by_shap(evidence: Evidence, _: NoSettings, __: np.random.Generator) -> Verdict:
    return Verdict(evidence.shap)


@selector("mutual_information", Information, "mutual information (nats)")
def rank_by_information(
    evidence: Evidence, settings: Information, _: np.random.Generator
) -> Verdict:
    labels = evidence.sample.labels
    n_bins = min(max(np.bincount(labels).min() // _CASES_PER_BIN, 2), settings.max_bins)
    scores = [
        mutual_information(_bins(column, n_bins), labels, evidence.prevalence)
        for column in evidence.features.by_source()
    ]
    return Verdict(np.array(scores))


def mutual_information(bins: np.ndarray, labels: np.ndarray, prevalence: float) -> float:
    """Return I(bin; label) in a population of this `prevalence`, less its first-order bias.

    The Miller-Madow correction stops a column from scoring merely by having many levels.
    """
    counts = np.bincount(2 * bins + labels, minlength=2 * (bins.max() + 1)).reshape(-1, 2)
    counts = counts[counts.any(axis=1)]
    priors, class_rows = np.array([1 - prevalence, prevalence]), counts.sum(axis=0)
    joint = counts / class_rows * priors
    ratios = joint / (joint.sum(axis=1, keepdims=True) * priors)
    bias = (len(counts) - 1) / 2 * priors.prod() * (1 / class_rows).sum()
    return max(float(joint[joint > 0] @ np.log(ratios[joint > 0]) - bias), 0.0)


def _bins(column: Features, n_bins: int) -> np.ndarray:
    """Return each row's category, or its quantile bin joined with its mark of a missing cell."""
    bins = np.zeros(len(column), np.int64)
    for block in column.blocks:
        if block.table.shape[1] > 1:
            return block.codes.astype(np.int64)
        values = block.table[block.codes, 0]
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(counts) > n_bins:
            places = ((np.cumsum(counts) - counts / 2) * n_bins // len(values)).astype(int)[places]
        bins = bins * n_bins + places
    return bins
