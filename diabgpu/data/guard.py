"""Judge values against the training rows: which to note, which not to score, when to refuse all."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from diabgpu.data.clinical import measurement
from diabgpu.data.names import PLACE, says
from diabgpu.data.profile import ColumnProfile, Profile
from diabgpu.data.schema import Field, Schema
from diabgpu.data.table import Column, Table
from diabgpu.errors import InputError
from diabgpu.numerics.counts import BOUND_STEP

MIN_BATCH = 5
"""Fewer odd rows than this are odd patients, not a changed column."""
REACH = 10
"""Where a column has no known limits, a value this many training ranges away is impossible."""
MIX_UP_ROWS = 20


class Finding(IntEnum):
    """What is wrong with one value. From `UNREADABLE` on, its row is not scored."""

    NONE = 0
    CENSORED = 1
    MISSING = 2
    NEW = 3
    CLIPPED = 4
    UNREADABLE = 5
    IMPOSSIBLE = 6


WORDING = {
    Finding.CENSORED: "given as a limit",
    Finding.MISSING: "missing",
    Finding.NEW: "is a new or rare category",
    Finding.CLIPPED: "beyond the training range, clipped",
    Finding.UNREADABLE: "unreadable",
    Finding.IMPOSSIBLE: "impossible or in another unit",
}


def judge(column: Column, field: Field | None, trained: ColumnProfile) -> np.ndarray:
    """Return the `Finding` for each level of `column`, then for a missing cell."""
    levels, findings = column.levels, np.zeros(len(column.levels) + 1, np.uint8)
    # Where a category was often missing, the model has learned what that means.
    if not (column.is_category and trained.missing > 0.05):
        findings[-1] = Finding.MISSING
    if column.is_category:
        findings[:-1][~np.isin(levels, trained.known)] = Finding.NEW
    elif trained.bounds is not None:
        low, high = trained.bounds
        findings[:-1][(levels < low) | (levels > high)] = Finding.CLIPPED
        if (field is None or (field.valid is None and field.kind == "number")) and low < high:
            far = (levels > high + REACH * (high - low)) | (levels < low - REACH * (high - low))
            negative = (levels < 0) & (low >= -1.01 * BOUND_STEP * trained.spread)
            # A lab that spans a wide ratio in training can fall further still.
            tiny = (levels > 0) & (levels < (low / max(REACH, 2 * high / low) if low > 0 else 0))
            findings[:-1][far | (negative & (levels < low)) | tiny] = Finding.IMPOSSIBLE
    return findings


def is_too_empty(columns: Sequence[Column], profile: Profile) -> np.ndarray:
    """Mark the rows that lack most of the features that training rows usually had."""
    usual = [column for column in columns if profile[column.name].missing < 0.5] or columns
    n_missing = np.zeros(len(columns[0].codes), np.uint16)
    for column in usual:
        n_missing += column.codes == len(column.levels)
    had = sum(1 - profile[column.name].missing for column in usual)
    return len(usual) - n_missing < had / 2


def scorable(table: Table, schema: Schema, profile: Profile) -> np.ndarray:
    """Mark the rows of `table` that may be given a risk."""
    rows = ~is_too_empty(table.columns, profile)
    for column in table.columns:
        refused = judge(column, schema[column.name], profile[column.name]) >= Finding.UNREADABLE
        if refused.any():
            rows &= ~refused[column.codes]
    return rows


@dataclass
class UnitCheck:
    """Evidence, gathered batch by batch, that a column no longer means what it did in training."""

    trained: ColumnProfile
    n_values: int = 0
    n_refused: int = 0
    n_outside: int = 0
    total: float = 0.0
    total_square: float = 0.0
    new_levels: frozenset[str] = frozenset()

    def add(
        self, column: Column, counts: np.ndarray, findings: np.ndarray, n_lost: int = 0
    ) -> None:
        """Count a batch. `n_lost` values were unreadable or impossible, and are missing in it."""
        counts, findings = counts[:-1], findings[:-1]
        sound = findings < Finding.UNREADABLE
        self.n_values += int(counts.sum()) + n_lost
        self.n_refused += int(counts[~sound].sum()) + n_lost
        self.n_outside += int(counts[sound & (findings != Finding.NONE)].sum())
        if column.is_category:
            self.new_levels |= set(column.levels[(findings == Finding.NEW) & (counts > 0)][:2])
        else:
            self.total += float(counts[sound] @ column.levels[sound])
            self.total_square += float(counts[sound] @ column.levels[sound] ** 2)

    def enforce(self) -> None:
        """Raise if most of the column has changed. A sicker or older batch is no such change."""
        trained, most = self.trained, max(MIN_BATCH, self.n_values // 2 + 1)
        of_all = f"of its {self.n_values:,} values"
        if self.n_refused >= most:
            raise unit_error(
                trained.name, f"{self.n_refused:,} {of_all} are unreadable or impossible"
            )
        if trained.levels is not None:
            # A new year is one new category, and new clinics are expected; a new coding is neither.
            was_settled = trained.shares[-1] < 0.05 and not says(trained.name, PLACE)
            is_recoded = was_settled and len(self.new_levels) > 1
            if is_recoded and self.n_outside >= max(MIX_UP_ROWS, 0.9 * self.n_values):
                raise unit_error(trained.name, f"{self.n_outside:,} {of_all} are new categories")
            return
        n_sound = self.n_values - self.n_refused
        if n_sound < MIN_BATCH or not trained.mean or not trained.spread:
            return
        mean = self.total / n_sound
        if self._is_other_unit(mean, n_sound, most):
            raise unit_error(
                trained.name, f"its mean is {mean:.3g}, and was {trained.mean:.3g} in training"
            )

    def _is_other_unit(self, mean: float, n_sound: int, most: int) -> bool:
        before, known = self.trained.mean, measurement(self.trained.name)
        ratio = max(abs(mean / before), abs(before / mean)) if mean else np.inf
        if known and known.mix_up:
            return n_sound >= MIX_UP_ROWS and ratio > 0.85 * known.mix_up
        if known and (unit := known.unit_of(before)):
            return not unit.valid[0] <= mean <= unit.valid[1]
        # A unit scales the spread with the mean. A count of days, say, only moves on.
        spread = max(self.total_square / n_sound - mean**2, 0) ** 0.5 / self.trained.spread
        is_scaled = spread > ratio**0.25 if abs(mean) > abs(before) else spread < ratio**-0.25
        return ratio > 2 and is_scaled and self.n_outside + self.n_refused >= most


def check_units(table: Table, profile: Profile) -> None:
    """Raise if a column of `table` is, as a whole, in another unit or coding than in training."""
    for column in table.columns:
        check = UnitCheck(profile[column.name])
        check.add(column, column.counts(), judge(column, None, check.trained))
        check.enforce()


def unit_error(name: str, evidence: str) -> InputError:
    return InputError(
        f"'{name}' seems to be in another unit or coding than in training: {evidence}. Nothing was "
        "scored. Convert the column, or train a model on data like these."
    )
