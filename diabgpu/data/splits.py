"""Stratified splits that keep a patient, and rows with equal features, on one side."""

from dataclasses import dataclass

import numpy as np

from diabgpu.data.cohort import Cohort
from diabgpu.data.units import find_units
from diabgpu.errors import InputError


@dataclass(frozen=True)
class HoldOut:
    """The frozen split. A row that shares a patient with the test set may be on neither side."""

    train: np.ndarray
    test: np.ndarray
    units: np.ndarray | None
    """An integer for each training row; rows that share one must share a fold."""
    description: str


def hold_out(cohort: Cohort, share: float, seed: int) -> HoldOut:
    """Set aside the rows that `--split` names, else the latest `share`, else a random `share`."""
    if cohort.test_rows is not None:
        # Equal rows are sought among training rows alone, so test values change nothing fitted.
        test, how = cohort.test_rows, f"as given by '{cohort.schema.named('split')[0]}'"
        train = _apart_from(test, cohort.groups)
        groups = None if cohort.groups is None else cohort.groups[train]
        units = find_units(cohort.table.take(train), groups)
    else:
        units = find_units(cohort.table, cohort.groups)
        if cohort.times is not None:
            name = cohort.schema.named("time")[0]
            test, how = _latest(cohort.times, share, name), f"the latest period of '{name}'"
            train = _apart_from(test, units)
        else:
            test = _deal(cohort.labels, units, np.array([1 - share, share]), seed).view(bool)
            train, how = ~test, "stratified at random"
        if units is not None:
            how += ", keeping together " + (
                "equal rows" if cohort.groups is None else "each patient's rows and equal rows"
            )
            # A unit's first row is in training with it, and has a new index there.
            units = (np.cumsum(train, dtype=units.dtype) - 1)[units[train]]

    n_train, n_test = np.count_nonzero(train), np.count_nonzero(test)
    description = f"{n_train:,} training and {n_test:,} test rows, {how}"
    if n_left := len(test) - n_train - n_test:
        description += f"; {n_left:,} rows left training because their patient is in the test set"
    for side, rows, size in (("training", train, n_train), ("test", test, n_test)):
        cases = np.count_nonzero(cohort.labels & rows)
        if cases in (0, size):
            raise InputError(
                f"The {side} set has {cases:,} positive and {size - cases:,} negative rows "
                f"({description}). Each side needs both classes: add rows of the rarer class, "
                "or change --group, --time or --split."
            )
    return HoldOut(train, test, units, description)


def assign_folds(
    labels: np.ndarray, units: np.ndarray | None, n_folds: int, seed: int
) -> np.ndarray:
    """Return each row's fold. Folds get equal shares of each class, as far as `units` allow."""
    folds = _deal(labels, units, np.full(n_folds, 1 / n_folds), seed)
    positive = labels.astype(bool)
    for name, rows in (("positive", positive), ("negative", ~positive)):
        if not all(((folds == fold) & rows).any() for fold in range(n_folds)):
            found = f"{np.count_nonzero(rows):,} {name} training rows"
            remedy = "Add rows of that class"
            if units is not None:
                found += f" in {len(np.unique(units[rows])):,} groups that cannot be divided"
                remedy += ", use a finer --group"
            raise InputError(
                f"Too few cases for {n_folds}-fold cross-validation: there are {found}, and every "
                f"fold needs one. {remedy}, or set fewer folds in a recipe file."
            )
    return folds


def _latest(times: np.ndarray, share: float, name: str) -> np.ndarray:
    """Mark the latest rows, cutting between two times, as near to `share` as ties allow."""
    later = len(times) - np.cumsum(np.bincount(times))
    cuts = np.flatnonzero((later > 0) & (later < len(times)))
    if not len(cuts):
        raise InputError(f"Every row has the same '{name}', so none is later. Leave out --time.")
    return times > cuts[np.abs(later[cuts] - share * len(times)).argmin()]


def _apart_from(test: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    """Mark the rows whose unit has no test row."""
    if units is None:
        return ~test
    tested = np.zeros(int(units.max()) + 1, bool)
    tested[units[test]] = True
    return ~tested[units]


def _deal(
    labels: np.ndarray, units: np.ndarray | None, shares: np.ndarray, seed: int
) -> np.ndarray:
    """Deal whole units into parts that each hold their share of both classes.

    Units with the same numbers of negative and positive rows are of one kind. Kinds are dealt from
    the largest down, so that single rows even out what the large units left uneven.
    """
    rng = np.random.default_rng(seed)
    positive = labels.astype(bool)
    n_positive = np.count_nonzero(positive)
    totals = np.maximum([len(labels) - n_positive, n_positive], 1)
    held = np.zeros((len(shares), 2))

    def draw(n_units: int, content: np.ndarray) -> np.ndarray:
        """Return the parts of `n_units` units that each hold `content` rows of the two classes."""
        weight = content / totals
        counts = np.floor(n_units * shares).astype(np.int64)
        held[:] += counts[:, None] * weight
        for _ in range(n_units - counts.sum()):
            lack = shares[:, None] * (held.sum(axis=0) + weight) - held
            order = rng.permutation(len(shares))
            part = order[(lack @ weight)[order].round(15).argmax()]
            counts[part] += 1
            held[part] += weight
        dealt = np.repeat(np.arange(len(shares), dtype=np.uint8), counts)
        rng.shuffle(dealt)
        return dealt

    parts = np.empty(len(labels), np.uint8)
    alone = np.ones(len(labels), bool)
    if units is not None:
        sizes = np.zeros(int(units.max()) + 1, np.uint32)
        np.add.at(sizes, units, np.uint32(1))
        alone = (sizes == 1)[units]
        shared = np.flatnonzero(sizes > 1)
        cases = np.zeros_like(sizes)
        np.add.at(cases, units[positive], np.uint32(1))
        kinds = sizes[shared].astype(np.int64) << 32 | cases[shared]
        order = np.argsort(-kinds, kind="stable")
        part_of = np.empty(len(sizes), np.uint8)
        for members in np.split(shared[order], np.flatnonzero(np.diff(kinds[order])) + 1):
            if len(members):
                size, n_cases = int(sizes[members[0]]), int(cases[members[0]])
                part_of[members] = draw(len(members), np.array([size - n_cases, n_cases]))
        parts = part_of[units]
    for rows, content in ((alone & positive, [0, 1]), (alone & ~positive, [1, 0])):
        parts[rows] = draw(int(np.count_nonzero(rows)), np.array(content))
    return parts
