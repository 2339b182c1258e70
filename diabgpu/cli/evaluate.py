"""`diabgpu evaluate`."""

from typing import Annotated, Any

import typer

from diabgpu.cli import read_options as read
from diabgpu.cli.run_options import Card, Out, Overwrite, Report


def evaluate(
    context: typer.Context,
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A run folder, its model/, or a registry.")
    ],
    data: Annotated[str, typer.Argument(metavar="DATA", help="A table with the outcome.")],
    out: Out = None,
    overwrite: Overwrite = False,
    report: Report = True,
    card: Card = None,
    target: read.Target = None,
    positive: read.Positive = None,
    group: read.Group = None,
    subgroup: read.Subgroup = None,
    sheet: read.Sheet = None,
) -> None:
    """Validate a saved model on another table. Nothing is fitted."""
    from diabgpu.progress import Progress
    from diabgpu.report.terminal import print_summary
    from diabgpu.workflows.evaluate import evaluate as run
    from diabgpu.workflows.rerun import default_out

    options: dict[str, Any] = context.params | {"out": out or default_out(data, "-evaluated")}
    finished = run(**options, progress=Progress(quiet=False))
    print_summary(finished.metrics)
    print(f"Saved in {finished.path}")
