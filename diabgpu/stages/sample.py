"""Labelled rows, as the stages receive them."""

from collections.abc import Iterator
from types import ModuleType
from typing import Self

import numpy as np

from diabgpu.data.splits import assign_folds
from diabgpu.data.table import Table
from diabgpu.device import Array, namespace, to_host
from diabgpu.records import record


@record
class Sample:
    """A table and its labels, on one device."""

    table: Table
    labels: Array
    units: Array | None = None
    """Rows that share a unit are one patient's, or are equal, and are never split apart."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rarer_class(self) -> int:
        return int(2 * namespace(self.labels).count_nonzero(self.labels) <= len(self))

    def thinned(self, n_rows: int, seed: int, least_share: float) -> Self:
        """Keep at most `n_rows`, stratified, but with `least_share` of the rarer class or all."""
        if len(self) <= n_rows:
            return self
        is_rare, rng = to_host(self.labels) == self.rarer_class, np.random.default_rng(seed)
        rare, common = np.flatnonzero(is_rare), np.flatnonzero(~is_rare)
        n_rare = min(round(n_rows * max(len(rare) / len(self), least_share)), len(rare))
        drawn = rng.choice(rare, n_rare, False), rng.choice(common, n_rows - n_rare, False)
        return self.take(namespace(self.labels).asarray(np.sort(np.concatenate(drawn))))

    def take(self, rows: Array) -> Self:
        """Keep the rows given by indices or by a mask."""
        if rows.dtype == bool:
            rows = namespace(rows).flatnonzero(rows)
        units = None if self.units is None else self.units[rows]
        return type(self)(self.table.take(rows), self.labels[rows], units)

    def to(self, xp: ModuleType) -> Self:
        move = to_host if xp is np else xp.asarray
        units = None if self.units is None else move(self.units)
        return type(self)(self.table.to(xp), move(self.labels), units)

    def assign_folds(self, n_folds: int, seed: int) -> Array:
        """Return each row's fold, on the sample's device."""
        units = None if self.units is None else to_host(self.units)
        folds = assign_folds(to_host(self.labels), units, n_folds, seed)
        return namespace(self.labels).asarray(folds)

    def affordable(self, n_folds: int) -> int:
        """Return `n_folds`, or as many fewer, down to 2, as lets every fold have both classes.

        This is for folds within a fold. The recipe's own are refused if there are too few cases.
        """
        labels = to_host(self.labels)
        units = np.arange(len(self)) if self.units is None else to_host(self.units)
        sizes = (np.count_nonzero(np.bincount(units[labels == label])) for label in (0, 1))
        return max(min(n_folds, *map(int, sizes)), 2)

    def held_out(self, n_folds: int, seed: int) -> Iterator[Array]:
        """Yield the mask of each fold of a stratified CV within the sample."""
        folds = self.assign_folds(n_folds := self.affordable(n_folds), seed)
        return (folds == fold for fold in range(n_folds))


def derive_seed(*path: int) -> int:
    """Return the seed of one step of a run, which depends on nothing but `path`."""
    return int(np.random.SeedSequence([len(path), *path]).generate_state(1)[0] >> 1)
