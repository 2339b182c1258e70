"""Reading, checking, coding and splitting a table, against a bare Polars read of the same file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from bench.measure import in_turns, timed, write_results
from bench.tables import MEASURED, public
from diabgpu.data.load import load_cohort
from diabgpu.data.splits import assign_folds, hold_out
from diabgpu.data.synth import synth_batches
from diabgpu.data.write import write_batches
from diabgpu.options import ReadOptions


def main(size: str, out: Path) -> None:
    n_rows = 10_000_000 if size == "full" else 1_000_000
    rows = [_measure("EHR, CSV", source.path) for source in public("EHR")]
    with tempfile.TemporaryDirectory() as folder:
        for name, suffix, batches in (
            ("CSV", "csv", synth_batches(n_rows)),
            ("CSV with ids and dates", "csv", synth_batches(n_rows, ids=True, dates=True)),
            ("CSV, full precision", "csv", _jittered(n_rows)),
            ("Parquet", "parquet", synth_batches(n_rows)),
        ):
            path = Path(folder) / f"table.{suffix}"
            write_batches(batches, path)
            rows.append(_measure(f"synthetic, {name}", path))
    write_results("reading", rows, out)


def _measure(name: str, path: Path) -> dict[str, object]:
    read = pl.read_csv if path.suffix == ".csv" else pl.read_parquet
    cohort = load_cohort(path, ReadOptions())
    bare, ours = in_turns([lambda: len(read(path)), lambda: load_cohort(path, ReadOptions())])

    def split() -> None:
        held = hold_out(cohort, 0.25, 0)
        for repeat in range(3):
            assign_folds(cohort.labels[held.train], held.units, 5, repeat)

    return {
        "table": name,
        "rows": len(read(path)),
        "Polars read (s)": bare,
        "read, check and code (s)": ours,
        "ratio": ours / bare,
        "test split and 3 x 5 folds (s)": timed(split, repeats=1, warm_up=False).seconds,
    }


def _jittered(n_rows: int) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(0)
    for batch in synth_batches(n_rows):
        noise = {name: pl.Series(rng.lognormal(0, 0.01, len(batch))) for name in MEASURED}
        yield batch.with_columns(pl.col(name) * noise[name] for name in MEASURED)
