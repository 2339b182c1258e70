"""The coded table: each column is its distinct values and one small integer for each row."""

from collections.abc import Iterable
from dataclasses import replace
from types import ModuleType
from typing import Self

import numpy as np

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
        levels, codes = xp.unique(xp.where(xp.isnan(values), xp.inf, values), return_inverse=True)
        levels = to_host(levels).astype(np.float64)
        levels = levels[levels < np.inf]
        return cls(name, levels, codes.astype(np.min_scalar_type(len(levels))))

    @property
    def is_category(self) -> bool:
        return self.levels.dtype.kind == "U"

    def counts(self) -> np.ndarray:
        """Return the rows at each level, then the rows that are missing."""
        xp = namespace(self.codes)
        counts = np.zeros(len(self.levels) + 1, np.int64)
        # NumPy widens the codes to int64 first, so long columns are counted in slices.
        step = max(1 << 22, len(counts))
        for start in range(0, len(self.codes), step):
            counts += to_host(xp.bincount(self.codes[start : start + step], minlength=len(counts)))
        return counts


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
        return type(self)(tuple(replace(c, codes=c.codes[rows]) for c in self.columns))

    def to(self, xp: ModuleType) -> Self:
        """Move the codes to the namespace `xp`. Levels stay on the host."""
        move = to_host if xp is np else xp.asarray
        return type(self)(tuple(replace(c, codes=move(c.codes)) for c in self.columns))
