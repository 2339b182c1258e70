"""A wide matrix that is never built: small tables, and each row's index into them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from types import ModuleType
from typing import Self

import numpy as np

from diabgpu.device import Array, namespace

CPU_BATCH_ROWS = 1 << 16
"""Shorter batches are no faster on one thread, and make several wait for the interpreter lock."""
GPU_BATCH_ROWS = 1 << 23
_MAX_JOINT_LEVELS = 2048
_MAX_CODED_LEVELS = 256
_ATOMIC_CELLS = 1 << 16


@dataclass(frozen=True)
class Block:
    """The matrix `table[codes]`."""

    table: Array
    """float64, (n_levels, n_columns)."""
    codes: Array


@dataclass(frozen=True)
class Design:
    """Blocks side by side, after a column of ones. A product with it is a sum of look-ups.

    Small blocks are joined into one, indexed by their joint code, so that a row needs few
    look-ups. A single column of many values gains nothing from a table and is held in `dense`.
    """

    tables: tuple[Array, ...]
    positions: tuple[Array, ...]
    """For each table, and last for `dense`, where its columns stand in the matrix."""
    codes: Array
    """(n_tables, n_rows)."""
    dense: Array
    """(n_rows, n_dense)."""

    @classmethod
    def of(cls, blocks: Sequence[Block], rows: Array | None = None) -> Self:
        """Lay out the `rows` of `blocks`, all of them by default."""
        xp = namespace(blocks[0].codes)
        n_rows = len(blocks[0].codes if rows is None else rows)
        edges = np.cumsum([1] + [block.table.shape[1] for block in blocks])
        spans = [np.arange(start, stop) for start, stop in pairwise(edges)]
        is_dense = [b.table.shape[1] == 1 and len(b.table) > _MAX_CODED_LEVELS for b in blocks]
        plain = [index for index, flag in enumerate(is_dense) if flag]
        sizes = {index: len(b.table) for index, b in enumerate(blocks) if not is_dense[index]}
        packs = _pack(sizes, min(_MAX_JOINT_LEVELS, n_rows // 16))

        def chosen(values: Array) -> Array:
            return values if rows is None else values[rows]

        tables, positions = [], []
        codes = xp.empty((len(packs), n_rows), np.min_scalar_type(max([2**8, *sizes.values()])))
        for index, pack in enumerate(packs):
            # The first table carries the column of ones.
            table = xp.ones((1, int(index == 0)))
            joint = xp.zeros(len(blocks[0].codes), codes.dtype)
            for block in (blocks[member] for member in pack):
                repeated = xp.repeat(table, len(block.table), axis=0)
                table = xp.hstack([repeated, xp.tile(block.table, (len(table), 1))])
                joint *= len(block.table)
                joint += block.codes.astype(codes.dtype, copy=False)
            tables.append(table)
            codes[index] = chosen(joint)
            positions.append(np.concatenate([np.arange(index == 0), *(spans[m] for m in pack)]))

        dense = xp.empty((n_rows, len(plain)), working_dtype(xp), order="F")
        for index, block in enumerate(blocks[member] for member in plain):
            dense[:, index] = block.table[:, 0].astype(dense.dtype)[chosen(block.codes)]
        positions.append(edges[plain])
        return cls(tuple(tables), tuple(map(xp.asarray, positions)), codes, dense)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def n_columns(self) -> int:
        return sum(map(len, self.positions))

    def take(self, rows: Array | slice) -> Self:
        return replace(self, codes=self.codes[:, rows], dense=self.dense[rows])

    def matrix(self) -> Array:
        """Build the matrix after all, which suits a sample of rows."""
        xp = namespace(self.dense)
        matrix = xp.empty((self.n_columns, len(self)), self.dense.dtype)
        for table, position, codes in zip(self.tables, self.positions, self.codes, strict=False):
            matrix[position] = xp.take(table.T.astype(matrix.dtype), codes, axis=1)
        matrix[self.positions[-1]] = self.dense.T
        return matrix.T

    def lookups(self, coefficients: Array) -> list[Array]:
        """Multiply each table by its `coefficients`, (n_columns, n_models), for `product`."""
        parts = [coefficients[position] for position in self.positions]
        tables = [table @ part for table, part in zip(self.tables, parts, strict=False)]
        return [table.astype(self.dense.dtype) for table in (*tables, parts[-1])]

    def product(self, lookups: Sequence[Array]) -> Array:
        """Return matrix @ coefficients: (n_rows, n_models)."""
        xp = namespace(self.dense)
        total = xp.take(lookups[0], self.codes[0], axis=0)
        for lookup, codes in zip(lookups[1:-1], self.codes[1:], strict=True):
            total += xp.take(lookup, codes, axis=0)
        if self.dense.shape[1]:
            total += self.dense @ lookups[-1]
        return total

    def histograms(self, values: Array, weights: Array) -> list[Array]:
        """Sum weighted `values`, (n_rows, n_models), by code, for `transposed_product`."""
        sum_by_code = _sparse_sums if namespace(values) is np else _atomic_sums
        by_code = sum_by_code(self.codes, [len(table) for table in self.tables], values, weights)
        return [*by_code, (self.dense.T * weights) @ values]

    def transposed_product(self, histograms: Sequence[Array]) -> Array:
        """Return matrix.T @ values: (n_columns, n_models)."""
        result = namespace(self.dense).empty((self.n_columns, histograms[0].shape[1]))
        for table, position, sums in zip(self.tables, self.positions, histograms, strict=False):
            result[position] = table.T @ sums
        result[self.positions[-1]] = histograms[-1]
        return result


def working_dtype(xp: ModuleType) -> type:
    """Per-row values are float32 on a CPU, where that is twice as fast. Sums are float64."""
    return np.float32 if xp is np else np.float64


def batches(start: int, stop: int, xp: ModuleType) -> list[slice]:
    """Cut a range of rows into runs that fit a CPU's cache, or that fill a GPU."""
    size = CPU_BATCH_ROWS if xp is np else GPU_BATCH_ROWS
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def _sparse_sums(
    codes: np.ndarray, sizes: Sequence[int], values: np.ndarray, weights: np.ndarray
) -> Iterator[np.ndarray]:
    """A sparse product is the quickest histogram of several columns that a CPU is offered."""
    from scipy.sparse import csc_matrix

    pointers = np.arange(len(values) + 1, dtype=np.int32)
    for row, size in zip(codes, sizes, strict=True):
        yield csc_matrix((weights, row.astype(np.int32), pointers), (size, len(values))) @ values


