"""The clean stage: impute, bound and scale numbers, and freeze each category's vocabulary."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from diabgpu.data.profile import common_levels
from diabgpu.data.table import Column, Table, look_up
from diabgpu.device import Array, namespace
from diabgpu.numerics.counts import COMMON_ROWS, moments, quantiles, rounded_bounds
from diabgpu.recipe import Clean
from diabgpu.records import record
from diabgpu.stages.features import Feature

IQR_REACH = 1.5
_ANYTHING = (-np.inf, np.inf)


@record
class NumberRule:
    """How one numeric column is cleaned."""

    fill: float = 0.0
    bounds: tuple[float, float] = (0.0, 0.0)
    centre: float = 0.0
    scale: float = 1.0
    is_continuous: bool = False
    """Whether training saw more than two values."""
    marks_missing: bool = False
    kept: tuple[float, float] = _ANYTHING
    """A value outside this range is replaced by `fill`."""

    def values(self, levels: np.ndarray) -> np.ndarray:
        """Return the clean value of each level, then that of a missing cell."""
        kept = (levels >= self.kept[0]) & (levels <= self.kept[1])
        return np.append(np.where(kept, np.clip(levels, *self.bounds), self.fill), self.fill)

    def count_table(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted distinct clean values of `column` that have rows, and their counts."""
        return _count_table(self.values(column.levels), column.counts())

    def scaled(self, column: Column) -> Feature:
        table = (self.values(column.levels)[:, None] - self.centre) / self.scale
        return _feature(column, table, column.codes, (column.name,))

    def indicator(self, column: Column) -> Feature:
        codes = (column.codes == len(column.levels)).astype(np.uint8)
        return _feature(column, np.array([[0.0], [1.0]]), codes, (f"{column.name}_missing",))


@record
class CategoryRule:
    """The categories that have a column of their own."""

    vocabulary: tuple[str, ...]
    marks_other: bool
    marks_missing: bool

    def one_hot(self, column: Column) -> Feature:
        """A kind of cell that training never saw is 0 in every column."""
        known = {level: index for index, level in enumerate(self.vocabulary)}
        other, missing = len(known), len(known) + 1
        slots = [*(known.get(level, other) for level in column.levels.tolist()), missing]
        marked = [*range(other), *[other] * self.marks_other, *[missing] * self.marks_missing]
        labels = (*self.vocabulary, "(other)", "(missing)")
        names = tuple(f"{column.name}={labels[slot]}" for slot in marked)
        codes = look_up(np.array(slots, np.uint8), column.codes)
        return _feature(column, np.eye(missing + 1)[:, marked], codes, names)


Rule = NumberRule | CategoryRule


def fit_rules(table: Table, spec: Clean) -> dict[str, Rule]:
    """Learn each column's rule from its counts."""
    return {
        column.name: _category_rule(column) if column.is_category else _number_rule(column, spec)
        for column in table.columns
    }


def inliers(table: Table, rules: Mapping[str, Rule]) -> Array:
    """Mark the rows whose continuous values, once imputed, all lie within Tukey's fences."""
    inside = namespace(table.columns[0].codes).ones(len(table), bool)
    for column in table.columns:
        rule = rules[column.name]
        if isinstance(rule, NumberRule) and rule.is_continuous:
            low, high = _fences(*rule.count_table(column))
            values = rule.values(column.levels)
            inside &= look_up((values >= low) & (values <= high), column.codes)
    return inside


def _category_rule(column: Column) -> CategoryRule:
    counts = column.counts()
    vocabulary = common_levels(column.levels, counts[:-1])
    n_known = counts[:-1][np.isin(column.levels, vocabulary)].sum()
    return CategoryRule(vocabulary, bool(counts[:-1].sum() > n_known), bool(counts[-1]))


def _number_rule(column: Column, spec: Clean) -> NumberRule:
    all_counts = column.counts()
    present = np.flatnonzero(all_counts[:-1])
    values, counts = column.levels[present], all_counts[present]
    if counts.sum() < COMMON_ROWS:
        # The median and the mean of so few values would give them away.
        return NumberRule()
    is_continuous = len(values) > 2
    if spec.impute == "median":
        fill = float(quantiles(values, counts, 0.5))
    else:
        fill = moments(values, counts)[0]
    rule = NumberRule(
        fill=fill,
        bounds=rounded_bounds(values, counts),
        is_continuous=is_continuous,
        marks_missing=spec.mark_missing and bool(all_counts[-1]),
        kept=_fences(values, counts) if is_continuous and spec.outliers == "replace" else _ANYTHING,
    )
    centre, scale = moments(rule.values(values), np.append(counts, all_counts[-1]))
    return replace(rule, centre=centre, scale=scale or 1.0)


def _fences(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """A column whose quartiles coincide has no outliers, or every other value would be one."""
    low, high = quantiles(values, counts, [0.25, 0.75]).tolist()
    reach = IQR_REACH * (high - low)
    return (low - reach, high + reach) if reach else _ANYTHING


def _count_table(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The values are nearly in order already, which a stable sort handles in linear time.
    present = np.flatnonzero(counts)
    order = present[np.argsort(values[present], kind="stable")]
    values = values[order]
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    return values[firsts], np.add.reduceat(counts[order], firsts)


def _feature(column: Column, table: np.ndarray, codes: Array, names: tuple[str, ...]) -> Feature:
    return Feature(namespace(codes).asarray(table), codes, column.name, names)
