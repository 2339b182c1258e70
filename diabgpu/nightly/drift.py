"""How tonight's rows differ from the champion's stored profile.

One effect size serves numbers, categories, missingness and scores: 2 arccos(sum(sqrt(p q))) over
the bins. For two bins it is Cohen's h, and for a shifted normal it is close to the shift in
standard deviations. Under no change, its square times n m / (n + m) is chi-squared.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from diabgpu.data.profile import ColumnProfile, Profile, profile_table
from diabgpu.data.table import Column, Table
from diabgpu.nightly.decision import Shift

MIN_ADDED = 100
"""Fewer added rows say too little alone, and their mean is too close to one patient's value."""
Z_DRIFT = 3.7
"""One false alarm in 10,000, since a wide table makes hundreds of comparisons every night."""
MAX_REPEATS = 5
"""A larger group, such as a clinic, is not one patient seen over again."""
SCORES = "raw score"


def profile_scores(raw: np.ndarray) -> ColumnProfile:
    return profile_table(Table((_as_column(raw),))).columns[0]


@dataclass(frozen=True)
class Drift:
    """Compares tonight's rows with stored histograms."""

    least: float
    """The smallest effect that counts."""
    grown: bool
    """Whether the old rows are all still there."""
    repeats: float
    """How many rows tell as much as one independent patient."""

    @classmethod
    def of(cls, least: float, grown: bool, units: np.ndarray | None) -> Self:
        """Take a patient's rows to be alike, as they are in sex and age."""
        sizes = np.ones(1) if units is None else np.bincount(units)
        return cls(least, grown, min(float(sizes @ sizes / sizes.sum()), MAX_REPEATS))

    def of_columns(self, profile: Profile, training: Table) -> Iterator[Shift]:
        """Compare each column's values and missingness."""
        for before in profile.columns:
            yield from self._compare(before, profile.rows, training[before.name])

    def of_scores(self, before: ColumnProfile, n_rows: int, raw: np.ndarray) -> Shift:
        """Compare the champion's scores of the held-out rows with those of its own night."""
        return replace(next(self._compare(before, n_rows, _as_column(raw))), kind="scores")

    def _compare(self, profile: ColumnProfile, n_rows: int, column: Column) -> Iterator[Shift]:
        present = n_rows * (1 - profile.missing)
        before = np.rint([*(np.array(profile.shares) * present), n_rows - present])
        after = profile.histogram(column).astype(np.float64)
        total = 0.0 if column.is_category else float(column.levels @ column.counts()[:-1])
        # Years of old rows would drown a change, so where they all remain they are subtracted.
        added = after - before
        added_only = bool(self.grown and added.min() >= 0 and added.sum() >= MIN_ADDED)
        if added_only:
            after, total = added, total - profile.mean * present

        def shift(kind: Literal["values", "missing"], old: np.ndarray, new: np.ndarray) -> Shift:
            effect, is_clear = effect_size(old, new, self.repeats)
            drifted = is_clear and effect >= self.least
            return Shift(profile.name, kind, round(effect, 4), drifted, added_only)

        values, n_values = shift("values", before[:-1], after[:-1]), after[:-1].sum()
        if n_values >= MIN_ADDED / 2 and profile.bounds:
            values = replace(values, before=profile.mean, after=total / n_values)
        elif n_values >= MIN_ADDED / 2 and profile.levels:
            old, new = np.array(profile.shares), after[:-1] / n_values
            most = np.abs(new - old).argmax()
            level = (*profile.levels, "(rare or new)")[most]
            values = replace(values, before=float(old[most]), after=float(new[most]), level=level)
        yield values
        if before[-1] or after[-1]:
            gaps = shift(
                "missing", np.array([present, before[-1]]), np.array([n_values, after[-1]])
            )
            yield replace(gaps, before=profile.missing, after=after[-1] / after.sum())


def effect_size(before: np.ndarray, after: np.ndarray, repeats: float = 1) -> tuple[float, bool]:
    """Return the effect between two histograms, less what chance gives, and whether it is clear."""
    n, m, freedom = before.sum(), after.sum(), np.count_nonzero(before + after) - 1
    if not (n and m and freedom):
        return 0.0, False
    squared = (2 * np.arccos(min(np.sqrt(before / n * after / m).sum(), 1))) ** 2
    noise = repeats * (1 / n + 1 / m)
    # Wilson and Hilferty's approximation of the chi-squared quantile.
    critical = freedom * (1 - 2 / (9 * freedom) + Z_DRIFT * (2 / (9 * freedom)) ** 0.5) ** 3
    return float(max(squared - freedom * noise, 0) ** 0.5), bool(squared > critical * noise)


def _as_column(raw: np.ndarray) -> Column:
    return Column.from_numbers(SCORES, raw)
