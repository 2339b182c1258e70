"""Tables that describe the cohort. One counting pass over each column serves all but one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from diabgpu.analysis.disclosure import MIN_COUNT, blur, is_small, safe_cuts
from diabgpu.analysis.grids import value_grid
from diabgpu.analysis.groups import MISSING, Counted
from diabgpu.data.cohort import Account
from diabgpu.data.schema import Schema
from diabgpu.data.table import Table
from diabgpu.numerics.counts import moments
from diabgpu.numerics.density import Density
from diabgpu.stages.clean import NumberRule, Rule

Row = dict[str, Any]
OUTCOMES = ("non_cases", "cases")
MAX_CORRELATED = 14


def row_flow(account: Account, n_train: int, n_test: int) -> Iterator[Row]:
    """Follow the rows from the file to the two sides of the split."""
    lost = {f"Set aside: {part.cause}": part.rows for part in account.set_aside}
    cause = "the patient is also in the test set" if n_train else "could not be scored"
    lost[f"Left out: {cause}"] = account.rows_used - n_train - n_test
    exact = not is_small(np.array(list(lost.values()))).any()
    for step, rows in {"Read": account.rows_read, **lost}.items():
        if rows:
            yield {"step": step, "rows": rows if exact else blur(rows)}
    for step, rows in (("Training", n_train), ("Test", n_test)):
        if rows:
            yield {"step": step, "rows": rows}


def reading(schema: Schema) -> Iterator[Row]:
    """Say which columns are not inputs, and which values of the inputs were read as missing.

    The reader's own remarks are not used, since they give small counts and line numbers.
    """
    for field in schema.fields:
        if field.role not in ("feature", "target"):
            yield {"column": field.name, "note": f"not an input: {field.reason or field.role}"}
        elif field.role == "feature" and (field.missing or field.valid):
            outside = ["anything outside {:g} to {:g}".format(*field.valid)] if field.valid else []
            markers = ", ".join([*field.missing, *outside])
            yield {"column": field.name, "note": f"read as missing: {markers}"}


def means(columns: Sequence[Counted]) -> Iterator[Row]:
    """Give each continuous column's mean and SD by outcome. A median would be a patient's value."""
    for column in columns:
        if column.is_continuous:
            row: Row = {"column": column.name}
            for outcome, counts in zip(OUTCOMES, column.counts[:, :-1], strict=True):
                mean = spread = None
                if _varies(counts):
                    mean, spread = moments(column.levels, counts)
                    spread *= (counts.sum() / (counts.sum() - 1)) ** 0.5
                    # More digits would give away the number of values, and so of missing ones.
                    digits = 2 - math.floor(math.log10(spread))
                    mean, spread = round(mean, digits), round(spread, digits)
                row[f"{outcome}_mean"], row[f"{outcome}_sd"] = mean, spread
            yield row


def characteristics(columns: Sequence[Counted]) -> Iterator[Row]:
    """Count each column's groups by outcome."""
    for column in columns:
        groups = column.groups()
        totals = groups.total(column.counts).T.tolist()
        kind = "category"
        if column.is_continuous:
            kind = "clinical" if column.bands() else "quartile"
        shown = [(name, row) for name, row in zip(groups.names, totals, strict=True) if any(row)]
        for name, (non_cases, cases) in shown if len(shown) > 1 else ():
            yield {
                "column": column.name,
                "kind": kind,
                "group": name,
                "non_cases": non_cases,
                "cases": cases,
                "case_share": cases / (non_cases + cases),
            }


def missingness(columns: Sequence[Counted]) -> Iterator[Row]:
    """Count the rows with no value, loosely where `characteristics` has to pool them."""
    for column in sorted(columns, key=lambda column: -column.counts[:, -1].sum()):
        if rows := int(column.counts[:, -1].sum()):
            groups = column.groups()
            alone = np.count_nonzero(column.present[groups.of_level[:-1] == groups.of_level[-1]])
            exact = not alone and groups.names[groups.of_level[-1]] == MISSING
            share = min(1.0, (rows if exact else round(rows, -1)) / int(column.counts.sum()))
            yield {
                "column": column.name,
                "rows": rows if exact else blur(rows),
                "share": share if rows >= MIN_COUNT else None,
            }


def histograms(columns: Sequence[Counted]) -> Iterator[Row]:
    """Bin each continuous column by outcome, so as to reveal nothing beside `characteristics`."""
    for column in columns:
        if column.is_continuous and not is_small((filled := column.filled()).sum(axis=1)).any():
            grid, bands = _grid(column.levels, column.present), column.cuts()
            for outcome, counts in zip(OUTCOMES, filled, strict=True):
                for row in _bins(column.levels, counts, grid, bands):
                    yield {"column": column.name, "outcome": outcome, **row}


