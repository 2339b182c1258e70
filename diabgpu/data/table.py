"""The coded table: each column is its distinct values and one small integer for each row."""

from collections.abc import Iterable
from dataclasses import replace
from types import ModuleType
from typing import Self

import numpy as np

from diabgpu.data.distinct import on_grid, rank
from diabgpu.device import Array, namespace, to_host
from diabgpu.records import record


@record
class Column:
    """One column, coded without loss."""

    name: str
    levels: np.ndarray
    """Sorted distinct values: finite float64 for a number, NumPy `str_` for a category."""
    codes: Array
    """Each row's index into `levels`, or `len(levels)` where missing; uint8, uint16 or uint32."""

    @classmethod
    def from_numbers(cls, name: str, values: Array) -> Self:
        """Code an array of numbers, in which NaN is missing."""
        xp = namespace(values)
        if xp is np:
            levels, codes = _code_on_host(values)
        else:
            levels, codes = xp.unique(
                xp.where(xp.isnan(values), xp.inf, values), return_inverse=True
            )
        levels = to_host(levels).astype(np.float64)
        levels = levels[levels < np.inf]
        return cls(name, levels, codes.astype(np.min_scalar_type(len(levels))))

    @property
    def is_category(self) -> bool:
        return self.levels.dtype.kind == "U"

    def counts(self) -> np.ndarray:
        """Return the rows at each level, then the rows that are missing."""
        # Before Python 3.12, `cached_property` would let only one thread count at a time.
        if (counts := vars(self).get("_counts")) is None:
            counts = vars(self)["_counts"] = to_host(count_codes(self.codes, len(self.levels) + 1))
            counts.flags.writeable = False
        return counts

    def take(self, rows: Array | slice) -> Self:
        return replace(self, codes=self.codes[rows])

    def compact(self) -> Self:
        """Drop the levels that have no rows."""
        used = self.counts() > 0
        used[-1] = True
        renumbered = (np.cumsum(used) - 1).astype(np.min_scalar_type(used.sum() - 1))
        return type(self)(self.name, self.levels[used[:-1]], look_up(renumbered, self.codes))


@record
class Table:
    """Columns of equal length. After `take`, a level may have no rows."""

    columns: tuple[Column, ...]

    def __len__(self) -> int:
        return len(self.columns[0].codes) if self.columns else 0

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def select(self, names: Iterable[str]) -> Self:
        """Keep the named columns, in the order given."""
        by_name = dict(zip(self.names, self.columns, strict=True))
        return type(self)(tuple(by_name[name] for name in names))

    def take(self, rows: Array | slice) -> Self:
        """Keep the rows given by indices, a mask or a slice."""
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = namespace(rows).flatnonzero(rows)
        return type(self)(tuple(column.take(rows) for column in self.columns))

    def compact(self) -> Self:
        """Drop the levels that have no rows, so that no trace is left of rows not taken."""
        return type(self)(tuple(column.compact() for column in self.columns))

    def to(self, xp: ModuleType) -> Self:
        """Move the codes to the namespace `xp`. Levels stay on the host."""
        move = to_host if xp is np else xp.asarray
        return type(self)(tuple(replace(c, codes=move(c.codes)) for c in self.columns))


def _code_on_host(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values and each row's index into them. NaN's is one past the end."""
    values = np.asarray(values, np.float64)
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if coded := on_grid(values, float(low), float(high)):
        grid, codes = coded
        used = count_codes(codes, len(grid)) > 0
        return grid[used], look_up((np.cumsum(used) - 1).astype(codes.dtype), codes)
    present = values < np.inf
    levels, ranks = rank(values[present])
    codes = np.full(len(values), len(levels), np.uint32)
    codes[present] = ranks
    return levels, codes


def look_up(values: Array, codes: Array) -> Array:
    """Return `values[codes]` on the device of `codes`."""
    xp = namespace(codes)
    return xp.take(xp.asarray(values), codes, axis=0)


def count_codes(codes: Array, n_codes: int) -> Array:
    """Return how many rows have each code."""
    xp = namespace(codes)
    if xp is np and codes.dtype == np.uint8 and n_codes <= 256 and len(codes) > 512 * n_codes:
        # Two rows at a time, as one code of 16 bits.
        even = len(codes) // 2 * 2
        both = np.ascontiguousarray(codes[:even]).view(np.uint16)
        pairs = count_codes(both, 256 * n_codes).reshape(n_codes, 256)[:, :n_codes]
        return pairs.sum(axis=0) + pairs.sum(axis=1) + np.bincount(codes[even:], minlength=n_codes)
    counts = xp.zeros(n_codes, xp.int64)
    # NumPy widens the codes to int64 first, so long columns are counted in slices.
    step = max(1 << (16 if xp is np else 26), 4 * n_codes)
    for start in range(0, len(codes), step):
        counts += xp.bincount(codes[start : start + step], minlength=n_codes)
    return counts
