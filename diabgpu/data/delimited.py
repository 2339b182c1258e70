"""Read a text table in blocks, accounting for every line.

Polars pads a short row and lets a stray quote swallow the rows after it, both in silence. So each
block is checked against its count of lines and separators, and one that fails is mended and parsed
again. A clean block is parsed once.
"""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import IO, Any

import numpy as np
import polars as pl

from diabgpu.data.batch import Batch, Mode, Place, code_frame
from diabgpu.data.cells import Cells
from diabgpu.data.files import File
from diabgpu.data.header import find_header
from diabgpu.data.mend import FOOTER_LINES, MAX_LINES_IN_A_ROW, mend, totals_pattern
from diabgpu.data.names import counted
from diabgpu.errors import InputError

BLOCK_BYTES = 1 << 24
SAMPLE_BYTES = 1 << 20
SAMPLE_LINES = 200
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""A table is mostly digits: too few letters to tell one code page from another."""
MARKERS = ["NA", "NULL", "?"]

Types = Mapping[str, type[pl.DataType]]


class Delimited:
    """A CSV file, or one with tabs, semicolons or bars."""

    def __init__(self, file: File) -> None:
        import charset_normalizer

        self.file = file
        with file.open() as stream:
            head = stream.read(SAMPLE_BYTES)
        whole_lines = head if len(head) < SAMPLE_BYTES else head[: head.rfind(b"\n")]
        guesses = charset_normalizer.from_bytes(whole_lines, threshold=1, cp_isolation=ENCODINGS)
        # Bytes are hardly ever valid UTF-8 by chance, however odd the words that they spell.
        guess = min(guesses, key=lambda g: g.encoding != "utf_8", default=None)
        if guess is None:
            raise InputError(
                f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252. "
                "Save it as UTF-8 CSV, Parquet or Excel."
            )
        self.encoding = "utf_8_sig" if guess.encoding == "utf_8" else guess.encoding
        with self._text() as text:
            self.sample = list(islice(text, SAMPLE_LINES))
            self.is_native = guess.encoding == "utf_8" and text.newlines in ("\n", "\r\n")
        if not "".join(self.sample).strip(' \n\t,;|"'):
            raise InputError(f"{file.name} is empty. Check the export that made it.")
        self.header = find_header(self.sample, file.name)
        self.names, self.notes = self.header.names, list(self.header.notes)
        # Looking for markers slows Polars by half, so it is told only of those that the file uses.
        self.markers = [marker for marker in MARKERS if marker in "".join(self.sample[1:])]
        if guess.encoding == "cp1252":
            self.notes.append(
                f"{file.name}: read as Windows-1252. If its letters look wrong, save it as UTF-8"
            )

    def batches(self, names: Sequence[str], mode: Mode) -> Iterator[Batch]:
        line, n_read, blank = self.header.n_lines + 1, 0, list[int]()
        types = {} if mode == "verbatim" else self._number_types()
        for block in self._blocks():
            n_lines, n_read = _count(block, "\n") - 1, n_read + len(block)
            progress, columns = min(1.0, n_read / self.file.size), None
            if not self._has_other_rows(block):
                columns = self._read_on_gpu(block, n_lines, names) if mode == "gpu" else None
                columns = columns or self._read_clean(block, n_lines, names, types)
                if columns is None and types:
                    columns = self._read_clean(block, n_lines, names, {})
                    types = types if columns is None else _still_numbers(types, names, columns)
            if columns is not None:
                yield Batch(columns, Place(range(line, line + n_lines), "line"), progress)
            else:
                mended = mend(text := block[1:].decode(errors="replace"), self.header)
                blank += [line + offset for offset in mended.blank]
                if "\ufffd" in text:
                    self.notes.append(f"{self.file.name}: some bytes after line {line} are no text")
                if len(mended.lines):
                    columns = code_frame(self._parse(f"\n{mended.text}".encode(), {}), names)
                    place = Place(mended.lines + line, "line")
                    yield Batch(columns, place, progress, mended.faults)
            line += n_lines
        if blank:
            skipped = counted(len(blank), "blank line")
            self.notes.append(f"{self.file.name}: {skipped} skipped, from line {blank[0]}")

    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.file.open(), self.encoding, errors="replace")

    def _blocks(self) -> Iterator[bytes]:
        """Yield whole rows as UTF-8, after a line end, lest Polars take `x^` for zlib."""
        stream: IO[Any] = self.file.open() if self.is_native else self._text()
        as_bytes: Any = bytes if self.is_native else str.encode
        with stream:
            for _ in range(self.header.n_lines):
                stream.readline()
            while start := as_bytes(stream.read(BLOCK_BYTES)):
                parts = [b"\n", start, as_bytes(stream.readline())]
                quotes = (_count(start, '"') if b'"' in start else 0) + parts[-1].count(b'"')
                while quotes % 2 and len(parts) < MAX_LINES_IN_A_ROW:
                    parts.append(as_bytes(stream.readline()))
                    quotes += parts[-1].count(b'"')
                last = next(part for part in reversed(parts) if part)
                yield b"".join([*parts, b"\n" * (not last.endswith(b"\n"))])

    def _number_types(self) -> Types:
        """Return the columns whose first rows are plain numbers, which parse faster than text."""
        separator, types = self.header.separator, dict[str, type[pl.DataType]]()
        lines = self.sample[self.header.n_lines :]
        rows = [line.rstrip("\n").split(separator) for line in lines]
        # Where a file has decimal commas, 1.234 may be a thousand and more.
        has_commas = re.search(r"\d,\d" if separator != "," else r'"[\d.]+,\d+"', "".join(lines))
        whole = (row for row in rows if len(row) == len(self.names))
        for name, cells in zip(self.names, zip(*whole, strict=True), strict=False):
            text = " ".join(set(cells) - {"", *MARKERS}) + " "
            if re.fullmatch(r"(-?(0|[1-9]\d{0,17}) )+", text):
                types[name] = pl.Int64
            elif not has_commas and re.fullmatch(r"(-?(0|[1-9]\d{0,9})(\.\d+)?(e-\d+)? )+", text):
                types[name] = pl.Float64
        return types

    def _has_other_rows(self, block: bytes) -> bool:
        """Look for what has the shape of a row but is none: totals, and the header again."""
        last_lines = block[-(1 << 14) :].decode(errors="replace").splitlines()[-FOOTER_LINES:]
        has_totals = any(re.match(totals_pattern(self.header), line) for line in last_lines)
        return has_totals or self.header.line.encode() in block

    def _parse(self, block: bytes, types: Types) -> pl.DataFrame:
        return pl.read_csv(
            block,
            skip_lines=1,
            has_header=False,
            separator=self.header.separator,
            schema={name: types.get(name, pl.String) for name in self.names},
            null_values=[""] * (b'"' in block) + (self.markers if types else []) or None,
        )

    def _read_clean(
        self, block: bytes, n_lines: int, names: Sequence[str], types: Types
    ) -> list[Cells] | None:
        try:
            frame = self._parse(block, types)
        except pl.exceptions.PolarsError:
            return None
        if len(frame) != n_lines:
            return None
        # Only a row whose last cell is empty can be short or blank.
        if frame[self.names[-1]].has_nulls():
            separator = self.header.separator
            between = _count(block, separator)
            if b'"' in block:
                inside = pl.col(pl.String).str.count_matches(separator, literal=True).sum()
                between -= sum(sum(row) for row in frame.select(inside).rows())
            has_blank = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
            if has_blank or between != n_lines * (len(self.names) - 1):
                return None
        return code_frame(frame, names)

    def _read_on_gpu(self, block: bytes, n_lines: int, names: Sequence[str]) -> list[Cells] | None:
        """Parse and code with cuDF, which checks nothing, a block with no quotes or ragged rows."""
        import cudf

        separator = self.header.separator
        n_between = n_lines * (len(self.names) - 1)
        if b'"' in block or not block.isascii() or _count(block, separator) != n_between:
            return None
        frame = cudf.read_csv(
            io.BytesIO(block[1:].replace(b"\r\n", b"\n")),
            sep=separator,
            header=None,
            names=self.names,
            dtype=dict.fromkeys(self.names, "str"),
            keep_default_na=False,
            na_values=[""],
        )
        if len(frame) != n_lines or frame[self.names[-1]].isna().any():
            return None
        return [Cells.of_factorized(frame[name]) for name in names]


def _still_numbers(types: Types, names: Sequence[str], columns: Sequence[Cells]) -> Types:
    """Stop expecting numbers of the columns in which a block has shown something else."""
    return {
        name: types[name]
        for name, cells in zip(names, columns, strict=True)
        if name in types
        and cells.spellings.cast(types[name], strict=False).count() == cells.spellings.count()
    }


def _count(block: bytes, character: str) -> int:
    view, step = np.frombuffer(block, np.uint8), 1 << 18
    return sum(
        int(np.count_nonzero(view[start : start + step] == ord(character)))
        for start in range(0, len(view), step)
    )
