"""Settle each column's role and type: options outrank the schema file, which outranks inference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from diabgpu.data.batch import Mode
from diabgpu.data.cells import Cells
from diabgpu.data.clinical import is_demographic
from diabgpu.data.extract import Extract
from diabgpu.data.infer import Sample, holds_pressures, infer_field, pressure_fields
from diabgpu.data.labels import find_target, map_labels
from diabgpu.data.names import PATIENT_ID, listed, match, require, says
from diabgpu.data.parse import BLANKS, decimal_marks, is_among, tidy
from diabgpu.data.schema import Field, Role, Schema
from diabgpu.data.schema_file import ColumnSettings, read_schema_file
from diabgpu.data.sources import open_table
from diabgpu.errors import InputError
from diabgpu.options import ReadOptions
from diabgpu.threads import in_threads

_SINGLE: tuple[Role, ...] = ("target", "time", "split")


@dataclass(frozen=True)
class Survey:
    """A table that has been read, with a field for each column."""

    extract: Extract
    fields: dict[str, Field]
    samples: dict[str, Sample]
    """Of the columns whose role is left open for the target."""
    positive: tuple[str, ...]
    test_rows: np.ndarray | None = None

    def with_target(self) -> tuple[Field, ...]:
        """Return the fields, having found the target if none was named."""
        fields = self.fields
        if not any(field.role == "target" for field in fields.values()):
            name, reason = find_target(self.samples)
            fields = fields | {name: replace(fields[name], role="target", reason=reason)}
        return tuple(fields.values())

    def schema(self) -> Schema:
        """Return the fields with what the target's labels mean."""
        fields = self.with_target()
        target = next(field for field in fields if field.role == "target")
        labels = Sample.of(self.extract.columns[target.name], self.extract.kept)
        return Schema(fields, *map_labels(target, labels, self.positive))


def survey(source: Any, options: ReadOptions, mode: Mode = "cpu") -> Survey:
    """Read `source` and infer its fields, from the training rows alone where a split is given."""
    reader, file = open_table(source, options.sheet), read_schema_file(options.schema)
    settings = {
        require(name, reader.names, str(options.schema)): entry
        for name, entry in file.columns.items()
    }
    roles = _given_roles(settings, options, reader.names)
    wanted = {require(name, reader.names, "--subgroup") for name in options.subgroup}
    wanted |= set(filter(is_demographic, reader.names))
    wanted |= {name for name in reader.names if name not in roles or roles[name][0] != "ignore"}
    if not wanted:
        raise InputError("Every column is dropped. Keep the target and at least one feature.")
    extract = Extract(reader, [name for name in reader.names if name in wanted], mode)

    split = next((name for name, (role, _) in roles.items() if role == "split"), None)
    test_rows = _read_split(split, extract) if split else None
    rows = extract.kept
    if test_rows is not None:
        rows = ~test_rows if rows is None else rows & ~test_rows
    counted = in_threads(lambda c: Sample.of(c, rows), extract.columns.values(), extract.n_rows)
    samples = dict(zip(extract.columns, counted, strict=True))
    marks = dict(zip(samples, decimal_marks([s.spellings for s in counted]), strict=True))

    fields = {}
    for name in reader.names:
        entry, field = settings.get(name, ColumnSettings()), Field(name, kind="text")
        if name in samples:
            start = replace(Field(name, decimal=marks[name]), **entry.changes())
            field = replace(infer_field(start, samples[name], entry.type), **entry.changes())
        if name in roles:
            field = replace(field, role=roles[name][0], reason=roles[name][1])
        if field.role == "feature" and field.kind in ("date", "text"):
            field = replace(field, kind="category")
        if name not in roles and entry.type is None and holds_pressures(field, samples[name]):
            for part in pressure_fields(name, samples[name]):
                fields[part.name], extract.columns[part.name] = part, extract.columns[name]
        else:
            fields[name] = field
    taken = {name for name, (role, _) in roles.items() if role != "feature"}
    open_samples = {
        name: sample for name, sample in samples.items() if name in fields and name not in taken
    }
    positive = file.positive if options.positive is None else (options.positive,)
    return Survey(extract, fields, open_samples, positive, test_rows)


