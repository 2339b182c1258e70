"""Read a text table in blocks, accounting for every line.

Polars pads a short row and lets a stray quote swallow the rows after it, both in silence. So each
block is checked against its count of lines and separators, and one that fails is mended line by
line and parsed again. A clean block is parsed once.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import polars as pl

from diabgpu.data.batch import Batch, Place, code_frame
from diabgpu.data.cells import Cells
from diabgpu.data.files import File
from diabgpu.data.header import find_header
from diabgpu.data.names import counted
from diabgpu.errors import InputError

BLOCK_CHARACTERS = 1 << 24
SAMPLE_BYTES = 1 << 20
SAMPLE_LINES = 200
MAX_LINES_IN_A_ROW = 500
ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "gb18030", "cp932", "cp949"]
_SUMMARY = r"(?i)^\W*((grand |sub)?totals?|sum|average|mean)\W*?{separator}"


@dataclass
class _Mended:
    """A block in which every row has the right number of cells."""

    text: str
    lines: np.ndarray
    """The line of the block on which each row starts."""
    faults: dict[int, str] = field(default_factory=dict)
    blank: list[int] = field(default_factory=list)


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
            raise InputError(f"{file.name} is not a text table. Save it as UTF-8 CSV or Parquet.")
        self.encoding = "utf_8_sig" if guess.encoding == "utf_8" else guess.encoding
        with self._text() as text:
            lines = list(islice(text, SAMPLE_LINES))
        if not "".join(lines).strip(' \n\t,;|"'):
            raise InputError(f"{file.name} is empty. Check the export that made it.")
        self.header = find_header(lines, file.name)
        self.names, self.notes = self.header.names, list(self.header.notes)
        self.header_line = lines[self.header.n_lines - 1].rstrip("\n")
        self.summary = _SUMMARY.format(separator=re.escape(self.header.separator))

    def batches(self, names: Sequence[str], on_gpu: bool) -> Iterator[Batch]:
        line, n_read, blank, undecoded = self.header.n_lines + 1, 0, list[int](), False
        for text in self._blocks():
            block = text.encode()
            n_lines, n_read = _count(block, "\n"), n_read + len(block)
            progress = min(1.0, n_read / self.file.size)
            undecoded |= "\ufffd" in text
            columns = None
            if not self._has_other_rows(text):
                columns = self._read_on_gpu(block, n_lines, names) if on_gpu else None
                columns = columns or self._read_clean(block, n_lines, names)
            if columns is not None:
                yield Batch(columns, Place(range(line, line + n_lines), "line"), progress)
            else:
                mended = self._mend(text)
                blank += [line + offset for offset in mended.blank]
                if len(mended.lines):
                    columns = code_frame(self._parse(mended.text.encode()), names)
                    yield Batch(
                        columns, Place(mended.lines + line, "line"), progress, mended.faults
                    )
            line += n_lines
        if blank:
            skipped = counted(len(blank), "blank line")
            self.notes.append(f"{self.file.name}: {skipped} skipped, from line {blank[0]}")
        if undecoded:
            self.notes.append(f"{self.file.name}: bytes that are not UTF-8 were read as \ufffd")

    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.file.open(), self.encoding, errors="replace")

    def _blocks(self) -> Iterator[str]:
        with self._text() as stream:
            for _ in range(self.header.n_lines):
                stream.readline()
            while text := stream.read(BLOCK_CHARACTERS):
                rest = [stream.readline()]
                quotes = (text.count('"') if '"' in text else 0) + rest[0].count('"')
                while quotes % 2 and len(rest) < MAX_LINES_IN_A_ROW:
                    rest.append(stream.readline())
                    quotes += rest[-1].count('"')
                text += "".join(rest)
                yield text if text.endswith("\n") else text + "\n"

    def _has_other_rows(self, text: str) -> bool:
        """Look for what has the shape of a row but is none: totals, and the header again."""
        last_lines = text[-(1 << 14) :].splitlines()[-5:]
        return any(re.match(self.summary, line) for line in last_lines) or self.header_line in text

    def _parse(self, block: bytes) -> pl.DataFrame:
        return pl.read_csv(
            # Polars takes a block that happens to start like a zlib stream for one.
            b"\n" + block,
            skip_lines=1,
            has_header=False,
            separator=self.header.separator,
            schema=dict.fromkeys(self.names, pl.String),
            null_values="",
        )

    def _read_clean(self, block: bytes, n_lines: int, names: Sequence[str]) -> list[Cells] | None:
        try:
            frame = self._parse(block)
        except pl.exceptions.PolarsError:
            return None
        if len(frame) != n_lines:
            return None
        # Only a row whose last cell is empty can be short or blank.
        if frame[self.names[-1]].has_nulls():
            separator = self.header.separator
            between = _count(block, separator)
            if b'"' in block:
                inside = pl.all().str.count_matches(separator, literal=True).sum()
                between -= sum(frame.select(inside).row(0))
            blank = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
            if blank or between != n_lines * (len(self.names) - 1):
                return None
        return code_frame(frame, names)

    def _read_on_gpu(self, block: bytes, n_lines: int, names: Sequence[str]) -> list[Cells] | None:
        """Parse and code with cuDF, which checks nothing, a block with no quotes or ragged rows."""
        import cudf

        separator = self.header.separator
        if b'"' in block or _count(block, separator) != n_lines * (len(self.names) - 1):
            return None
        frame = cudf.read_csv(
            io.BytesIO(block),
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

    def _mend(self, text: str) -> _Mended:
        """Rewrite the odd lines of a block. A malformed row keeps its place and its first cell."""
        separator, width = self.header.separator, len(self.names)
        lines = text.split("\n")[:-1]
        mark = re.escape(separator) if separator != "\t" else r"\t"
        series = pl.Series(lines, dtype=pl.String)
        unquoted = series.str.replace_all(rf'(^|{mark})"([^"]|"")*"', "${1}\0")
        odd = (
            (unquoted.str.count_matches(separator, literal=True) != width - 1)
            | unquoted.str.contains(rf'"|\x00[^{mark}]')
            | ~series.str.contains(rf'[^\s"{mark}]')
            | series.str.contains(self.summary)
            | series.str.contains(self.header_line, literal=True)
        )
        kept, causes, blank = np.ones(len(lines), bool), {}, []
        for at in odd.arg_true().to_list():
            if not kept[at]:
                continue
            cells, n_lines = self._record(lines, at)
            kept[at + 1 : at + n_lines] = False
            if cells is not None and not "".join(cells).strip(" \t\x1a\0`"):
                kept[at] = False
                blank.append(at)
                continue
            if cause := self._fault(cells, lines[at], len(lines) - at):
                causes[at], cells = cause, (cells or lines[at].split(separator))[:1]
            cells = ((cells or []) + [""] * width)[:width]
            lines[at] = separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)
        starts = np.flatnonzero(kept)
        faults = {int(np.searchsorted(starts, at)): cause for at, cause in causes.items()}
        return _Mended("\n".join(lines[at] for at in starts.tolist()) + "\n", starts, faults, blank)

    def _record(self, lines: list[str], at: int) -> tuple[list[str] | None, int]:
        """Return the cells of the row that starts at line `at`, and how many lines it takes."""
        separator = self.header.separator
        following = (lines[i] + "\n" for i in range(at, min(at + MAX_LINES_IN_A_ROW, len(lines))))
        reader = csv.reader(following, delimiter=separator, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error:
            return None, 1
        taken = lines[at : at + reader.line_num]
        if len(taken) == 1 and not (cells and cells[-1].endswith("\n")):
            return cells, 1
        # A note may hold line breaks, but a quote that spans two whole rows is a stray one.
        whole = sum(line.count(separator) >= len(self.names) - 1 for line in taken)
        closed = "".join(taken).count('"') % 2 == 0
        if closed and whole < 2 and len(cells) == len(self.names):
            return cells, len(taken)
        return None, 1

    def _fault(self, cells: list[str] | None, line: str, from_end: int) -> str:
        if cells is None:
            return "a quote that is never closed"
        if [cell.strip("\ufeff ") for cell in cells] == self.header.cells:
            return "a repeat of the header"
        if from_end <= 5 and re.match(self.summary, line):
            return "a row of totals"
        named = max(i for i, name in enumerate(self.names) if not name.startswith("Unnamed: ")) + 1
        if len(cells) < named:
            return "fewer cells than the header"
        return "more cells than the header" if "".join(cells[len(self.names) :]).strip() else ""


def _count(block: bytes, character: str) -> int:
    view, step = np.frombuffer(block, np.uint8), 1 << 18
    return sum(
        int(np.count_nonzero(view[start : start + step] == ord(character)))
        for start in range(0, len(view), step)
    )
