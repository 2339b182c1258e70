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
        new = [column.codes[parents] for column in rare.table.columns]
    else:
        neighbours = _neighbours(clean(rare.table), spec, rng)
        partners = neighbours[parents, xp.asarray(rng.integers(neighbours.shape[1], size=n_new))]
        gaps = xp.asarray(rng.random(n_new, np.float32))
        new = [
            _between(whole, part.codes[parents], part.codes[partners], gaps)
            for whole, part in zip(sample.table.columns, rare.table.columns, strict=True)
        ]
    columns = tuple(
        replace(column, codes=xp.concatenate([column.codes, codes]))
        for column, codes in zip(sample.table.columns, new, strict=True)
    )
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


def _between(column: Column, first: Array, second: Array, gaps: Array) -> Array:
    """Return codes that lie `gaps` of the way from `first` to `second`.

    A number is rounded to the nearest value that a training row has, so flags stay flags, counts
    stay whole, and a tree cannot tell new rows by their decimals. A category, or a number that
    either parent lacks, is the nearer parent's.
    """
    xp, missing = namespace(first), len(column.levels)
    nearer = xp.where(gaps < 0.5, first, second)
    present = np.flatnonzero(column.counts()[:-1]).astype(first.dtype)
    if column.is_category or len(present) <= 2:
        return nearer
    values, recorded = np.append(column.levels, 0.0), column.levels[present]
    start = look_up(values, first)
    point = start + gaps * (look_up(values, second) - start)
    rounded = look_up(present, xp.searchsorted(xp.asarray(recorded[1:] + recorded[:-1]) / 2, point))
    return xp.where((first == missing) | (second == missing), nearer, rounded)
