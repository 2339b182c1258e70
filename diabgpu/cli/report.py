"""`diabgpu report`."""

from pathlib import Path
from typing import Annotated

import typer

from diabgpu.cli.run_options import Card


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder from train or evaluate.")],
    card: Card = None,
) -> None:
    """Draw a run's report.html again, from its folder alone. Nothing is fitted."""
    from diabgpu.workflows.report import report as redraw

    print(f"Wrote {redraw(run, card)}")
