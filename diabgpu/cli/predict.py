"""`diabgpu predict`."""

from pathlib import Path
from typing import Annotated

import typer

from diabgpu.cli import read_options as read

STATUSES_SHOWN = 5


def predict(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A run folder, its model/, or a registry.")
    ],
    data: Annotated[str, typer.Argument(metavar="DATA", help="The patients to score.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each patient's three leading reasons.")
    ] = False,
    id: read.Id = None,
    sheet: read.Sheet = None,
) -> None:
    """Write a risk, a flag and a status for each row of a table."""
    from diabgpu.progress import Progress
    from diabgpu.workflows.predict import predict as run

    tally = run(model, data, out, explain, id=id or (), sheet=sheet, progress=Progress(quiet=False))
    print(f"Scored {tally.scored:,} of {tally.rows:,} rows and flagged {tally.flagged:,}: {out}")
    commonest = sorted(tally.statuses.items(), key=lambda item: (-item[1], item[0]))
    for status, count in commonest[:STATUSES_SHOWN]:
        print(f"{count:>12,}  {status}")
