"""`diabgpu inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from diabgpu.cli import read_options as read


def inspect(
    context: typer.Context,
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help="A CSV, Parquet or Excel file, a folder or a glob."),
    ],
    write_schema: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the schema as TOML, to edit and pass to --schema."
        ),
    ] = None,
    target: read.Target = None,
    positive: read.Positive = None,
    id: read.Id = None,
    drop: read.Drop = None,
    keep: read.Keep = None,
    schema: read.SchemaFile = None,
    group: read.Group = None,
    time: read.Time = None,
    split: read.Split = None,
    sheet: read.Sheet = None,
) -> None:
    """Show how a table would be read: each column's role and type, and any concerns."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from diabgpu.workflows.inspect import inspect as run

    found = run(**context.params)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("Column", "Role", "Type", "Missing", "Values", "Note"):
        side = "right" if heading in ("Missing", "Values") else "left"
        table.add_column(heading, justify=side, overflow="fold")  # type: ignore[arg-type]
    for column in found.columns:
        field, note = column.field, column.field.reason
        if field.role == "feature" and field.valid:
            note = f"valid {field.valid[0]:g} to {field.valid[1]:g} {field.unit}"
        missing = "" if column.missing is None else f"{column.missing:.1%}"
        distinct = "" if column.distinct is None else f"{column.distinct:,}"
        table.add_row(field.name, field.role, field.kind, missing, distinct, note)

    print(f"{found.rows:,} rows, {len(found.columns):,} columns\n")
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    console.print(table)
    sections = {
        "Decisions": found.decisions,
        "Concerns": found.concerns,
        "Training would stop": found.obstacles,
    }
    for heading, lines in sections.items():
        if lines:
            print(f"\n{heading}", *(f"- {line}" for line in lines), sep="\n")
    if write_schema:
        print(f"\nWrote {write_schema}. Edit it, and pass it to train with --schema.")
