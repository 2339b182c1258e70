"""Held-out rows, and the standard error of any metric of them, by patient where rows repeat.

A metric's *influence* is its derivative with respect to the weight of one row. Its variance is
the sum, over patients, of the squared sum of their rows' influences (the infinitesimal
jackknife). That needs one pass and no resampling.
"""

from dataclasses import dataclass
from functools import cached_property
from math import hypot
from typing import Self

import numpy as np

from diabgpu.metrics.tally import Tally, coarse_bins, coarse_scores

EXACT_ROWS = 1 << 17
"""Longer samples are counted by coarse score, which takes no sort."""


@dataclass(frozen=True)
class ScoredRows:
    """A tally that remembers where each row is in it. It is never stored."""

    tally: Tally
    cells: np.ndarray
    """Each row's index into a flattened (2, n_scores) array: non-cases, then cases."""
    patients: np.ndarray | None
    """A small non-negative integer for each row, or None if every row is its own patient."""

    @classmethod
    def of(cls, scores: np.ndarray, labels: np.ndarray, patients: np.ndarray | None = None) -> Self:
        """Count rows by score. Flags are scores too: 0 and 1, whether or not both occur."""
        if scores.dtype == bool:
            distinct, places = np.array([0.0, 1.0]), scores
        elif len(scores) <= EXACT_ROWS:
            distinct, places = np.unique(scores, return_inverse=True)
        else:
            bins = coarse_bins(scores)
            is_used = np.bincount(bins) > 0
            distinct = coarse_scores(np.flatnonzero(is_used))
            places = (np.cumsum(is_used, dtype=np.int32) - 1)[bins]
        cells = places + (labels != 0) * np.int32(len(distinct))
        return cls(_count(distinct.astype(np.float64), cells), cells, patients)

    def take(self, rows: np.ndarray) -> Self:
        """Keep some rows. The tally keeps even the scores left empty, so nothing is sorted."""
        cells, patients = self.cells[rows], None if self.patients is None else self.patients[rows]
        return type(self)(_count(self.tally.scores, cells), cells, patients)

    def per_row(self, influence: np.ndarray) -> np.ndarray:
        """Spread a (2, n_scores) influence over the rows."""
        return influence.ravel()[self.cells]

    def standard_error(self, influence: np.ndarray) -> float:
        """Return the standard error of the metric that has this (2, n_scores) influence."""
        n_alone, cells, patients = self._by_company
        influence = influence.ravel()
        return hypot(
            float(n_alone @ influence**2) ** 0.5, standard_error(influence[cells], patients)
        )

    @cached_property
    def _by_company(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """How many rows in each cell are a whole patient; the others' cells and patients."""
        counts = np.concatenate([self.tally.negatives, self.tally.positives])
        if self.patients is None:
            return counts, self.cells[:0], None
        has_several = np.bincount(self.patients) > 1
        rows = np.flatnonzero(has_several[self.patients])
        cells, numbers = self.cells[rows], np.cumsum(has_several, dtype=np.int32)
        return (
            counts - np.bincount(cells, minlength=len(counts)),
            cells,
            numbers[self.patients[rows]],
        )


def standard_error(influences: np.ndarray, patients: np.ndarray | None) -> float:
    """Return the standard error of the metric that has these influences, one for each row."""
    totals = influences if patients is None else np.bincount(patients, influences)
    return float(totals @ totals) ** 0.5


def _count(scores: np.ndarray, cells: np.ndarray) -> Tally:
    negatives, positives = np.bincount(cells, minlength=2 * len(scores)).reshape(2, -1)
    return Tally(scores, positives, negatives)
