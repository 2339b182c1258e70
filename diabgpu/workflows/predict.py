"""`predict`: score patients with a saved model, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from diabgpu.data.files import list_files
from diabgpu.data.scoring import Intake, Patients
from diabgpu.data.write import check_suffix, write_batches
from diabgpu.errors import InputError
from diabgpu.progress import Progress
from diabgpu.store.atomic import atomic_file
from diabgpu.store.model import Model
from diabgpu.store.registry import open_model
from diabgpu.workflows.reasons import reasons


@dataclass
class Tally:
    """What a call to `predict` wrote."""

    rows: int = 0
    scored: int = 0
    flagged: int = 0
    statuses: dict[str, int] = field(default_factory=dict)
    """The rows with each of the commonest statuses other than `ok`."""

    def add(self, scores: pl.DataFrame) -> None:
        self.rows += len(scores)
        self.scored += scores["risk"].count()
        self.flagged += int(scores["flag"].sum())
        odd = scores["status"].filter(scores["status"] != "ok")
        for status, count in odd.value_counts(sort=True).head(20).rows():
            self.statuses[status] = self.statuses.get(status, 0) + count


@dataclass(frozen=True)
class Scorer:
    """A saved model, ready to score frames."""

    model: Model
    stamp: str

    def __repr__(self) -> str:
        return f"<Scorer {self.stamp}, of '{self.model.schema.target}'>"

    def predict(self, frame: Any, explain: bool = False, id: str | Sequence[str] = ()) -> Any:
        """Return a row for each row of `frame`, in a frame of its kind (Polars for a path).

        The columns are the ids, `risk`, `flag`, `status` and `model`. A row that cannot be scored
        has no risk or flag, and its status says why. `explain` adds each row's leading reasons.
        """
        batches = self._scores(self._intake(frame, id, None), explain)
        scores = pl.concat(batches, how="vertical_relaxed")
        if not hasattr(frame, "iloc"):
            return scores
        # Built from arrays, so that pandas needs no PyArrow.
        like = type(frame)({series.name: series.to_numpy() for series in scores})
        like.index = frame.index
        return like

    def _intake(self, data: Any, ids: str | Sequence[str], sheet: str | None) -> Intake:
        ids = [ids] if isinstance(ids, str) else ids
        # A column that feature selection left out need not be in the table.
        schema, used = self.model.schema, self.model.pipeline.preparation.rules
        needed = tuple(f for f in schema.fields if f.role != "feature" or f.name in used)
        return Intake(data, replace(schema, fields=needed), self.model.profile, ids, sheet)

    def _scores(self, intake: Intake, explain: bool) -> Iterator[pl.DataFrame]:
        for patients in intake:
            yield self._score(patients, explain)

    def _score(self, patients: Patients, explain: bool) -> pl.DataFrame:
        scores = self.model.score(patients.table)
        results = {"risk": scores.risk, "flag": scores.flag.astype(np.int8)}
        if scores.refer is not None:
            results["refer"] = scores.refer.astype(np.int8)
        frame = pl.DataFrame(results)
        first = frame.columns
        if explain:
            frame = frame.hstack(reasons(self.model, patients.table))
        if not patients.scorable.all():
            frame = frame.select(pl.when(pl.Series(patients.scorable)).then(pl.all()))
        frame = frame.select(
            *first,
            patients.status.alias("status"),
            pl.lit(self.stamp).alias("model"),
            pl.exclude(first),
        )
        ids = [s.alias(f"input_{s.name}") if s.name in frame.columns else s for s in patients.ids]
        return pl.DataFrame([*ids, *frame])


def load(path: str | Path) -> Scorer:
    """Open a run folder, its `model/` folder, or a registry's champion."""
    return Scorer(*open_model(Path(path).expanduser()))


def predict(
    model: str | Path,
    data: Any,
    out: str | Path,
    explain: bool = False,
    *,
    id: str | Sequence[str] = (),
    sheet: str | None = None,
    progress: Progress | None = None,
) -> Tally:
    """Score `data` into the CSV or Parquet file `out`, which appears whole or not at all."""
    out, tally, progress = Path(out).expanduser(), Tally(), progress or Progress()
    check_suffix(out)
    scorer = load(model)
    if isinstance(data, str | Path) and out.exists() and any(map(out.samefile, list_files(data))):
        raise InputError(f"{out} is the table being scored, or a part of it. Choose another --out.")
    intake = scorer._intake(data, id, sheet)

    def counted() -> Iterator[pl.DataFrame]:
        for scores in scorer._scores(intake, explain):
            tally.add(scores)
            advance(len(scores))
            yield scores

    with atomic_file(out) as draft, progress.bar("Rows scored", None) as advance:
        write_batches(counted(), draft)
    for note in intake.reader.notes:
        progress.say(note)
    return tally
