"""Find the column names among the first lines of a sheet or a text file."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from diabgpu.data.names import listed
from diabgpu.data.parse import UNKNOWNS
from diabgpu.errors import InputError

MAX_COLUMNS = 5_000
SEPARATORS = "\t;|,"
HEADER_WITHIN = 50
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Header:
    """The layout of a text table."""

    separator: str
    names: list[str]
    line: str
    """The header as written."""
    n_lines: int
    """The lines before the first row of data."""
    notes: list[str]

    @cached_property
    def n_named(self) -> int:
        """The columns up to the last that has a name. A row need not fill the rest."""
        return max(
            (i for i, name in enumerate(self.names, 1) if "Unnamed: " not in name), default=0
        )


def find_header(lines: Sequence[str], file: str) -> Header:
    """Take the first row that is about as full as the data below it, and is made of words."""
    if any(line.lower().startswith("@attribute") for line in lines):
        return _arff_header(lines, file)
    separator = _separator(lines, file)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    ends = [0, *(line for _, line in rows)]
    rows = [(cells, line) for cells, line in rows if any(cells)]
    at = _header_row([cells for cells, _ in rows])
    cells, n_lines = rows[at]
    line = "".join(lines[ends[ends.index(n_lines) - 1] : n_lines]).rstrip("\n")
    below = [row for row, _ in rows[at + 1 :]]

    if _holds_values(cells, below):
        raise InputError(
            f"{file} has no header: line {n_lines} holds values where the column names should be. "
            "Add a first line that names each column."
        )
    notes = [f"{file}: the header is on line {n_lines}; the lines above it were skipped"] * (at > 0)
    if len(below) > 1 and _is_caption(below[0], below[1:]):
        n_lines, below = rows[at + 1][1], below[1:]
        notes.append(f"{file}: line {n_lines} holds units or captions, and was skipped")

    names = list(cells)
    if (
        below
        and sum(len(row) == len(names) + 1 and row[-1] != "" for row in below) > len(below) / 2
    ):
        names.insert(0, "")  # R's write.table gives the row names no heading.
    return Header(separator, column_names(names, file), line, n_lines, notes)


def column_names(cells: Sequence[str], file: str) -> list[str]:
    """Tidy the names, number the columns that have none, and refuse a repeat."""
    names = [" ".join(cell.split()) or f"Unnamed: {i}" for i, cell in enumerate(cells)]
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{file} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export fewer columns, with one row for each patient or visit."
        )
    if repeats := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{file} repeats the column name {listed(repeats)}. Rename or remove one.")
    return names


def _arff_header(lines: Sequence[str], file: str) -> Header:
    """Weka's and OpenML's files list the names, one a line, and then `@data`."""
    end = next((i for i, line in enumerate(lines, 1) if line.strip().lower() == "@data"), 0)
    if not end:
        raise InputError(f"{file} has no @data in its first {len(lines)} lines. Save it as CSV.")
    found = re.findall(r"""(?im)^@attribute\s+(?:["'](.+?)["']|(\S+))""", "".join(lines[:end]))
    return Header(",", column_names(["".join(name) for name in found], file), "@data", end, [])


def _holds_values(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Say whether most `cells` are numbers, or words that their columns go on to repeat."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if len(numbers) > len(cells) / 2:  # Unless they number the columns.
        return numbers != sorted(set(numbers), key=lambda n: (len(n), n))
    words = [(i, cell) for i, cell in enumerate(cells) if cell and cell not in numbers]
    rows = [row for row in below if len(row) == len(cells)]
    n_repeated = sum(sum(row[i] == word for row in rows) > 2 for i, word in words)
    # Without a number it may be a header still: a form's tick is often the column's own name.
    return bool(numbers) and len(numbers) + n_repeated > len(cells) / 2


def _separator(lines: Sequence[str], file: str) -> str:
    # Titles and ragged rows defeat the sniffer, so it is shown the line with the most names.
    wordiest = max(
        lines[:HEADER_WITHIN],
        key=lambda line: (
            len(re.findall(rf"[{SEPARATORS}](?=\W*[^\W\d])|(?<=\d)[\t;|]|,$", line))
            + any(mark in line for mark in SEPARATORS)
        ),
    )
    sniffer, sample = csv.Sniffer(), "".join(lines)
    # Commas also stand in names, numbers and prose, so they count for less.
    sniffer.preferred = sorted(SEPARATORS, key=lambda s: -sample.count(s) / (2 if s == "," else 1))
    try:
        return sniffer.sniff(re.sub(r'"[^"]*"|["\']', "", wordiest), SEPARATORS).delimiter
    except csv.Error:
        if len(wordiest.split()) <= 2 and wordiest.strip().isprintable():
            return ","  # A single column.
        raise InputError(
            f"{file} does not look like a table: no commas, semicolons, tabs or bars separate its "
            "columns. Save it as CSV, Parquet or Excel."
        ) from None


def _header_row(rows: Sequence[Sequence[str]]) -> int:
    """A title or a row of group names fills fewer cells; a header may leave an index unnamed."""
    filled = [sum(map(bool, cells)) for cells in rows]
    lengths = sorted(len(cells) for cells in rows if len(cells) > 1) or [1]
    width = min(max(filled), lengths[len(lengths) // 2])
    at = next(i for i, count in enumerate(filled) if count >= max(0.8 * width - 0.5, min(width, 2)))
    while rows[at][0].startswith("#") and at + 2 < len(rows):
        # A comment, unless data follow: NumPy writes the header as one, and `#` may be a name.
        if not rows[at + 1][0].startswith("#") and (rows[at][0] == "#" or _n_numbers(rows[at + 1])):
            break
        at += 1
    is_next_fuller = at + 2 < len(rows) and filled[at + 1] > filled[at]
    return at + (is_next_fuller and not _n_numbers(rows[at + 1]) and _n_numbers(rows[at + 2]) > 1)


def _n_numbers(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _is_caption(cells: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Say whether `cells` hold units, or words, where the next of `rows` has numbers."""
    if not "".join(cells).strip("-+ "):
        return True
    above = [cell for cell, below in zip(cells, rows[0], strict=False) if _NUMBER.fullmatch(below)]
    words = [c for c in above if re.match(r"[(\[]?[^\W\d]|%", c) and c.lower() not in UNKNOWNS]
    # A patient whose labs all failed still shares a sex, say, with the next.
    shared = {a for row in rows[:5] for a, b in zip(cells, row, strict=False) if a == b}
    is_patient = _n_numbers(cells) or any(cell.lower() not in UNKNOWNS for cell in shared)
    return not is_patient and len(set(words)) > max(1, len(above) // 4)