def _atomic_sums(
    codes: Array, sizes: Sequence[int], values: Array, weights: Array
) -> Iterator[Array]:
    """On a GPU, building a sparse matrix waits for the device several times, and this never does.

    Additions to one address queue, so neighbouring rows add into different copies of a histogram.
    """
    xp = namespace(values)
    weighted = values * weights[:, None]
    n_copies = max(_ATOMIC_CELLS // max(sizes), 1)
    copies = xp.arange(len(values), dtype=xp.int32) % n_copies
    for row, size in zip(codes, sizes, strict=True):
        sums = xp.zeros((n_copies * size, values.shape[1]))
        xp.add.at(sums, copies * size + row, weighted)
        yield sums.reshape(n_copies, size, -1).sum(axis=0)


def _pack(sizes: dict[int, int], limit: int) -> list[list[int]]:
    """Group blocks, largest first, so that no group has more than `limit` joint levels."""
    packs: list[list[int]] = [[]]
    levels = [1]
    for member in sorted(sizes, key=lambda index: -sizes[index]):
        fits = (i for i, n in enumerate(levels) if n == 1 or n * sizes[member] <= limit)
        if (index := next(fits, len(packs))) == len(packs):
            packs.append([])
            levels.append(1)
        packs[index].append(member)
        levels[index] *= sizes[member]
    return packs
