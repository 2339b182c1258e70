"""The enrich stage: give each continuous column its memberships and its log-density."""

from collections.abc import Mapping

import numpy as np

from diabgpu.data.table import Column, Table, look_up
from diabgpu.device import namespace
from diabgpu.numerics.density import Density, fit_density
from diabgpu.numerics.placement import place
from diabgpu.recipe import Enrich
from diabgpu.stages.clean import NumberRule, Rule
from diabgpu.stages.features import Feature


def fit_densities(
    table: Table, rules: Mapping[str, Rule], spec: Enrich, seed: int
) -> dict[str, Density]:
    """Fit every continuous column that `rules` names. No label is seen."""
    densities = {}
    for name, rule in rules.items():
        if isinstance(rule, NumberRule) and rule.is_continuous:
            column = table[name]
            xp = namespace(column.codes)
            values, counts = (place(part, xp) for part in rule.count_table(column))
            fixed = spec.components.get(name)
            sizes = [fixed] if fixed else range(1, spec.max_components + 1)
            rng = np.random.default_rng(seed)
            if len(values) > 1:
                densities[name] = fit_density(
                    values, counts, sizes, spec.starts, spec.bandwidths, rng
                )
    return densities


def enriched(column: Column, rule: NumberRule, density: Density) -> Feature:
    """Return the block that stands for `column`."""
    xp = namespace(column.codes)
    table, rows = density.tabulate(place(rule.values(column.levels), xp))
    codes = look_up(rows.astype(np.min_scalar_type(len(table))), column.codes)
    return Feature(xp.asarray(table), codes, column.name, density.names(column.name))