def survey_as(source: Any, options: ReadOptions, schema: Schema, mode: Mode = "cpu") -> Survey:
    """Read `source` as `schema` says. Options may rename the target and add a group."""
    reader = open_table(source, options.sheet)
    fields = {field.name: field for field in schema.fields}
    if options.target and not match(options.target, [schema.target]):
        del fields[schema.target]
        name = require(options.target, reader.names, "--target")
        fields[name] = Field(name, "target", "flag", reason="named by --target")
    elif not match(schema.target, reader.names):
        raise InputError(
            f"The table has no outcome column '{schema.target}'. Name it with --target."
        )
    if options.group:
        name = require(options.group, reader.names, "--group")
        if not match(name, schema.features):
            fields.pop(match(name, list(fields)) or name, None)
            fields[name] = Field(name, "group", "text", reason="named by --group")

    bound = bind(list(fields.values()), reader.names)
    extra = [require(name, reader.names, "--subgroup") for name in options.subgroup]
    bound |= {name: name for name in extra if name not in bound.values()}
    extract = Extract(reader, list(dict.fromkeys(bound.values())), mode)
    extract.columns = {name: extract.columns[found] for name, found in bound.items()}
    absent = {name for name in fields if name not in bound or fields[name].role == "split"}
    fields |= {name: replace(fields[name], role="ignore") for name in absent}
    return Survey(extract, fields, {}, () if options.positive is None else (options.positive,))


def bind(fields: Sequence[Field], names: Sequence[str]) -> dict[str, str]:
    """Return the column of each field that is in use. Only a feature has to be there."""
    found = {f.name: match(f.source, names) for f in fields if f.role not in ("ignore", "split")}
    if lacking := {f.source: 0 for f in fields if f.role == "feature" and not found[f.name]}:
        others = [name for name in names if name not in found.values()]
        raise InputError(
            f"The table lacks {listed(lacking)}, which the model needs. Add or rename "
            f"{'them' if len(lacking) > 1 else 'it'}."
            + (f" The table's other columns are {listed(others)}." if others else "")
        )
    return {name: column for name, column in found.items() if column}


def with_file_marks(fields: Sequence[Field], columns: Mapping[str, Cells]) -> list[Field]:
    """Use the decimal mark that this file shows, for it may be saved otherwise than in training."""
    marks = decimal_marks([columns[field.name].spellings for field in fields])
    return [replace(f, decimal=mark or f.decimal) for f, mark in zip(fields, marks, strict=True)]


def _given_roles(
    settings: Mapping[str, ColumnSettings], options: ReadOptions, names: Sequence[str]
) -> dict[str, tuple[Role, str]]:
    """Return the role that the user gave a column, and where."""
    flags: list[tuple[str, Role, Sequence[str | None]]] = [
        ("--id", "id", options.id),
        ("--group", "group", [options.group]),
        ("--target", "target", [options.target]),
        ("--time", "time", [options.time]),
        ("--split", "split", [options.split]),
        ("--drop", "ignore", options.drop),
        ("--keep", "feature", options.keep),
    ]
    overridden = [role for _, role, given in flags if role in _SINGLE and given[0]]
    roles: dict[str, tuple[Role, str]] = {
        name: ("ignore" if entry.role in overridden else entry.role, "set in the schema file")
        for name, entry in settings.items()
        if entry.role
    }
    flagged: dict[str, str] = {}
    for flag, role, given in flags:
        for name in (require(typed, names, flag) for typed in given if typed):
            if (earlier := flagged.setdefault(name, flag)) != flag and flag != "--group":
                raise InputError(f"'{name}' is named by both {earlier} and {flag}. Choose one.")
            # Dropping a patient's id must not let their visits fall on both sides of a split.
            is_patient = role == "ignore" and says(name, PATIENT_ID)
            roles[name] = "id" if is_patient else role, f"named by {flag}"
    holders = {role: [name for name in roles if roles[name][0] == role] for role in _SINGLE}
    for role, found in holders.items():
        if len(found) > 1:
            raise InputError(f"{listed(found)} all have the role '{role}'. Give it to one of them.")
    if holders["time"] and holders["split"]:
        raise InputError("--time and --split each choose the test rows. Give one of them.")
    return roles


def _read_split(name: str, extract: Extract) -> np.ndarray:
    cells = extract.columns[name]
    text = tidy(cells.spellings)
    is_test, is_blank = is_among(text, ("test", "testing")), is_among(text, BLANKS)
    other = ~(is_test | is_blank | is_among(text, ("train", "training")))
    counts = cells.take(extract.kept).counts
    if counts[other].any() or not counts[is_test].any() or not counts[~is_test & ~is_blank].any():
        found = text.filter(counts > 0).unique().sort()
        raise InputError(
            f"The --split column '{name}' must mark some rows train and the rest test, but it "
            f"holds {listed(found)}."
        )
    extract.set_aside(cells.spread(is_blank), f"no value in '{name}'")
    return cells.spread(is_test)
