"""The tally: how many cases and non-cases have each score. Every metric is computed from one."""

from collections.abc import Iterable

import numpy as np

from diabgpu.device import Array, namespace, to_host
from diabgpu.records import record

# A coarse score is a float32 with 15 of its 23 fraction bits rounded off. The bits that remain
# rise with the magnitude, so they index a histogram with no sort.
_DROPPED_BITS = 15
_SMALLEST, _LARGEST = (
    int(np.float32(magnitude).view(np.int32)) >> _DROPPED_BITS for magnitude in (2.0**-16, 2.0**16)
)
_N_STEPS = _LARGEST - _SMALLEST


@record
class Tally:
    """Rows counted by score and outcome."""

    scores: np.ndarray
    """Ascending distinct float64."""
    positives: np.ndarray
    negatives: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return self.positives + self.negatives

    @property
    def n_positives(self) -> int:
        return int(self.positives.sum())

    @property
    def n_negatives(self) -> int:
        return int(self.negatives.sum())

    @property
    def n_rows(self) -> int:
        return self.n_positives + self.n_negatives

    def at_or_above(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the cases and the non-cases at or above each score."""
        return np.cumsum(self.positives[::-1])[::-1], np.cumsum(self.negatives[::-1])[::-1]


def tally(scores: np.ndarray, labels: np.ndarray) -> Tally:
    """Count host rows by their exact score. Costs two sorts of the values, and no argsort."""
    distinct, counts = np.unique(scores, return_counts=True)
    of_cases, case_counts = np.unique(scores[labels != 0], return_counts=True)
    positives = np.zeros_like(counts)
    positives[np.searchsorted(distinct, of_cases)] = case_counts
    return Tally(distinct.astype(np.float64), positives, counts - positives)


def coarse_tally(scores: Array, labels: Array) -> Tally:
    """Count rows by score rounded to 9 significant bits, in linear time on either device.

    A score moves by at most 0.2%. Magnitudes under 2^-16 count as 0, and those over 2^16 as 2^16.
    """
    xp = namespace(scores)
    counts = xp.zeros(2 * (2 * _N_STEPS + 1), xp.int64)
    step = 1 << (20 if xp is np else 26)
    for start in range(0, len(scores), step):
        rows = slice(start, start + step)
        cells = 2 * coarse_bins(scores[rows]) + (labels[rows] != 0)
        counts += xp.bincount(cells, minlength=len(counts))
    return _of_bins(*to_host(counts).reshape(-1, 2).T)


def coarse_bins(scores: Array) -> Array:
    """Return the int32 histogram bin of each score, from 0 to 16,384, rising with the score."""
    xp = namespace(scores)
    bits = xp.ascontiguousarray(scores, dtype=xp.float32).view(xp.int32)
    rounded = ((bits & 0x7FFFFFFF) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
    steps = xp.clip(rounded - _SMALLEST, 0, _N_STEPS)
    return _N_STEPS + steps * (1 | bits >> 31)


def coarse_scores(bins: np.ndarray) -> np.ndarray:
    """Return the score that each of `coarse_bins` stands for."""
    steps = bins.astype(np.int32) - _N_STEPS
    magnitudes = ((np.abs(steps) + _SMALLEST) << _DROPPED_BITS).view(np.float32)
    return np.sign(steps) * magnitudes.astype(np.float64)


def pool(tallies: Iterable[Tally]) -> Tally:
    """Return the coarse tally of all the rows of `tallies`."""
    parts = tuple(tallies)
    bins = coarse_bins(np.concatenate([part.scores for part in parts]))
    negatives = np.bincount(bins, np.concatenate([part.negatives for part in parts]))
    positives = np.bincount(bins, np.concatenate([part.positives for part in parts]))
    return _of_bins(negatives.astype(np.int64), positives.astype(np.int64))


def _of_bins(negatives: np.ndarray, positives: np.ndarray) -> Tally:
    bins = np.flatnonzero(negatives + positives)
    return Tally(coarse_scores(bins), positives[bins], negatives[bins])
