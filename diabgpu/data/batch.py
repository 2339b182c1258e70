"""A run of rows from a source, with where each came from and which of them are malformed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
import polars as pl

from diabgpu.data.cells import Cells
from diabgpu.threads import in_threads

Mode = Literal["verbatim", "cpu", "gpu"]
"""How text is parsed: all as typed, as ids must be; with plain numbers as numbers; or by cuDF."""


@dataclass(frozen=True)
class Place:
    """Where the rows of a batch are in their file."""

    numbers: range | np.ndarray
    noun: str = "row"
    file: str = ""
    """Given only where the table has several files."""

    def __getitem__(self, row: int) -> str:
        return f"{self.file} {self.noun} {self.numbers[row]}".lstrip()


@dataclass(frozen=True)
class Batch:
    """The columns asked for, in that order."""

    columns: list[Cells]
    place: Place
    progress: float
    """About what share of the source has been read, this batch included."""
    faults: Mapping[int, str] = field(default_factory=dict)
    """Why a row, by its index, is not a patient's record. Its cells mean nothing."""

    def __len__(self) -> int:
        return len(self.place.numbers)


class Reader(Protocol):
    """A file, a frame or a set of files that can be read batch by batch."""

    names: list[str]

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed. It grows as batches are read."""

    def batches(self, names: Sequence[str], mode: Mode) -> Iterator[Batch]: ...


def code_frame(frame: pl.DataFrame, names: Sequence[str]) -> list[Cells]:
    """Code the named columns of `frame`."""
    return in_threads(Cells.of, [frame[name] for name in names], len(frame))
