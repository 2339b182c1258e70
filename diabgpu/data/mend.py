"""Rewrite the odd lines of a text table, so that every row has as many cells as the header."""

import csv
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from diabgpu.data.header import Header

MAX_LINES_IN_A_ROW = 500
FOOTER_LINES = 5


@dataclass(frozen=True)
class Mended:
    """A block that Polars can parse. A malformed row keeps its place, and only its first cell."""

    text: str
    lines: np.ndarray
    """The line of the original block on which each row starts."""
    faults: dict[int, str]
    blank: list[int]


def totals_pattern(header: Header) -> str:
    """Match the start of a line that sums up the rows above it."""
    return rf"(?i)^\W*((grand |sub)?totals?|sum|average|mean)\W*?[{header.separator}]"


def mend(text: str, header: Header) -> Mended:
    """Pick out the odd lines all at once, then read those alone with Python's `csv`."""
    separator, width = header.separator, len(header.names)
    lines = re.sub("\r\n?", "\n", text).split("\n")[:-1]
    series = pl.Series(lines, dtype=pl.String)
    unquoted = series.str.replace_all(rf'(^|[{separator}])"([^"]|"")*"', "${1}\0")
    odd = (
        (unquoted.str.count_matches(separator, literal=True) != width - 1)
        | unquoted.str.contains(rf'"|\x00[^{separator}]')
        | ~series.str.contains(rf'[^\s"{separator}]')
        | series.str.contains(totals_pattern(header))
        | series.str.contains(header.line, literal=True)
    )
    kept, causes, blank = np.ones(len(lines), bool), {}, []
    for at in odd.arg_true().to_list():
        if not kept[at]:
            continue
        cells, n_lines = _record(lines, at, header)
        kept[at + 1 : at + n_lines] = False
        if cells is not None and not "".join(cells).strip(" \t\x1a\0`"):
            kept[at] = False
            blank.append(at)
            continue
        if cause := _fault(cells, lines[at], len(lines) - at, header):
            causes[at], cells = cause, (cells or lines[at].split(separator))[:1]
        cells = ((cells or []) + [""] * width)[:width]
        lines[at] = separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)
    starts = np.flatnonzero(kept)
    faults = {int(np.searchsorted(starts, at)): cause for at, cause in causes.items()}
    return Mended("\n".join(lines[at] for at in starts.tolist()) + "\n", starts, faults, blank)


def _record(lines: list[str], at: int, header: Header) -> tuple[list[str] | None, int]:
    """Return the cells of the row that starts at line `at`, and how many lines it takes."""
    following = (lines[i] + "\n" for i in range(at, min(at + MAX_LINES_IN_A_ROW, len(lines))))
    reader = csv.reader(following, delimiter=header.separator, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None, 1
    taken = lines[at : at + reader.line_num]
    if len(taken) == 1 and not (cells and cells[-1].endswith("\n")):
        return cells, 1
    # A note may hold line breaks, but a quote that spans two whole rows is a stray one.
    whole = sum(line.count(header.separator) >= len(header.names) - 1 for line in taken)
    closed = "".join(taken).count('"') % 2 == 0
    if closed and whole < 2 and len(cells) == len(header.names):
        return cells, len(taken)
    return None, 1


def _fault(cells: list[str] | None, line: str, from_end: int, header: Header) -> str:
    if cells is None:
        return "a quote that is never closed"
    if line.lstrip("\ufeff") == header.line:
        return "a repeat of the header"
    if from_end <= FOOTER_LINES and re.match(totals_pattern(header), line):
        return "a row of totals"
    if len(cells) < header.n_named:
        return "fewer cells than the header"
    return "more cells than the header" if "".join(cells[len(header.names) :]).strip() else ""
