"""The record of one night, or of one command that a person gave. It holds aggregates only."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from diabgpu.data.profile import ColumnProfile
from diabgpu.metrics.intervals import Estimate

Outcome = Literal[
    "promoted", "waiting", "kept", "unchanged", "rejected", "failed",
    "rolled back", "unpinned", "pruned",
]  # fmt: skip
Verdict = Literal["pass", "fail", "inconclusive", "accepted"]


@dataclass(frozen=True)
class Finding:
    """The result of one check of the extract, or of one gate."""

    name: str
    verdict: Verdict
    detail: str

    @property
    def blocks(self) -> bool:
        return self.verdict in ("fail", "inconclusive")

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}"


@dataclass(frozen=True)
class Shift:
    """How one distribution differs from the champion's stored profile."""

    column: str
    kind: Literal["values", "missing", "scores"]
    effect: float
    drifted: bool
    added_only: bool
    """Whether it describes the rows added since the champion's night, or all of them."""
    before: float | None = None
    """The mean, the share missing, or the share of `level`. None if there are too few rows."""
    after: float | None = None
    level: str | None = None
    """The category whose share has moved most."""


@dataclass(frozen=True)
class Extract:
    """What tomorrow's extract is compared with."""

    file_digest: str
    row_digest: str
    """The same for the same rows in any order or file format."""
    ends_in_newline: bool
    rows_read: int
    rows_used: int
    cases: int


@dataclass(frozen=True)
class Sketch:
    """Signed sums of row hashes, on each side of the split. No row can be told from them.

    The dot product of two such sums estimates how many rows they share (a count sketch).
    """

    trained: tuple[int, ...]
    held_out: tuple[int, ...]


@dataclass(frozen=True)
class Challenger:
    """A version as it was on its own night: the yardstick for as long as it is champion."""

    version: str
    auc: Estimate
    sensitivity: float
    """In cross-validation: what its threshold promises."""
    flagged: float
    recipe: str
    reading: str
    test_rows: int
    scores: ColumnProfile
    rows: Sketch


@dataclass(frozen=True)
class Decision:
    """What was decided, and why."""

    outcome: Outcome = "failed"
    reasons: tuple[str, ...] = ()
    champion: str | None = None
    """The champion afterwards."""
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    notes: tuple[str, ...] = ()
    checks: tuple[Finding, ...] = ()
    gates: tuple[Finding, ...] = ()
    drift: tuple[Shift, ...] = ()
    """The largest effect first."""
    search: str | None = None
    """Why every candidate and setting was tried, if they were."""
    since_search: int = 0
    """Challengers trained with the champion's settings since the last full search."""
    aucs: dict[str, float] = field(default_factory=dict)
    """Each version's AUC on this night's held-out rows."""
    settings: str = ""
    extract: Extract | None = None
    challenger: Challenger | None = None

    @property
    def accepted_extract(self) -> Extract | None:
        return None if self.outcome in ("rejected", "failed") else self.extract
