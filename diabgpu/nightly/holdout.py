"""The one rule that decides, for every version of a registry, who is held out."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from diabgpu.data.cohort import Cohort
from diabgpu.data.schema import Schema
from diabgpu.data.splits import HoldOut
from diabgpu.data.units import find_units, first_equal, is_coincidence, mix, row_keys
from diabgpu.errors import InputError
from diabgpu.nightly.decision import Sketch
from diabgpu.records import decode, encode

FILE = "holdout.json"
MIN_HELD_OUT = 10
"""Rows of each outcome, below which an interval of the AUC means nothing."""
SKETCH_BINS = 256


@dataclass(frozen=True)
class Rule:
    """Held out is whoever's hash lies in the lowest `share` of all possible hashes."""

    share: float
    patient: str | None
    """The column that is hashed; with none, the features are."""
    by_copy: bool
    """With no id, where equal rows are coincidence, the outcome and the number of the copy are
    hashed too. Such copies are interchangeable, so their order does not matter, and holding out
    all or none of them would hide whole kinds of patient."""
    first_schema: Any
    """The first night's, in stored form. A row is always hashed as that night would read it."""

    @classmethod
    def first(cls, cohort: Cohort, share: float) -> Self:
        schema, table = cohort.schema, cohort.table
        twins = None if schema.patient else first_equal(row_keys([c.codes for c in table.columns]))
        by_copy = twins is not None and bool(is_coincidence(table, twins))
        return cls(share, schema.patient, by_copy, encode(schema)[0])

    @property
    def schema(self) -> Schema:
        return decode(self.first_schema, {})

    def check(self, schema: Schema) -> None:
        """Refuse a reading under which other patients would be held out."""
        if schema.patient != self.patient:
            raise InputError(
                f"This registry tells patients apart by {_name(self.patient)}. Going by "
                f"{_name(schema.patient)} would test versions on patients they trained on. "
                "Restore the column and the config's 'id' and 'group', or name a new registry."
            )
        if named := schema.named("split"):
            raise InputError(f"Retraining holds out rows by a hash. Drop the column '{named[0]}'.")

    def split(self, cohort: Cohort, hashes: np.ndarray) -> HoldOut:
        """Divide `cohort`, given the hash of each row's id or, with no id, of its features."""
        keys = _number_copies(hashes + cohort.labels) if self.by_copy else hashes
        test = keys < np.uint64(self.share * 2**64)
        train = ~test
        # Twins under two ids, or a second id column, can tie a held-out row to a training row. An
        # earlier version may have trained on the latter, so it is the held-out row that goes.
        for ties in (find_units(cohort.table, None), cohort.groups) if self.patient else ():
            if ties is not None:
                is_trained = np.zeros(len(ties), bool)
                is_trained[ties[train]] = True
                test &= ~is_trained[ties]

        n_train, n_test = np.count_nonzero(train), np.count_nonzero(test)
        description = (
            f"{n_train:,} training and {n_test:,} test rows, by a hash of {_name(self.patient)}"
        )
        if n_left := len(test) - n_train - n_test:
            description += f"; {n_left:,} held-out rows are tied to a training row, and not used"
        cases = np.count_nonzero(cohort.labels[test])
        if min(cases, n_test - cases) < MIN_HELD_OUT:
            raise InputError(
                f"The held-out rows have fewer than {MIN_HELD_OUT} of one outcome ({description}), "
                "too few to judge a model. Check the outcome column, or wait for more rows."
            )
        groups = None if cohort.groups is None else cohort.groups[train]
        return HoldOut(train, test, find_units(cohort.table.take(train), groups), description)


def sketch_rows(row_hashes: np.ndarray, split: HoldOut) -> Sketch:
    """Sum each side's hashes of the features."""
    # The high bits may have decided the side, so the bin and the sign come from the low ones.
    cells = row_hashes.astype(np.uint16) % (2 * SKETCH_BINS)

    def side(rows: np.ndarray) -> tuple[int, ...]:
        plus, minus = np.bincount(cells[rows], minlength=2 * SKETCH_BINS).reshape(2, -1)
        return tuple((plus - minus).tolist())

    return Sketch(side(split.train), side(~split.train))


def has_only_grown(before: Sketch, now: Sketch) -> bool:
    """Say whether most of the rows that were trained on still are."""
    old, new = np.array(before.trained, float), np.array(now.trained, float)
    return bool(old @ new > 0.8 * (old @ old))


def share_crossed(before: Sketch, now: Sketch) -> float:
    """Estimate the share of held-out rows that were trained on before; 0 unless it is clear."""
    held = np.array(now.held_out, float)
    departed = np.array(before.trained, float) - np.array(now.trained)
    noise = np.linalg.norm(held) * np.linalg.norm(departed) / SKETCH_BINS**0.5
    return min(float(departed @ held / (held @ held)), 1.0) if departed @ held > 5 * noise else 0.0


def _number_copies(hashes: np.ndarray) -> np.ndarray:
    """Hash each of `hashes` anew with the number of earlier rows that share it."""
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    copies = (np.arange(len(order)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
    keys = np.empty_like(hashes)
    keys[order] = mix(mix(ordered) + copies)
    return keys


def _name(patient: str | None) -> str:
    return f"'{patient}'" if patient else "each row's values"
