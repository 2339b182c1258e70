"""Read a labelled table into a `Cohort`, accounting for every row and stating every decision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from diabgpu.data import names
from diabgpu.data.checks import LEAK_AUC, auc_alone, column_concerns
from diabgpu.data.clinical import is_demographic
from diabgpu.data.cohort import Cohort
from diabgpu.data.dates import read_times
from diabgpu.data.extract import Extract
from diabgpu.data.features import Feature, read_feature, table_decisions
from diabgpu.data.hashes import find_groups, hash_patients, join_groups
from diabgpu.data.infer import NAMED_ID, NUMBERED, Sample, infer_field
from diabgpu.data.labels import NO_LABEL, read_labels
from diabgpu.data.names import counted, listed, match, says
from diabgpu.data.schema import Field, Schema
from diabgpu.data.survey import Survey, survey, survey_as, with_file_marks
from diabgpu.data.table import Column, Table
from diabgpu.device import Device
from diabgpu.errors import InputError
from diabgpu.options import ReadOptions
from diabgpu.threads import in_threads

CPU = Device()


def load_cohort(
    source: Any,
    options: ReadOptions,
    *,
    device: Device = CPU,
    schema: Schema | None = None,
    hashes: bool = False,
) -> Cohort:
    """Read `source`, a path or a frame, inferring its schema or exactly as `schema` says."""
    if schema is None:
        found = survey(source, options, device.kind)
        return build_cohort(found, found.schema(), options, hashes=hashes)
    found = survey_as(source, options, schema, device.kind)
    if found.positive or found.fields.get(schema.target) != schema[schema.target]:
        schema = found.schema()
    schema = replace(schema, fields=tuple(found.fields.values()))
    return build_cohort(found, schema, options, hashes=hashes, is_trained=True)


def build_cohort(
    found: Survey,
    schema: Schema,
    options: ReadOptions,
    *,
    hashes: bool = False,
    is_trained: bool = False,
) -> Cohort:
    """Decode the surveyed cells. Their raw form is released as it is used."""
    extract = found.extract
    labels, times = _labels(extract, schema), _times(extract, schema)
    test_rows = found.test_rows
    if (kept := extract.kept) is not None:
        labels = labels[kept]
        times, test_rows = (None if rows is None else rows[kept] for rows in (times, test_rows))
    _check_classes(labels, schema, extract)
    fields = [schema[name] for name in schema.features]
    if not fields:
        raise InputError(
            f"No column is left to predict from. {'. '.join(_role_decisions(schema))}. "
            "Name one with --keep."
        )
    others = _other_subgroups(extract, schema, options)
    groups, grouping = _groups(extract, schema)
    if is_trained:
        fields = with_file_marks(fields, extract.columns)

    def decode(field: Field) -> Feature:
        feature = read_feature(field, extract, is_trained)
        del extract.columns[field.name]
        return feature

    features = in_threads(decode, fields, len(labels))
    table = Table(tuple(feature.column for feature in features))
    concerns = _concerns(features, labels, test_rows, table.names if is_trained else options.keep)
    account = extract.account
    if (n_left := account.rows_read - account.rows_used) > account.rows_read / 5:
        concerns.append(f"{n_left:,} of {account.rows_read:,} rows were set aside.")
    decisions = (
        *extract.notes,
        _target_decision(schema, labels),
        *map(str, account.set_aside),
        *(() if is_trained else _role_decisions(schema)),
        *grouping,
        *table_decisions(features, is_trained),
    )
    patient = schema.patient if hashes else None
    ids = extract.columns[patient].take(extract.kept) if patient else None
    return Cohort(
        schema=schema,
        table=table,
        labels=labels,
        account=account,
        subgroups=Table((*_feature_subgroups(table, options), *others)),
        groups=groups,
        times=times,
        test_rows=test_rows,
        decisions=decisions,
        concerns=tuple(concerns),
        patient_hashes=hash_patients(ids, table) if hashes else None,
    )


def _labels(extract: Extract, schema: Schema) -> np.ndarray:
    cells = extract.columns[schema.target]
    meanings = read_labels(cells.spellings, schema)
    if (unknown := (meanings < 0) & (cells.take(extract.kept).counts > 0)).any():
        raise InputError(
            f"The target '{schema.target}' has {listed(cells.spellings.filter(unknown))}, where "
            f"training had {listed(schema.positive)} for a case and {listed(schema.negative)} for "
            "a control. Say which label marks a case with --positive."
        )
    labels = cells.spread(meanings.astype(np.uint8))
    extract.set_aside(labels == NO_LABEL, f"no label in '{schema.target}'")
    return labels


def _times(extract: Extract, schema: Schema) -> np.ndarray | None:
    for name in schema.named("time"):
        cells = extract.columns[name]
        values = read_times(cells.spellings, schema[name])
        extract.set_aside(cells.spread(np.isnan(values)), f"no date in '{name}'")
        return cells.spread(Column.from_numbers(name, values).codes)
    return None


def _check_classes(labels: np.ndarray, schema: Schema, extract: Extract) -> None:
    n_cases = np.count_nonzero(labels)
    if n_cases in (0, len(labels)):
        aside = "".join(f" {entry}." for entry in extract.account.set_aside)
        raise InputError(
            f"The target '{schema.target}' has only one class: {counted(len(labels), 'row')}, all "
            f"{listed(schema.positive if n_cases else schema.negative)}.{aside} A model needs both "
            "cases and controls, and a blank is neither. Check --target and --positive."
        )


def _groups(extract: Extract, schema: Schema) -> tuple[np.ndarray | None, list[str]]:
    groupings, decisions = [], []
    # Beside a patient's id, a doctor's or a drug's would only chain patients together.
    has_patient = any(says(name, names.PATIENT_ID) for name in schema.ids)
    for name in schema.ids:
        is_guess = schema[name].reason in (NAMED_ID, NUMBERED)
        if has_patient and is_guess and not says(name, names.PATIENT_ID):
            continue
        if (groups := find_groups(extract.columns[name].take(extract.kept))) is not None:
            n_groups = np.count_nonzero(groups == np.arange(len(groups), dtype=groups.dtype))
            groupings.append(groups)
            decisions.append(
                f"'{name}' repeats: the rows of each of its {n_groups:,} values stay on one side "
                "of every split"
            )
    return join_groups(groupings), decisions


def _concerns(
    features: Sequence[Feature],
    labels: np.ndarray,
    test_rows: np.ndarray | None,
    keep: Sequence[str],
) -> list[str]:
    """Stop at a feature that gives the outcome away, unless the user keeps it."""
    cases = np.flatnonzero(labels if test_rows is None else labels & ~test_rows)

    def auc(feature: Feature) -> float:
        counts = feature.counts
        if test_rows is not None:
            counts = counts - feature.column.take(test_rows).counts()
        return auc_alone(feature.column, counts, cases)

    scored = list(zip(features, in_threads(auc, features, len(labels)), strict=True))
    aucs = {feature.column.name: value for feature, value in scored}
    kept = {match(name, list(aucs)) for name in keep}
    if leaks := [name for name in aucs if aucs[name] >= LEAK_AUC and name not in kept]:
        raise InputError(
            "; ".join(f"'{name}' alone gives AUC {aucs[name]:.3f}" for name in leaks[:8])
            + ". Such a column usually records the outcome, or follows from it, and the model "
            f"would fail on new patients. Leave it out with --drop '{leaks[0]}' or, if it is truly "
            f"known beforehand, pass --keep '{leaks[0]}'."
        )
    return [line for f, value in scored for line in column_concerns(f.column, f.counts, value)]


def _feature_subgroups(table: Table, options: ReadOptions) -> list[Column]:
    asked = {match(name, table.names) for name in options.subgroup}
    return [c for c in table.columns if c.name in asked or is_demographic(c.name)]


def _other_subgroups(extract: Extract, schema: Schema, options: ReadOptions) -> list[Column]:
    columns = []
    asked = (*options.subgroup, *filter(is_demographic, options.drop))
    for name in dict.fromkeys(match(typed, list(extract.columns)) for typed in asked):
        if name and name not in schema.features:
            field = infer_field(Field(name, decimal="."), Sample.of(extract.columns[name], None))
            field = replace(field, kind="category") if field.kind in ("text", "date") else field
            columns.append(read_feature(field, extract, is_trained=False).column)
    return columns


def _target_decision(schema: Schema, labels: np.ndarray) -> str:
    return (
        f"The target is '{schema.target}' ({schema[schema.target].reason}): "
        f"{listed(schema.positive)} marks a case, in {np.count_nonzero(labels):,} of "
        f"{len(labels):,} rows"
    )


def _role_decisions(schema: Schema) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for field in schema.fields:
        if field.role not in ("feature", "target"):
            by_reason.setdefault(field.reason, []).append(field.name)
    for reason, columns in by_reason.items():
        yield f"Not a feature: {listed(columns, 50)} ({reason})"
    numbers = [f for f in schema.fields if f.role == "feature" and f.kind == "number"]
    if any(field.decimal == "," for field in numbers):
        yield "Numbers are read with a decimal comma"