def transformed_histograms(
    training: Table, rules: Mapping[str, Rule], densities: Mapping[str, Density]
) -> Iterator[Row]:
    """Bin each enriched column as it was fitted, imputed, and give the edges after Box-Cox too."""
    for column in training.columns:
        if isinstance(rule := rules[column.name], NumberRule):
            values, counts = rule.count_table(column)
            for row in _bins(values, counts, _grid(values, counts), []):
                low, high = densities[column.name].boxcox(np.array([row["low"], row["high"]]))
                yield {"column": column.name, **row, "low_after": low, "high_after": high}


def density_curves(densities: Mapping[str, Density]) -> Iterator[Row]:
    """Evaluate each fitted mixture and KDE on a regular grid of the transformed column."""
    for name, density in densities.items():
        points = np.linspace(max(density.boxcox.low, -4), min(density.boxcox.high, 4), 241)
        mixture = density.mixture.component_densities(points).sum(axis=1)
        for point, mixed, smooth in zip(points, mixture, np.exp(density.kde(points)), strict=True):
            yield {"column": name, "point": point, "mixture": mixed, "kde": smooth}


def density_settings(densities: Mapping[str, Density]) -> Iterator[Row]:
    """Give what was chosen for each enriched column."""
    for name, density in densities.items():
        yield {
            "column": name,
            "power": density.boxcox.power,
            "components": len(density.mixture.means),
            "bandwidth": density.kde.bandwidth,
        }


def correlations(
    columns: Sequence[Counted], sample: Table, labels: np.ndarray, target: str
) -> Iterator[Row]:
    """Give Pearson's r, over the sampled rows that have both values, for the leading numbers."""
    numbers = [c for c in columns if c.levels.dtype.kind != "U" and _varies(c.present)]
    leading = {c.name for c in sorted(numbers, key=_separation)[-MAX_CORRELATED:]}
    names = [c.name for c in numbers if c.name in leading]
    values = [np.append(sample[name].levels, np.nan)[sample[name].codes] for name in names]
    matrix = np.array([*values, labels], float)
    known = 1.0 * ~np.isnan(matrix)
    matrix = np.nan_to_num(matrix)
    matrix = (matrix - matrix.sum(1, keepdims=True) / known.sum(1, keepdims=True).clip(1)) * known
    n_pairs, sums = known @ known.T, matrix @ known.T
    scatter = n_pairs * (matrix**2 @ known.T) - sums**2
    scale = np.sqrt((scatter * scatter.T).clip(0))
    products = n_pairs * (matrix @ matrix.T) - sums * sums.T
    names.append(target)
    for i, j in zip(*np.tril_indices(len(names), -1), strict=True):
        defined = n_pairs[i, j] >= MIN_COUNT and scale[i, j] > 0
        r = round(products[i, j] / scale[i, j], 2) + 0.0 if defined else None
        yield {"first": names[i], "second": names[j], "r": r}


def _varies(counts: np.ndarray) -> bool:
    """Say whether enough rows differ from the commonest value for a mean to hide them."""
    return counts.sum() - counts.max(initial=0) >= MIN_COUNT


def _separation(column: Counted) -> float:
    """Return the gap between the two outcomes' means, in standard deviations."""
    counts = column.counts[:, :-1]
    mean, spread = moments(column.levels, column.present)
    others, cases = counts @ (column.levels - mean) / counts.sum(axis=1).clip(1)
    return abs(cases - others) / spread


def _grid(values: np.ndarray, counts: np.ndarray) -> list[float]:
    return value_grid(values, counts, int(np.clip(counts.sum() ** 0.5, 10, 50)))


def _bins(
    values: np.ndarray, counts: np.ndarray, grid: list[float], kept: list[float]
) -> Iterator[Row]:
    """Yield bins on `grid` that are safe beside the cuts `kept`. The end bins hold all beyond."""
    cuts = [cut for cut in safe_cuts(values, counts[None], grid[1:-1], kept) if cut in grid[1:-1]]
    totals = np.bincount(np.searchsorted(cuts, values, "right"), counts, len(cuts) + 1)
    for (low, high), rows in zip(pairwise([grid[0], *cuts, grid[-1]]), totals, strict=True):
        yield {"low": low, "high": high, "rows": int(rows)}
