"""The resample stage: more rows of the rarer class, made in the clinical columns."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from diabgpu.data.table import Column, Table, look_up
from diabgpu.device import Array, namespace
from diabgpu.numerics.neighbours import nearest_neighbours
from diabgpu.recipe import Resample
from diabgpu.stages.features import Features
from diabgpu.stages.sample import Sample


def resample(
    sample: Sample, clean: Callable[[Table], Features], spec: Resample, seed: int
) -> Sample:
    """Return the rows of `sample`, then the new ones. SMOTE finds neighbours in `clean` rows.

    Random numbers are drawn on the host, so both devices draw the same.
    """
    xp, rng = namespace(sample.labels), np.random.default_rng(seed)
    rare = sample.take(sample.labels == sample.rarer_class)
    n_new = round(spec.ratio * (len(sample) - len(rare))) - len(rare)
    if n_new <= 0:
        return sample
    parents = xp.asarray(rng.integers(len(rare), size=n_new))
    if spec.method == "oversample" or len(rare) == 1:
        new = rare.table.take(parents).columns
    else:
        neighbours = _neighbours(clean(rare.table), spec, rng)
        partners = neighbours[parents, xp.asarray(rng.integers(neighbours.shape[1], size=n_new))]
        gaps = xp.asarray(rng.random(n_new, np.float32))
        new = tuple(
            _between(whole, part.codes[parents], part.codes[partners], gaps)
            for whole, part in zip(sample.table.columns, rare.table.columns, strict=True)
        )
    columns = tuple(map(_joined, sample.table.columns, new))
    return Sample(Table(columns), xp.concatenate([sample.labels, rare.labels[parents]]))


def resampling_note(sample: Sample, spec: Resample) -> str:
    """Say where SMOTE had to depart from its settings, if it had to."""
    n_rare = int((sample.labels == sample.rarer_class).sum())
    if spec.method == "smote" and n_rare <= spec.neighbours:
        return "SMOTE used fewer neighbours than asked for, since the rarer class has too few rows."
    if spec.method == "smote" and n_rare > spec.max_rows:
        return f"SMOTE sought neighbours within random groups of at most {spec.max_rows:,} rows."
    return ""


def _neighbours(rare: Features, spec: Resample, rng: np.random.Generator) -> Array:
    """Search within random groups of bounded size, so that the cost is linear in rows."""
    xp = namespace(rare.blocks[0].codes)
    groups = np.array_split(rng.permutation(len(rare)), math.ceil(len(rare) / spec.max_rows))
    neighbours = xp.empty((len(rare), min(spec.neighbours, len(groups[-1]) - 1)), xp.int64)
    for rows in map(xp.asarray, groups):
        neighbours[rows] = rows[nearest_neighbours(rare.take(rows).dense(), neighbours.shape[1])]
    return neighbours


def _between(column: Column, first: Array, second: Array, gaps: Array) -> Column:
    """Return the cells that lie `gaps` of the way from the codes `first` to the codes `second`.

    A flag, a category, or a number that either parent lacks is the nearer parent's.
    """
    xp = namespace(first)
    nearer = xp.where(gaps < 0.5, first, second)
    if column.is_category or np.count_nonzero(column.counts()[:-1]) <= 2:
        return replace(column, codes=nearer)
    values = np.append(column.levels, np.nan)
    start, end, nearest = (look_up(values, codes) for codes in (first, second, nearer))
    moved = start + gaps * (end - start)
    return Column.from_numbers(column.name, xp.where(xp.isnan(moved), nearest, moved))


def _joined(*parts: Column) -> Column:
    """Put the rows of `parts` end to end."""
    levels = np.unique(np.concatenate([part.levels for part in parts]))
    codes = []
    for part in parts:
        places = np.append(np.searchsorted(levels, part.levels), len(levels))
        codes.append(look_up(places.astype(np.min_scalar_type(len(levels))), part.codes))
    return Column(parts[0].name, levels, namespace(codes[0]).concatenate(codes))
