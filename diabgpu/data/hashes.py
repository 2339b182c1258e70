"""Tell patients apart: by their ids within one table, and by a hash from one extract to the next.

The hashes depend on values alone, so they outlast row order, file format and library versions.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from diabgpu.data.cells import Cells
from diabgpu.data.parse import UNKNOWNS
from diabgpu.data.table import Table
from diabgpu.data.units import first_equal, join_units, mix

SLICE = 1 << 16
_NO_ID = np.uint64(0)


def hash_rows(table: Table) -> np.ndarray:
    """Return a uint64 hash of each row's values, whatever the order of the columns."""
    hashes = np.zeros(len(table), np.uint64)
    for column in table.columns:
        if column.is_category:
            levels = _hash_text(pl.Series(column.levels, dtype=pl.String))
        else:
            levels = mix(column.levels.view(np.uint64) + np.uint64(1))
        salt = _hash_text(pl.Series([column.name]))
        hashes += mix(np.append(levels, _NO_ID) + salt)[column.codes]
    return mix(hashes)


def hash_patients(ids: Cells | None, table: Table) -> np.ndarray:
    """Return a hash of each row's id or, where it has none, of its features."""
    if ids is None:
        return hash_rows(table)
    hashes = ids.spread(_hash_ids(ids.spellings, lasting=True))
    if (nameless := hashes == _NO_ID).any():
        hashes[nameless] = hash_rows(table.take(nameless))
    return hashes


def find_groups(ids: Cells) -> np.ndarray | None:
    """Return the first row with each row's id, or None if no id repeats. Blank ids differ."""
    hashes = ids.spread(_hash_ids(ids.spellings, lasting=False))
    nameless = np.flatnonzero(hashes == _NO_ID)
    hashes[nameless] = mix(nameless.astype(np.uint64))
    return first_equal(hashes)


def join_groups(groupings: Sequence[np.ndarray]) -> np.ndarray | None:
    """Return the groups that keep together whatever any of `groupings` does."""
    return reduce(join_units, groupings) if groupings else None


def _hash_ids(spellings: pl.Series, lasting: bool) -> np.ndarray:
    """Hash ids so that `00123`, `123` and `123.0` agree, as they would after a spreadsheet."""
    if spellings.dtype.is_integer() and not lasting:
        return (spellings.hash() * spellings.is_not_null()).to_numpy()
    text = pl.first().cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
    key = pl.first().str.strip_suffix(".0").str.strip_chars_start("0")
    # Polars hashes ten times faster, but differently from one release to the next.
    ids = (
        spellings.to_frame()
        .lazy()
        .select(text)
        .select(
            key=key if lasting else key.hash(), blank=pl.first().is_in([*UNKNOWNS, "none", "."])
        )
        .collect(engine="streaming")
    )
    hashes = _hash_text(ids["key"]) if lasting else ids["key"].to_numpy()
    return np.where(ids["blank"].to_numpy(), _NO_ID, hashes)


def _hash_text(text: pl.Series) -> np.ndarray:
    """Sum a scrambled (position, byte) pair for each byte of each string."""
    hashes = np.empty(len(text), np.uint64)
    for start in range(0, len(text), SLICE):
        part = text.slice(start, SLICE) + "$"
        lengths = part.str.len_bytes().to_numpy().astype(np.int64)
        content = np.frombuffer(part.str.join("").item().encode(), np.uint8)
        firsts = np.cumsum(lengths) - lengths
        positions = np.arange(len(content)) - np.repeat(firsts, lengths)
        pairs = (positions << 8 | content).view(np.uint64)
        hashes[start : start + SLICE] = np.add.reduceat(mix(pairs), firsts)
    return mix(hashes)
