"""`diabgpu train`."""

from typing import Annotated, Any

import typer

from diabgpu.cli import read_options as read
from diabgpu.cli.run_options import Card, Out, Overwrite, Report


def _method(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel="Method")


def _where(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel="Where to run")


def train(
    context: typer.Context,
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="DATA", help="CSV, Parquet or Excel; or a folder, zip or quoted glob."
        ),
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Use a synthetic cohort as DATA.")] = False,
    out: Out = None,
    overwrite: Overwrite = False,
    report: Report = True,
    card: Card = None,
    recipe: Annotated[
        str,
        _method(
            "NAME|FILE",
            "default, enrichment, selection, hybrid, correction, smote-xgboost, or a TOML file.",
        ),
    ] = "default",
    only: Annotated[
        list[str] | None, _method("CANDIDATE", "Run only this one; repeat for more.")
    ] = None,
    threshold: Annotated[
        str | None,
        _method(
            "GOAL",
            "A risk (0.2), youden, or a target: sensitivity=0.9, specificity=, ppv=, flagged=.",
        ),
    ] = None,
    analysis: Annotated[
        list[str] | None,
        _method("NAME", "Also run learning, components, bandwidth, clusters or all."),
    ] = None,
    seed: Annotated[int, _method("N", "Decides the splits and every other random choice.")] = 0,
    target: read.Target = None,
    positive: read.Positive = None,
    id: read.Id = None,
    drop: read.Drop = None,
    keep: read.Keep = None,
    schema: read.SchemaFile = None,
    group: read.Group = None,
    time: read.Time = None,
    split: read.Split = None,
    subgroup: read.Subgroup = None,
    sheet: read.Sheet = None,
    device: Annotated[str, _where("auto|cpu|gpu", "auto takes a GPU if one works.")] = "auto",
    workers: Annotated[
        int | None, _where("N", "Folds fitted at once; by default, one for each GPU or core.")
    ] = None,
    scheduler: Annotated[str | None, _where("ADDRESS|FILE", "Join this Dask cluster.")] = None,
    tls: Annotated[
        str | None, _where("FOLDER", "ca.pem, cert.pem and key.pem for --scheduler.")
    ] = None,
    worker_timeout: Annotated[float, _where("SECONDS", "How long to wait with no worker.")] = 300,
    dashboard: Annotated[bool, _where("", "Serve Dask's dashboard.", "--dashboard")] = False,
) -> None:
    """Compare a recipe's candidates by cross-validation, test them, and save the best."""
    from diabgpu.progress import Progress
    from diabgpu.report.terminal import print_summary
    from diabgpu.workflows.rerun import default_out
    from diabgpu.workflows.train import train as run

    options: dict[str, Any] = context.params | {"out": out or default_out(data or "demo")}
    finished = run(**options, progress=Progress(quiet=False))
    print_summary(finished.metrics)
    print(f"Saved in {finished.path}")
