"""Read a labelled table into a `Cohort`."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from diabgpu.data.cohort import Account, Cohort
from diabgpu.data.schema import Field, Schema
from diabgpu.data.table import Column, Table
from diabgpu.device import Device
from diabgpu.options import ReadOptions

CPU = Device()


def load_cohort(
    source: Any,
    options: ReadOptions,
    *,
    device: Device = CPU,
    schema: Schema | None = None,
    hashes: bool = False,
) -> Cohort:
    """Read `source`, a path or a frame."""
    frame = source
    if isinstance(source, str | Path):
        read = pl.read_parquet if str(source).endswith(".parquet") else pl.read_csv
        frame = read(source)
    frame = pl.DataFrame(frame)
    target = schema.target if schema else options.target or frame.columns[-1]
    columns = []
    for series in frame.drop(target, *options.drop):
        if series.dtype.is_numeric():
            columns.append(Column.from_numbers(series.name, series.cast(pl.Float64).to_numpy()))
        else:
            levels = series.unique().sort()
            codes = series.cast(pl.Enum(levels)).to_physical().to_numpy()
            columns.append(Column(series.name, levels.to_numpy().astype(str), codes))
    fields = [Field(c.name, kind="category" if c.is_category else "number") for c in columns]
    labels = frame[target].cast(pl.String).is_in(["1", "Yes", "Positive"]).to_numpy()
    return Cohort(
        Schema((*fields, Field(target, "target", "flag")), ("1",), ("0",)),
        Table(tuple(columns)),
        labels.astype(np.uint8),
        Account(len(frame), len(frame)),
        Table(tuple(c for c in columns if c.name.lower() in ("age", "gender"))),
    )
