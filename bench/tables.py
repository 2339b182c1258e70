"""The tables that benchmarks run on: public ones where present, and synthetic ones of any shape."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from diabgpu.data.synth import synth_batches

MEASURED = ("age", "bmi", "HbA1c_level", "blood_glucose_level")
PUBLIC: dict[str, tuple[str, dict[str, str]]] = {
    "EHR": ("ehr100k.csv", {}),
    "PIMA": ("pima.csv", {}),
    "DiaHealth": ("diahealth.csv", {}),
    "BRFSS": ("as-saved/brfss2015_012.csv.zip", {"target": "Diabetes_012", "positive": "2"}),
    "hospital extract": (
        "as-saved/uci130_dataset_diabetes.zip",
        {"target": "readmitted", "positive": "<30", "group": "patient_nbr"},
    ),
}


@dataclass(frozen=True)
class Source:
    """A file, and the options that `train` needs for it."""

    name: str
    path: Path
    options: dict[str, Any] = field(default_factory=dict)


def public(*names: str) -> list[Source]:
    """Return those of the named public tables that are in the folder DIABGPU_DATA."""
    folder = Path(os.environ.get("DIABGPU_DATA", "."))
    sources = [Source(name, folder / PUBLIC[name][0], PUBLIC[name][1]) for name in names]
    for source in sources:
        if not source.path.exists():
            print(f"Skipping {source.name}: DIABGPU_DATA does not hold {source.path.name}")
    return [source for source in sources if source.path.exists()]


def main_table(folder: Path) -> Source:
    """Return the EHR table, or a synthetic one of its size."""
    return (public("EHR") or [synthetic(folder, 100_000)])[0]


def synthetic(
    folder: Path, n_rows: int, n_columns: int = 8, missing: float = 0.0, jitter: bool = False
) -> Source:
    """Write the demo cohort as Parquet, with more lab columns, holes or full-precision values."""
    traits = [f"{n_rows:,} rows", f"{n_columns} columns"]
    traits += [f"{missing:.0%} missing"] * bool(missing) + ["full precision"] * jitter
    path, rng = (
        folder / f"{n_rows}-{n_columns}-{missing}-{jitter}.parquet",
        np.random.default_rng(1),
    )
    if not path.exists():
        import pyarrow.parquet

        batches = (_vary(b, n_columns, missing, jitter, rng) for b in synth_batches(n_rows, seed=1))
        first = next(batches).to_arrow()
        with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for batch in batches:
                writer.write_table(batch.to_arrow())
    return Source(f"synthetic, {', '.join(traits)}", path)


def _vary(
    frame: pl.DataFrame, n_columns: int, missing: float, jitter: bool, rng: np.random.Generator
) -> pl.DataFrame:
    n_rows, outcome = len(frame), frame["diabetes"].to_numpy()
    measured = {name: frame[name].to_numpy() for name in MEASURED}
    for index in range(n_columns - 8):
        shift = 0.2 * outcome * (index % 4 == 0)
        values = np.exp((rng.normal(size=n_rows) + shift) * (0.1 + index % 5 / 8)) * 30
        measured[f"lab_{index}"] = values.round(index % 3)
    for name, values in measured.items():
        if jitter:
            values = values * np.exp(rng.normal(0, 0.01, n_rows))
        if missing:
            values = np.where(rng.random(n_rows) < missing, np.nan, values)
        frame = frame.with_columns(pl.Series(name, values, nan_to_null=True))
    return frame.select(pl.exclude("diabetes"), "diabetes")
