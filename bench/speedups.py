"""Ratios within one scaling run: diabgpu against itself, with more workers or on a GPU."""

import polars as pl

_SAME_WORK = ["sweep", "job", "rows", "columns"]


def by_workers(results: pl.DataFrame) -> pl.DataFrame:
    """Compare each number of workers with one, for the whole command and for its fits alone."""
    times = pl.col("seconds", "fit_seconds")
    alone = times.filter(pl.col("workers") == 1).first().over("job", "device")
    ratios = (alone / times).name.map(lambda name: name.replace("seconds", "speedup"))
    return results.filter(sweep="workers").select("job", "device", "rows", "workers", times, ratios)


def by_device(results: pl.DataFrame) -> pl.DataFrame:
    """Compare all the GPUs with all the CPUs, on the same work."""
    sides = results.filter(pl.col("sweep") != "workers").pivot(
        "device", index=_SAME_WORK, values=["seconds", "auc"]
    )
    return sides.with_columns(gpu_speedup=pl.col("seconds_cpu") / pl.col("seconds_gpu"))


def crossovers(results: pl.DataFrame) -> pl.DataFrame:
    """Give each job's fewest rows from which the GPU won every time, or null if there are none."""
    rows = pl.col("rows")
    last_lost = rows.filter(pl.col("gpu_speedup") <= 1).max().fill_null(0)
    jobs = by_device(results).filter(sweep="rows").group_by("job", maintain_order=True)
    return jobs.agg(gpu_wins_from_rows=rows.filter(rows > last_lost).min())
