"""A raw column as its distinct spellings and a code for each row.

Clinical columns repeat, so parsing, missing-value markers and checks all work on the spellings, and
reach the rows through one look-up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from diabgpu.data.distinct import CHUNK, on_grid
from diabgpu.data.table import count_codes
from diabgpu.device import to_host

PROBE_ROWS = 1 << 14


@dataclass(frozen=True)
class Cells:
    """Row `i` holds `spellings[codes[i]]`.

    Spellings are text, numbers or dates, as the source gave them. One may be null or have no rows.
    Where a column hardly repeats, finding the repeats costs more than it saves, so they are kept.
    """

    spellings: pl.Series
    codes: np.ndarray

    @classmethod
    def of(cls, series: pl.Series) -> Self:
        """Code a Polars column."""
        series = _plain(series)
        if series.dtype.is_numeric() and (coded := _on_grid(series)):
            return cls(*coded)
        if len(series) > PROBE_ROWS and _hardly_repeats(series):
            return cls(series, np.arange(len(series), dtype=np.uint32))
        if series.dtype == pl.String:
            categories = pl.Categories.random()
            coded_text = series.cast(pl.Categorical(categories))
            return cls._with_null(categories.to_series(), coded_text.to_physical())
        return cls._distinct(series)

    @classmethod
    def of_factorized(cls, series: Any) -> Self:
        """Code a pandas or cuDF column where it lies; only codes and spellings reach the host."""
        codes, values = series.factorize()
        if hasattr(values, "to_arrow"):
            spellings = pl.Series(values.to_arrow())
        elif isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufmM":
            spellings = pl.Series(values.to_numpy())
        else:
            spellings = pl.Series([str(value) for value in values], dtype=pl.String)
        codes = narrow(codes % (len(spellings) + 1), len(spellings))
        return cls(_and_null(_plain(spellings)), to_host(codes))

    @classmethod
    def concat(cls, parts: Sequence["Cells"]) -> "Cells":
        """Join the batches of a column. Where their types differ, all are read as text."""
        if len(parts) == 1:
            return parts[0]
        spellings = [part.spellings for part in parts]
        if len({series.dtype for series in spellings}) > 1:
            spellings = [series.cast(pl.String) for series in spellings]
        joined, n_rows = pl.concat(spellings), sum(map(len, parts))
        merged = Cells(joined, np.arange(len(joined), dtype=np.uint32))
        if len(joined) <= n_rows // 2:
            merged = cls._distinct(joined)
        codes = np.empty(n_rows, np.min_scalar_type(len(merged.spellings)))
        row = first = 0
        for part in parts:
            table = merged.codes[first : first + len(part.spellings)]
            codes[row : row + len(part)] = part.spread(table)
            row, first = row + len(part), first + len(part.spellings)
        return cls(merged.spellings, codes)

    @classmethod
    def _distinct(cls, series: pl.Series) -> Self:
        spellings = series.unique()
        positions = pl.Series(np.arange(len(spellings), dtype=np.uint32))
        codes = series.to_physical().replace_strict(spellings.to_physical(), positions)
        return cls._with_null(spellings, codes)

    @classmethod
    def _with_null(cls, spellings: pl.Series, codes: pl.Series) -> Self:
        filled = codes.fill_null(len(spellings)) if codes.has_nulls() else codes
        return cls(_and_null(spellings), narrow(filled.to_numpy(), len(spellings)))

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows with each spelling."""
        return count_codes(self.codes, len(self.spellings))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Give each row the entry of `values` for its spelling."""
        rows = np.empty(len(self), values.dtype)
        # NumPy widens indices to int64, which stays in the cache only a slice at a time.
        for start in range(0, len(rows), CHUNK):
            part = slice(start, start + CHUNK)
            values.take(self.codes[part], out=rows[part], mode="clip")
        return rows

    def take(self, rows: np.ndarray | None) -> Self:
        """Keep the rows given by indices or a mask; None keeps them all."""
        return self if rows is None else type(self)(self.spellings, self.codes[rows])

    def typed(self) -> pl.Series:
        """Return the column as the source gave it."""
        return self.spellings.gather(self.codes)


def narrow(codes: np.ndarray, largest: int) -> np.ndarray:
    """Return `codes` in the smallest unsigned type that holds `largest`."""
    return codes.astype(np.min_scalar_type(largest), copy=False)


def _and_null(spellings: pl.Series) -> pl.Series:
    return spellings.clone().append(spellings.clear(1))


def _plain(series: pl.Series) -> pl.Series:
    """Return numbers, dates and text as they are, and any other type as text."""
    # Polars would take a name such as `*` for a pattern.
    series = series.alias("cells")
    if isinstance(series.dtype, pl.BaseExtension):  # pandas saves periods and intervals so.
        series = series.ext.storage()
    dtype = series.dtype
    if dtype in (pl.Int128, pl.UInt128):
        return series.cast(pl.String)
    if dtype == pl.String or dtype.is_integer() or dtype.is_float() or is_date(dtype):
        return series
    if dtype == pl.Boolean:
        return series.cast(pl.UInt8)
    if isinstance(dtype, pl.Duration):
        return series.dt.total_days(fractional=True)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return pl.Series([None if v is None else str(v) for v in series.to_list()], dtype=pl.String)
    return series.cast(pl.String)


def is_date(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Date | pl.Datetime)


def _hardly_repeats(series: pl.Series) -> bool:
    probe = series.gather_every(len(series) // PROBE_ROWS).drop_nulls()
    return probe.n_unique() > max(0.8 * len(probe), PROBE_ROWS // 8)


def _on_grid(series: pl.Series) -> tuple[pl.Series, np.ndarray] | None:
    low, high = series.min(), series.max()
    if not isinstance(low, int | float) or not isinstance(high, int | float):
        return None
    if coded := on_grid(series.to_numpy(), low, high):
        return pl.Series(coded[0], nan_to_null=True).cast(series.dtype), coded[1]
    return None
