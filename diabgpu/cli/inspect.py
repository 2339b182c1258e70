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
    from diabgpu.workflows.inspect import inspect as run

    print(run(**context.params))
    if write_schema:
        print(f"\nWrote {write_schema}. Edit it, and pass it to train with --schema.")
