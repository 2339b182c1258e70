"""`diabgpu synth`."""

from pathlib import Path
from typing import Annotated

import typer


def synth(
    rows: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows to write.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="Another seed, another cohort.")
    ] = 0,
    ids: Annotated[
        bool, typer.Option("--ids", help="Add a patient_id, and give some patients repeat visits.")
    ] = False,
    dates: Annotated[bool, typer.Option("--dates", help="Add a visit_date.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Write a synthetic cohort whose true risks are known."""
    from diabgpu.workflows.synth import synth as run

    run(rows, out, seed, ids=ids, dates=dates, overwrite=overwrite)
    print(f"Wrote {rows:,} synthetic rows to {out}")
