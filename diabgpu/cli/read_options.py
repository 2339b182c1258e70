"""The options that say how to read a table, shared by the verbs that read one."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading the table")


def _repeated(flag: str, text: str) -> Any:
    return _option(flag, "COL", f"{text} Repeat for more.")


Target = Annotated[
    str | None, _option("--target", "COL", "The outcome column, if its name does not say so.")
]
Positive = Annotated[
    str | None,
    _option("--positive", "VALUE", "The label that marks a case; several with commas, as 1,2."),
]
Id = Annotated[
    list[str] | None,
    _repeated("--id", "An identifier: never a feature, and copied to the scores."),
]
Drop = Annotated[list[str] | None, _repeated("--drop", "Leave this column out.")]
Keep = Annotated[
    list[str] | None,
    _repeated("--keep", "Use this column, though it looks like an id or a leak."),
]
SchemaFile = Annotated[
    Path | None, _option("--schema", "FILE", "A schema from `inspect --write-schema`.")
]
Group = Annotated[
    str | None,
    _option("--group", "COL", "Keep rows that share this value on one side of every split."),
]
Time = Annotated[str | None, _option("--time", "COL", "Test on the latest period of this column.")]
Split = Annotated[
    str | None, _option("--split", "COL", "A column that marks each row as train or test.")
]
Subgroup = Annotated[
    list[str] | None, _repeated("--subgroup", "Also report performance by this column.")
]
Sheet = Annotated[
    str | None, _option("--sheet", "NAME", "The Excel sheet, or the file in a zip archive.")
]
