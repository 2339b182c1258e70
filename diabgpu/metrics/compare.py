"""Tests of whether one candidate beats another on the same cross-validation folds."""

from collections.abc import Sequence

import numpy as np


def wilcoxon(differences: np.ndarray) -> float:
    """Return the exact two-sided p-value of the signed-rank test; zeros are dropped.

    Ties take mid-ranks, and the null distribution is counted for those ranks, in O(n^3). Folds
    share training rows, which this test ignores, so it finds differences too readily.
    """
    differences = differences[differences != 0]
    _, places, ties = np.unique(np.abs(differences), return_inverse=True, return_counts=True)
    doubled_ranks = (2 * np.cumsum(ties) - ties + 1)[places]
    chances = np.ones(1)
    for rank in doubled_ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    smaller = min(doubled_ranks[differences > 0].sum(), doubled_ranks[differences < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def corrected_t_test(differences: np.ndarray, n_folds: int) -> float:
    """Return the two-sided p-value of Nadeau and Bengio's test for repeated k-fold CV.

    The variance of the mean is s^2 (1 / n + 1 / (k - 1)), where the second term, held-out rows
    over training rows, allows for the overlap between training sets.
    """
    from scipy.special import stdtr

    n = len(differences)
    error = np.sqrt(differences.var(ddof=1) * (1 / n + 1 / (n_folds - 1)))
    if error == 0:
        return float(not differences.any())
    return 2 * float(stdtr(n - 1, -abs(differences.mean()) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding in the family is controlled."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist()
