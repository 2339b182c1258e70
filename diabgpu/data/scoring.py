"""Read patients to be scored exactly as training read its rows, and give each a status."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from diabgpu.data import names
from diabgpu.data.batch import Batch
from diabgpu.data.cells import Cells
from diabgpu.data.extract import check_rows
from diabgpu.data.guard import WORDING, Finding, UnitCheck, is_too_empty, judge
from diabgpu.data.parse import State, read
from diabgpu.data.profile import Profile
from diabgpu.data.schema import Field, Schema
from diabgpu.data.sources import open_table
from diabgpu.data.survey import bind, with_file_marks
from diabgpu.data.table import Column, Table
from diabgpu.threads import in_threads

_FINDING_OF = {
    State.CENSORED: Finding.CENSORED,
    State.UNREADABLE: Finding.UNREADABLE,
    State.AMBIGUOUS: Finding.UNREADABLE,
    State.IMPOSSIBLE: Finding.IMPOSSIBLE,
}


@dataclass(frozen=True)
class Patients:
    """One batch. Every member has a row for each row of the source."""

    ids: list[pl.Series]
    table: Table
    scorable: np.ndarray
    status: pl.Series


class Intake:
    """The rows of `source`, batch by batch. A refusal of the whole may follow the last batch."""

    def __init__(
        self, source: Any, schema: Schema, profile: Profile, ids: Sequence[str], sheet: str | None
    ) -> None:
        self.reader, self.profile = open_table(source, sheet), profile
        self.fields = [schema[name] for name in schema.features]
        bound = bind(schema.fields, self.reader.names)
        self.features = [bound[name] for name in schema.features]
        known = {bound.get(name) for name in schema.named("id", "group", "time")}
        known |= {names.require(name, self.reader.names, "--id") for name in ids}
        self.ids = [
            name
            for name in self.reader.names
            if name in known
            or (name not in self.features and names.says(name, names.PATIENT_ID, names.RECORD_ID))
        ]
        self.checks = {field.name: UnitCheck(profile[field.name]) for field in self.fields}

    def __iter__(self) -> Iterator[Patients]:
        wanted = list(dict.fromkeys(self.features + self.ids))
        n_rows, n_malformed, examples = 0, 0, list[str]()
        for batch in self.reader.batches(wanted, "verbatim"):
            n_rows, n_malformed = n_rows + len(batch), n_malformed + len(batch.faults)
            examples += [f"{batch.place[row]}: {why}" for row, why in batch.faults.items()][:3]
            yield self._admit(batch, dict(zip(wanted, batch.columns, strict=True)))
        check_rows(n_rows, n_malformed, examples[:3])
        for check in self.checks.values():
            check.enforce()

    def _admit(self, batch: Batch, by_name: dict[str, Cells]) -> Patients:
        cells = {f.name: by_name[name] for f, name in zip(self.fields, self.features, strict=True)}
        self.fields = with_file_marks(self.fields, cells)
        judged = in_threads(lambda f: self._judge(f, cells[f.name]), self.fields, len(batch))
        table = Table(tuple(column for column, _ in judged))
        findings = {column.name: found for column, found in judged if found is not None}

        too_empty = is_too_empty(table.columns, self.profile)
        scorable = ~too_empty
        for found in findings.values():
            scorable &= found < Finding.UNREADABLE
        status = _statuses(findings, scorable, too_empty)
        if faults := batch.faults:
            scorable[list(faults)] = False
            causes = [f"not scored: {why} ({batch.place[row]})" for row, why in faults.items()]
            status.scatter(list(faults), causes)
        ids = [by_name[name].typed().alias(name) for name in self.ids]
        if batch.place.file:  # Parts may disagree on an id's type.
            ids = [series.cast(pl.String) for series in ids]
        return Patients(ids, table, scorable, status)

    def _judge(self, field: Field, cells: Cells) -> tuple[Column, np.ndarray | None]:
        """Return the column and each row's `Finding`, or None if there is none."""
        reading = read(cells.spellings, field)
        spelled = reading.coded(field.name, cells.counts)
        by_level = judge(spelled, field, self.profile[field.name])
        findings = by_level[spelled.codes]
        for state, finding in _FINDING_OF.items():
            findings[(reading.states == state) & (findings <= Finding.MISSING)] = finding
        counts = np.bincount(spelled.codes, cells.counts, len(by_level))
        n_lost = int(cells.counts[reading.states > State.MISSING].sum())
        self.checks[field.name].add(spelled, counts, by_level, n_lost)
        column = Column(field.name, spelled.levels, cells.spread(spelled.codes))
        return column, cells.spread(findings) if cells.counts[findings > 0].any() else None


def _statuses(
    findings: Mapping[str, np.ndarray], scorable: np.ndarray, too_empty: np.ndarray
) -> pl.Series:
    """Return `ok`, or what was found, for each row. Only the odd rows cost anything."""
    status = pl.repeat("ok", len(scorable), eager=True)
    rows = np.flatnonzero(reduce(np.logical_or, findings.values(), too_empty))
    if not len(rows):
        return status
    openings = pl.Series(["", "not scored: ", "not scored: too few values; "])
    opening = openings.gather(np.where(too_empty[rows], 2, ~scorable[rows]))
    notes = (
        pl.Series([None, *(f"{name} {text}" for text in WORDING.values())]).gather(found[rows])
        for name, found in findings.items()
    )
    text = pl.concat_str(pl.lit(None, pl.String), *notes, separator="; ", ignore_nulls=True)
    return status.scatter(rows, pl.select((opening + text).str.strip_suffix("; "))[:, 0])
