"""The options that say where a run is written, shared by `train` and `evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[
    Path | None, typer.Option(metavar="RUN", help="The run folder; by default, one under runs/.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a finished run at --out.")]
Report = Annotated[bool, typer.Option(help="Write report.html and its tables.")]
Card = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The authors' part of the model card, as TOML.")
]
