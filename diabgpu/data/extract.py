"""A whole source in coded form, and the ledger of the rows that are set aside."""

from collections.abc import Sequence

import numpy as np

from diabgpu.budget import free_memory
from diabgpu.data.batch import Mode, Place, Reader
from diabgpu.data.cells import Cells
from diabgpu.data.cohort import Account, SetAside
from diabgpu.data.names import counted
from diabgpu.errors import InputError
from diabgpu.threads import in_threads

MAX_ROWS = 2_000_000_000
MAX_MALFORMED_SHARE = 0.05
ALWAYS_TOLERATED = 3
"""Malformed rows that even a tiny file may have, such as a footer."""
LINES_SHOWN = 5
WORKING_COPIES = 2
"""Reading holds each column twice at its peak: as spellings, and as values."""


class Extract:
    """The named columns of `reader`. Malformed rows are set aside from the start."""

    def __init__(self, reader: Reader, names: Sequence[str], mode: Mode = "cpu") -> None:
        self._places: list[Place] = []
        self._set_aside: list[SetAside] = []
        self.kept: np.ndarray | None = None
        """Which rows are still in use, or None for all."""
        self.n_rows = held = 0
        parts: dict[str, list[Cells]] = {name: [] for name in names}
        faults: dict[str, list[int]] = {}
        for batch in reader.batches(names, mode):
            for name, cells in zip(names, batch.columns, strict=True):
                parts[name].append(cells)
                held += cells.codes.nbytes + int(cells.spellings.estimated_size())
            for row, cause in batch.faults.items():
                faults.setdefault(cause, []).append(self.n_rows + row)
            self._places.append(batch.place)
            self.n_rows += len(batch)
            _check_size(self.n_rows / batch.progress, held / batch.progress, held)
        check_rows(self.n_rows)
        joined = in_threads(lambda name: Cells.concat(parts.pop(name)), names, self.n_rows)
        self.columns = dict(zip(names, joined, strict=True))
        self.notes = reader.notes

        for cause, rows in faults.items():
            malformed = np.zeros(self.n_rows, bool)
            malformed[rows] = True
            self.set_aside(malformed, cause)
        account = self.account
        check_rows(self.n_rows, account.rows_read - account.rows_used, account.set_aside)

    @property
    def account(self) -> Account:
        n_left = sum(entry.rows for entry in self._set_aside)
        return Account(self.n_rows, self.n_rows - n_left, tuple(self._set_aside))

    def set_aside(self, rows: np.ndarray, cause: str) -> None:
        """Stop using the marked `rows`. A row that is already set aside keeps its first cause."""
        rows = rows if self.kept is None else rows & self.kept
        if rows.any():
            count = int(np.count_nonzero(rows))
            self._set_aside.append(SetAside(cause, count, self._first_places(rows)))
            self.kept = ~rows if self.kept is None else self.kept & ~rows

    def first_place(self, rows: np.ndarray) -> str:
        """Return where the first of the marked `rows` is, of those in use; they are numbered so."""
        row = int(rows.argmax())
        return self._place(row if self.kept is None else int(np.flatnonzero(self.kept)[row]))

    def _first_places(self, rows: np.ndarray) -> tuple[str, ...]:
        return tuple(self._place(int(row)) for row in np.flatnonzero(rows)[:LINES_SHOWN])

    def _place(self, row: int) -> str:
        for place in self._places:
            if row < len(place.numbers):
                break
            row -= len(place.numbers)
        return place[row]


def check_rows(n_rows: int, n_malformed: int = 0, examples: Sequence[object] = ()) -> None:
    """Stop if there are none, or so many are malformed that the rest may be a biased part."""
    if not n_rows:
        raise InputError("The table has a header but no rows. Check the export that made it.")
    if n_malformed > max(ALWAYS_TOLERATED, MAX_MALFORMED_SHARE * n_rows) or n_malformed == n_rows:
        raise InputError(
            f"{n_malformed:,} of {counted(n_rows, 'row')} are malformed, too many to go on. "
            f"{'; '.join(map(str, examples))}. Export the table again, with quotes around cells "
            "that hold the separator."
        )


def _check_size(n_rows: float, n_bytes: float, n_held: int) -> None:
    """Refuse, from the first batch on, a table that is on course to outgrow the machine."""
    if n_rows > MAX_ROWS:
        raise InputError(f"The table has over {MAX_ROWS:,} rows, the limit. Train on a sample.")
    needed = WORKING_COPIES * n_bytes
    if needed > 1 << 28 and needed > (free := free_memory() + n_held):
        raise InputError(
            f"Reading the table's {n_rows:,.0f} or so rows needs about {needed / 1e9:.1f} GB, and "
            f"{free / 1e9:.1f} GB is free. Leave out notes and other columns of many "
            "values with --drop, round the measurements, or use a machine with more memory."
        )
