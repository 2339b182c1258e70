"""Open a path or a frame as one table that is read batch by batch."""

import csv
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import polars as pl

from diabgpu.data.batch import Batch, Mode, Place, Reader, code_frame
from diabgpu.data.cells import Cells
from diabgpu.data.delimited import Delimited
from diabgpu.data.files import EXCEL, PARQUET, File, files_of
from diabgpu.data.header import column_names
from diabgpu.data.names import counted, listed, match
from diabgpu.errors import InputError

BATCH_CELLS = 5 << 20
CUDF_BYTES = 1 << 28
"""Polars reads a smaller table in less time than it takes to import cuDF."""
_DAMAGE = (
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    csv.Error,
    EOFError,
    OSError,
    NotImplementedError,
)


def open_table(source: Any, sheet: str | None = None) -> Reader:
    """Open a file, a folder or glob of parts, or a Polars, pandas or cuDF frame."""
    if isinstance(source, str | Path):
        with _reading(str(source)):
            return Parts(files_of(source, sheet), sheet)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return PolarsFrame(source, "The frame")
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return IndexedFrame(source)
    raise InputError(
        f"Cannot read a {type(source).__name__}: pass a path, or a Polars, pandas or cuDF frame."
    )


class PolarsFrame:
    """A Polars frame, or a Parquet file, of which one slice at a time is in memory."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, name: str, path: Any = None) -> None:
        self.frame, self.path = frame.lazy(), path
        self.stored = self.frame.collect_schema().names()
        self.names, self.notes = column_names(self.stored, name), list[str]()

    def batches(self, names: Sequence[str], mode: Mode) -> Iterator[Batch]:
        stored = [self.stored[self.names.index(name)] for name in names]
        n_rows = self.frame.select(pl.len()).collect().item()
        on_gpu = mode == "gpu" and self.path is not None and self._has_plain_types(stored)
        for rows in _slices(n_rows, len(names)):
            if on_gpu:
                import cudf

                frame = cudf.read_parquet(
                    str(self.path),
                    columns=stored,
                    skip_rows=rows.start,
                    nrows=len(rows),
                    use_pandas_metadata=False,
                )
                columns = [Cells.of_factorized(frame[name]) for name in stored]
            else:
                part = self.frame.select(pl.nth([self.stored.index(name) for name in stored]))
                columns = code_frame(part.slice(rows.start, len(rows)).collect(), stored)
            yield Batch(columns, Place(range(rows.start + 1, rows.stop + 1)), rows.stop / n_rows)

    def _has_plain_types(self, stored: Sequence[str]) -> bool:
        """cuDF reads dates, time zones, decimals and nested types otherwise than Polars does."""
        schema = self.frame.collect_schema()
        return all(
            dtype.is_integer() or dtype.is_float() or dtype in (pl.String, pl.Boolean)
            for dtype in map(schema.__getitem__, stored)
        )


class IndexedFrame:
    """A pandas or cuDF frame. A named index counts as a column."""

    def __init__(self, frame: Any) -> None:
        named = [name for name in frame.index.names if name and name not in frame.columns]
        self.frame = frame.reset_index(level=named) if named else frame
        self.names = column_names([str(name) for name in self.frame.columns], "The frame")
        self.notes = list[str]()

    def batches(self, names: Sequence[str], mode: Mode) -> Iterator[Batch]:
        n_rows = len(self.frame)
        for rows in _slices(n_rows, len(names)):
            part = self.frame.iloc[rows.start : rows.stop]
            columns = [Cells.of_factorized(part.iloc[:, self.names.index(n)]) for n in names]
            yield Batch(columns, Place(range(rows.start + 1, rows.stop + 1)), rows.stop / n_rows)


class Parts:
    """Files that together hold one table. The largest sets the columns; parts bind by name."""

    def __init__(self, files: Sequence[File], sheet: str | None) -> None:
        largest = max(files, key=lambda file: file.size)
        main = _open_file(largest, sheet)
        self.parts: list[tuple[File, Reader]] = []
        self.own_notes: list[str] = []
        for file in files:
            try:
                reader = main if file is largest else _open_file(file, sheet)
                shared = sum(match(name, reader.names) is not None for name in main.names)
            except InputError:
                # A read-me may lie beside the parts, but a broken part must not go unnoticed.
                if file.suffix == largest.suffix or file.suffix != ".txt":
                    raise
                shared = 0
            if shared > len(main.names) / 2:
                self.parts.append((file, reader))
            else:
                self.own_notes.append(f"{file.name} was skipped: it has other columns")
        if len(files) > 1:
            first = self.parts[0][0].name
            self.own_notes.append(f"Read {counted(len(self.parts), 'file')}, from {first}")
        partitions = [name for name in _partition(largest) if name not in main.names]
        self.names = partitions + main.names

    @property
    def notes(self) -> list[str]:
        return self.own_notes + [note for _, reader in self.parts for note in reader.notes][:10]

    def batches(self, names: Sequence[str], mode: Mode) -> Iterator[Batch]:
        for file, reader in self.parts:
            held = [*reader.names, *_partition(file).keys() - reader.names]
            if lacking := [name for name in names if not match(name, held)]:
                raise InputError(
                    f"{file.name} lacks {listed(lacking)}, which other parts have. Give every part "
                    "the same columns, or name one file (in a zip archive, with --sheet)."
                )
        total, done = sum(file.size for file, _ in self.parts), 0
        if mode == "gpu" and not _is_cudf_worthwhile(total):
            mode = "cpu"
        for file, reader in self.parts:
            own = {name: found for name in names if (found := match(name, reader.names))}
            with _reading(file.name):
                for batch in reader.batches(list(own.values()), mode):
                    columns = dict(zip(own, batch.columns, strict=True))
                    for name, value in _partition(file).items():
                        cells = Cells(pl.Series([value]), np.zeros(len(batch), np.uint8))
                        columns.setdefault(name, cells)
                    yield Batch(
                        [columns[name] for name in names],
                        replace(batch.place, file=file.name if len(self.parts) > 1 else ""),
                        (done + batch.progress * file.size) / total,
                        batch.faults,
                    )
            done += file.size


def _is_cudf_worthwhile(n_bytes: int) -> bool:
    return "cudf" in sys.modules or (n_bytes >= CUDF_BYTES and find_spec("cudf") is not None)


def _open_file(file: File, sheet: str | None) -> Reader:
    with _reading(file.name):
        with file.open() as stream:
            is_parquet = stream.read(4) == b"PAR1"
        if is_parquet or file.suffix in PARQUET:
            frame = pl.scan_parquet(file.whole(), glob=False, hive_partitioning=False)
            return PolarsFrame(frame, file.name, file.path)
        return _open_sheet(file, sheet) if file.suffix in EXCEL else Delimited(file)


def _open_sheet(file: File, sheet: str | None) -> Reader:
    """Turn a sheet into CSV, so that titles, units and totals are found as in any text file."""
    import fastexcel

    try:
        book = fastexcel.read_excel(file.whole())
        name = match(sheet, book.sheet_names) if sheet else book.sheet_names[0]
        if name is None:
            raise InputError(
                f"{file.name} has no sheet '{sheet}'. Its sheets are {listed(book.sheet_names)}."
            )
        cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    except fastexcel.FastExcelError as error:
        raise _damaged(file.name, error) from None
    text = io.BytesIO()
    cells.write_csv(text, include_header=False, include_bom=True)
    others = [other for other in book.sheet_names if other != name]
    if cells.width < 2 and others:
        raise InputError(
            f"The sheet '{name}' of {file.name} holds no table. Name one of {listed(others)} "
            "with --sheet."
        )
    reader = Delimited(File.of_bytes(file.name, text.getvalue()))
    if others and not sheet:
        reader.notes.append(f"{file.name}: read the sheet '{name}', not {listed(others)}")
    return reader


def _partition(file: File) -> dict[str, str]:
    """Return the columns that Spark and Hive write as folders, such as `site=north/`."""
    folders = PurePath(file.name).parent.parts
    return {key: value for key, mark, value in (f.partition("=") for f in folders) if mark}


def _slices(n_rows: int, n_columns: int) -> Iterator[range]:
    step = 1 << min(20, max(16, (BATCH_CELLS // max(n_columns, 1)).bit_length() - 1))
    return (range(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise _damaged(name, error) from None


def _damaged(name: str, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(
        f"{name} cannot be read ({cause}). Check that it is whole, or export it again."
    )
