"""Orders of steps that leak test rows or labels into training. The product offers neither."""

from dataclasses import replace

import numpy as np

from diabgpu.data.cohort import Cohort
from diabgpu.data.splits import HoldOut, hold_out
from diabgpu.data.table import Column, Table
from diabgpu.recipe import Recipe, Resample
from diabgpu.stages.clean import fit_rules, inliers
from diabgpu.stages.prepare import Preparation
from diabgpu.stages.resample import resample
from diabgpu.stages.sample import Sample


def oversampled_before_split(
    cohort: Cohort, recipe: Recipe, seed: int
) -> tuple[Cohort, HoldOut, Recipe]:
    """Drop outliers from the whole table and oversample it, then split its rows at random."""
    rules = fit_rules(cohort.table, next(iter(recipe.candidates.values())).clean)
    sample = Sample(cohort.table, cohort.labels).take(inliers(cohort.table, rules))
    sample = resample(sample, Preparation(rules), Resample(method="oversample"), seed)
    test = sample.assign_folds(10, seed) < round(10 * recipe.validation.test_share)
    split = HoldOut(~test, test, None, "copies of a row may be on both sides")
    return replace(cohort, table=sample.table, labels=sample.labels), split, _as_cleaned(recipe)


def imputed_by_outcome(cohort: Cohort, recipe: Recipe, seed: int) -> tuple[Cohort, HoldOut, Recipe]:
    """Replace missing values and outliers by the median of the row's own outcome, then split."""
    spec = next(iter(recipe.candidates.values())).clean
    overall = fit_rules(cohort.table, spec)
    by_outcome = [fit_rules(cohort.table.take(cohort.labels == label), spec) for label in (0, 1)]
    columns = []
    for column in cohort.table.columns:
        rule = overall[column.name]
        fills = [rules[column.name].fill for rules in by_outcome]
        values = np.stack([replace(rule, fill=fill).values(column.levels) for fill in fills])
        columns.append(Column.from_numbers(column.name, values[cohort.labels, column.codes]))
    cohort = replace(cohort, table=Table(tuple(columns)))
    return cohort, hold_out(cohort, recipe.validation.test_share, seed), _as_cleaned(recipe)


def _as_cleaned(recipe: Recipe) -> Recipe:
    """Leave out the steps that have been done already."""
    candidates = {
        name: replace(candidate, clean=replace(candidate.clean, outliers="keep"), resample=None)
        for name, candidate in recipe.candidates.items()
    }
    return replace(recipe, candidates=candidates)
