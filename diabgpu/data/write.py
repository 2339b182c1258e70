"""Write batches of rows to one CSV or Parquet file, holding only a few at a time."""

import gzip
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from diabgpu.errors import InputError

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".parquet")
_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_PLAIN_NUMBER = r"^-\d+(\.\d+)?$"


def check_suffix(path: Path) -> None:
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"Cannot write {path}: its name must end in {' or '.join(SUFFIXES)}.")


def write_batches(batches: Iterator[pl.DataFrame], path: Path) -> None:
    """Write at least one batch in the format that the name of `path` asks for."""
    name = path.name.lower()
    if name.endswith(".parquet"):
        _write_parquet(batches, path)
        return
    file: Any = gzip.GzipFile(path, "wb", 1) if name.endswith(".gz") else path.open("wb")
    with file:
        for index, batch in enumerate(batches):
            header = pl.DataFrame({"name": batch.columns}).select(_as_text(pl.all()))["name"]
            safe = batch.with_columns(_as_text(pl.col(pl.String)))
            safe.columns = header.to_list()
            separator = "\t" if name.endswith(".tsv") else ","
            safe.write_csv(file, include_header=index == 0, separator=separator)


def _as_text(cells: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    runs = cells.str.contains(_FORMULA) & ~cells.str.contains(_PLAIN_NUMBER)
    return pl.when(runs).then("'" + cells).otherwise(cells).name.keep()


def _write_parquet(batches: Iterator[pl.DataFrame], path: Path) -> None:
    first, failures = next(batches), list[InputError]()

    def source(*_: object) -> Iterator[pl.DataFrame]:
        # Polars would wrap the error in one of its own.
        try:
            yield from (batch.cast(first.schema) for batch in chain([first], batches))
        except InputError as error:
            failures.append(error)

    register_io_source(source, schema=first.schema).sink_parquet(path)
    if failures:
        raise failures[0]
