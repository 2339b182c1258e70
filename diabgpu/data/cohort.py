"""A labelled table, read and checked, with an account of every row that was left out."""

import numpy as np

from diabgpu.data.schema import Schema
from diabgpu.data.table import Table
from diabgpu.records import record


@record
class SetAside:
    """The rows that were left out for one cause."""

    cause: str
    rows: int
    first_lines: tuple[str, ...]
    """Where the first few are, such as `line 12`."""

    def __str__(self) -> str:
        more = ", ..." if self.rows > len(self.first_lines) else ""
        rows = f"{self.rows:,} row{'s' * (self.rows != 1)}"
        return f"{rows} set aside: {self.cause} ({', '.join(self.first_lines)}{more})"


@record
class Account:
    """Rows read are rows used plus rows set aside."""

    rows_read: int
    rows_used: int
    set_aside: tuple[SetAside, ...] = ()


@record
class Cohort:
    """Every array has one entry for each row used."""

    schema: Schema
    table: Table
    """The features. Yes/no columns are the numbers 0 and 1; rare categories are not yet pooled."""
    labels: np.ndarray
    account: Account
    subgroups: Table
    """The columns to report performance by, whether or not they are features."""
    groups: np.ndarray | None = None
    """An integer for each patient, or other group, whose rows must stay together."""
    times: np.ndarray | None = None
    """Integers in the order of the time column."""
    test_rows: np.ndarray | None = None
    decisions: tuple[str, ...] = ()
    concerns: tuple[str, ...] = ()
    patient_hashes: np.ndarray | None = None
