"""`inspect`: show how `train` would read a table, without stopping where `train` would."""

import io
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diabgpu.data.features import read_feature
from diabgpu.data.infer import Sample
from diabgpu.data.load import build_cohort
from diabgpu.data.schema import Field, Schema
from diabgpu.data.schema_file import schema_text
from diabgpu.data.survey import survey
from diabgpu.errors import InputError
from diabgpu.options import ReadOptions, parse
from diabgpu.store.atomic import atomic_file


@dataclass(frozen=True)
class ColumnSummary:
    """One line of the listing. The figures are None for a column that was dropped unread."""

    field: Field
    missing: float | None = None
    distinct: int | None = None


@dataclass(frozen=True)
class Inspection:
    """What `train` would make of a table."""

    rows: int
    schema: Schema
    columns: tuple[ColumnSummary, ...]
    decisions: tuple[str, ...]
    concerns: tuple[str, ...]
    obstacles: tuple[str, ...]
    """What would stop `train`."""

    def __repr__(self) -> str:
        sections = {
            "Decisions": self.decisions,
            "Concerns": self.concerns,
            "Training would stop": self.obstacles,
        }
        parts = [f"{self.rows:,} rows, {len(self.columns):,} columns", _listing(self.columns)]
        parts += ["\n- ".join((heading, *lines)) for heading, lines in sections.items() if lines]
        return "\n\n".join(parts)


def inspect(data: Any, write_schema: str | Path | None = None, **keywords: Any) -> Inspection:
    """Describe `data`, given the reading options of `train`, and write its schema if asked."""
    options = parse(ReadOptions, keywords, "Options")
    if write_schema is not None and Path(write_schema).exists():
        raise InputError(
            f"{write_schema} exists, and may hold your edits. Remove it or name another."
        )
    found = survey(data, options)
    extract, obstacles = found.extract, list[str]()
    schema = Schema(tuple(found.fields.values()), (), ())
    try:
        schema = Schema(found.with_target(), (), ())
        schema = found.schema()
    except InputError as error:
        obstacles.append(str(error))

    decisions, columns = [*extract.notes, *map(str, extract.account.set_aside)], []
    for field in schema.fields:
        summary = ColumnSummary(field)
        if field.name in extract.columns:
            cells = extract.columns[field.name].take(extract.kept)
            sample = Sample.of(cells, None)
            is_whole = sample.counts.sum() == len(cells)
            distinct = sample.n_distinct if is_whole else cells.typed().drop_nulls().n_unique()
            summary = ColumnSummary(field, 1 - sample.n_rows / sample.counts.sum(), distinct)
        if field.role == "feature":
            try:
                feature = read_feature(field, extract, is_trained=False)
                missing = float(feature.counts[-1] / feature.counts.sum())
                summary = ColumnSummary(field, missing, len(feature.column.levels))
                decisions += feature.decisions
            except InputError as error:
                obstacles.append(str(error))
        columns.append(summary)

    concerns: tuple[str, ...] = ()
    if not obstacles:
        try:
            cohort = build_cohort(found, schema, options)
            decisions, concerns = list(cohort.decisions), cohort.concerns
        except InputError as error:
            obstacles.append(str(error))
    if write_schema is not None:
        with atomic_file(Path(write_schema)) as draft:
            draft.write_text(schema_text(schema), "utf-8")
    return Inspection(
        extract.n_rows, schema, tuple(columns), tuple(decisions), concerns, tuple(obstacles)
    )


def _listing(columns: Sequence[ColumnSummary]) -> str:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for heading in ("Column", "Role", "Type", "Missing", "Values", "Note"):
        is_figure = heading in ("Missing", "Values")
        table.add_column(heading, justify="right" if is_figure else "left", overflow="fold")
    for column in columns:
        field, note = column.field, column.field.reason
        if field.role == "feature" and field.valid:
            note = f"valid {field.valid[0]:g} to {field.valid[1]:g} {field.unit}"
        missing = "" if column.missing is None else f"{column.missing:.1%}"
        distinct = "" if column.distinct is None else f"{column.distinct:,}"
        table.add_row(field.name, field.role, field.kind, missing, distinct, note)
    text, width = io.StringIO(), shutil.get_terminal_size((160, 0)).columns
    plain = Console(
        file=text, width=width, markup=False, emoji=False, color_system=None, force_jupyter=False
    )
    plain.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
