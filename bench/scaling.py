"""Whole `train` commands, by rows, columns, workers and device. No peer runs here."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from bench.measure import command, gpus, write_results
from bench.speedups import by_device, by_workers, crossovers
from bench.tables import Source, public, synthetic
from diabgpu.budget import thread_budget

JOBS = {"enrichment": ("--recipe", "enrichment", "--only", "enriched"), "default": ()}


@dataclass(frozen=True)
class Point:
    sweep: str
    job: str
    device: str
    rows: int
    columns: int = 8
    workers: int | None = None


def main(size: str, out: Path) -> None:
    rows, real = [], public("EHR")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for point in _points(size, bool(real)):
            source = (
                real[0] if point.sweep == "EHR" else synthetic(scratch, point.rows, point.columns)
            )
            rows.append(asdict(point) | measure(point, source, scratch / "run"))
            print(rows[-1], flush=True)
    results = pl.DataFrame(rows, infer_schema_length=None)
    write_results("scaling", results, out)
    write_results("scaling-workers", by_workers(results), out)
    if gpus():
        write_results("scaling-gpu", by_device(results), out)
        write_results("scaling-crossover", crossovers(results), out)
    _plot(results, out / "scaling.png")


def _points(size: str, has_ehr: bool) -> Iterator[Point]:
    full = size == "full"
    base = 10**6 if full else 10**5
    for device, most in (("cpu", thread_budget()), ("gpu", len(gpus()))):
        if not most:
            continue
        for job, largest in (("enrichment", 8 if full else 6), ("default", 7 if full else 5)):
            yield from (Point("rows", job, device, 10**power) for power in range(4, largest + 1))
            if has_ehr:
                yield Point("EHR", job, device, 100_000)
        for columns in (8, 25, 100, 200) if full else (8, 25):
            yield Point("columns", "enrichment", device, base // 10, columns)
        for workers in sorted({2**power for power in range(most.bit_length())} | {most}):
            yield from (Point("workers", job, device, base, workers=workers) for job in JOBS)


def measure(point: Point, source: Source, run: Path) -> dict[str, Any]:
    """A short run only warms up, and is repeated. Swept CPU workers have a core each."""
    flags = [*JOBS[point.job], "--device", point.device, "--no-report", "--overwrite", "--out", run]
    cores = None
    if point.workers:
        flags += ["--workers", point.workers]
        cores = point.workers if point.device == "cpu" else None
    timing = command("train", source.path, *flags, cores=cores)
    # Any first run on a GPU may have been compiling kernels.
    if timing.seconds < 10 or point.device == "gpu":
        repeats = 3 if timing.seconds < 10 else 1
        timing = command("train", source.path, *flags, cores=cores, repeats=repeats)
    metrics = json.loads((run / "metrics.json").read_text())
    auc = metrics["candidates"][metrics["selected"]]["test"]["roc_auc"]
    seconds = {"seconds": timing.seconds, "fit_seconds": metrics["seconds"]["fit"]}
    return {**seconds, "peak_gb": timing.peak_gb, "auc": auc}


def _plot(results: pl.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, LogLocator

    figure = Figure(figsize=(12, 6.5), layout="constrained")
    grid = figure.subplots(2, 3)
    for sweep, axes in zip(("rows", "columns", "workers"), grid.T, strict=True):
        for measured, panel in zip(("seconds", "peak_gb"), axes, strict=True):
            lines = results.filter(sweep=sweep).group_by("job", "device", maintain_order=True)
            for (job, device), line in lines:
                panel.loglog(line[sweep], line[measured], "o-", label=f"{job}, {device}")
            panel.set(
                xlabel=sweep, ylabel={"peak_gb": "peak host memory, GB"}.get(measured, measured)
            )
            panel.set_xticks(results.filter(sweep=sweep)[sweep].unique().to_list())
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
            panel.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
            panel.minorticks_off()
            panel.grid(alpha=0.3)
    grid[0, 0].legend()
    figure.savefig(path, dpi=110)
