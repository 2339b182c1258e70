"""Find the rows that must stay on one side of every split: a patient's, and equal rows."""

from collections.abc import Iterable

import numpy as np

from diabgpu.data.table import Table

CHUNK = 1 << 16
"""Rows mixed at a time, so that the intermediate arrays stay in the cache."""
SHUFFLED_ROWS = 1 << 21


def find_units(table: Table, groups: np.ndarray | None) -> np.ndarray | None:
    """Return for each row the index of the first row of its unit, or None if all rows are alone.

    A unit joins the rows of one group and rows with equal features. Equal rows are not joined
    where they are coincidence. The result depends on which values are equal, never on their codes.
    """
    units = first_equal(row_keys([column.codes for column in table.columns]))
    if units is not None and is_coincidence(table, units):
        units = None
    patients = None if groups is None else first_equal(row_keys([groups]))
    if units is None or patients is None:
        return patients if units is None else units
    joined = join_units(patients, units)
    # A few chance twins can chain whole clinics into one unit, which no split could divide.
    limit = max(2 * _largest(patients), len(joined) // 10)
    return joined if _largest(joined) <= limit else patients


def mix(keys: np.ndarray) -> np.ndarray:
    """Scramble uint64 `keys` in place, one to one (the finaliser of SplitMix64)."""
    keys ^= keys >> np.uint64(30)
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    keys ^= keys >> np.uint64(27)
    keys *= np.uint64(0x94D049BB133111EB)
    keys ^= keys >> np.uint64(31)
    return keys


def row_keys(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Return a 64-bit hash of each row of non-negative integer `columns`."""
    widths = [(codes, int(codes.max(initial=0)).bit_length()) for codes in columns]
    keys = np.zeros(len(widths[0][0]), np.uint64)
    for start in range(0, len(keys), CHUNK):
        part, shift = keys[start : start + CHUNK], 0
        for codes, width in widths:
            if shift + width > 64:
                part, shift = mix(part), 0
            part ^= codes[start : start + CHUNK].astype(np.uint64) << np.uint64(shift)
            shift += width
        mix(part)
    return keys


def first_equal(keys: np.ndarray) -> np.ndarray | None:
    """Return the index of the first row with the same hash, or None if all hashes differ.

    Sorting values is several times faster than sorting indices, so each row's index rides in the
    low bits of its hash. The few rows whose remaining bits collide are then told apart exactly.
    """
    bits = np.uint64(len(keys).bit_length())
    first = np.arange(len(keys), dtype=np.uint32)
    packed = keys >> bits
    packed <<= bits
    packed |= first
    packed.sort()
    rows = packed.astype(np.uint32) & np.uint32((1 << int(bits)) - 1)
    packed >>= bits
    later = np.flatnonzero(packed[1:] == packed[:-1]).astype(np.uint32) + 1
    del packed
    if not len(later):
        return None
    opens_run = np.append(True, np.diff(later) > 1)
    heads = rows[np.maximum.accumulate(np.where(opens_run, later - 1, 0))]
    rows = rows[later]
    same = keys[rows] == keys[heads]
    first[rows[same]] = heads[same]
    strays = rows[~same]
    _, leaders, inverse = np.unique(keys[strays], return_index=True, return_inverse=True)
    first[strays] = strays[leaders][inverse]
    return first if same.any() or len(leaders) < len(strays) else None


def is_coincidence(table: Table, units: np.ndarray) -> bool:
    """Say whether most rows would still have a twin with each column shuffled on its own."""
    twinned = np.flatnonzero(units != np.arange(len(units), dtype=units.dtype))
    # Most rows cannot have a twin after shuffling unless many had one before.
    if len(twinned) < 0.1 * len(units):
        return False
    del twinned
    rng = np.random.default_rng(0)
    if len(units) <= SHUFFLED_ROWS:
        shuffled = (rng.permutation(column.codes) for column in table.columns)
    else:
        # Rolling each column by its own offset parts the rows as well, and is far cheaper.
        shuffled = (np.roll(column.codes, rng.integers(len(units))) for column in table.columns)
    keys = row_keys(shuffled)
    keys.sort()
    equal = np.concatenate(([False], keys[1:] == keys[:-1], [False]))
    return bool(np.count_nonzero(equal[1:] | equal[:-1]) > 0.5 * len(keys))


def _largest(units: np.ndarray) -> int:
    sizes = np.zeros(len(units), np.uint32)
    np.add.at(sizes, units, np.uint32(1))
    return int(sizes.max())


def join_units(patients: np.ndarray, twins: np.ndarray) -> np.ndarray:
    """Return the connected components of two partitions, each named by its first row."""
    left, right = patients, patients[twins]
    root = np.arange(len(patients), dtype=patients.dtype)
    while (apart := left != right).any():
        left, right = left[apart], right[apart]
        np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(higher := root[root], root):
            root = higher
        left, right = root[left], root[right]
    return root[patients]
