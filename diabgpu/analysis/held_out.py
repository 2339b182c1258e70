"""The test rows of an evaluation, counted once for every figure that needs them."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from diabgpu.data.units import find_units
from diabgpu.metrics.intervals import flag_intervals, score_intervals
from diabgpu.metrics.performance import Confusion, performance, undefined_reasons
from diabgpu.metrics.reliability import calibration_intercept, calibration_slope, mean_risk
from diabgpu.metrics.scored import EXACT_ROWS, ScoredRows
from diabgpu.metrics.tally import tally
from diabgpu.validation.results import CandidateResult, Evaluation

MIN_GROUPS = 20
"""With fewer groups, such as a handful of clinics, their spread cannot give an interval."""


@dataclass(frozen=True)
class HeldOut:
    """The test rows' labels and patients, and each candidate's raw scores of them."""

    labels: np.ndarray
    patients: np.ndarray | None
    unit: str
    """What intervals take to be independent: `group`, `equal rows` or `row`."""
    samples: dict[str, ScoredRows]

    @classmethod
    def of(cls, evaluation: Evaluation, names: list[str]) -> Self:
        cohort, rows = evaluation.cohort, evaluation.test_rows
        labels = cohort.labels[rows]
        unit, patients = "group", None if cohort.groups is None else _renumber(cohort.groups[rows])
        # Copies of a row are one piece of evidence, as they are when the rows are split.
        if patients is None and (copies := find_units(cohort.table.take(rows), None)) is not None:
            unit, patients = "equal rows", _renumber(copies)
        samples = {
            n: ScoredRows.of(evaluation.candidates[n].test.raw, labels, patients) for n in names
        }
        return cls(labels, patients, "row" if patients is None else unit, samples)

    def measure(self, name: str, result: CandidateResult) -> dict[str, Any]:
        """Return a candidate's test figures, as metrics.json holds them."""
        sample, sigmoid = self.samples[name], result.decision.sigmoid
        exact = (
            sample.tally if len(self.labels) <= EXACT_ROWS else tally(result.test.raw, self.labels)
        )
        flagged = result.decision(exact.scores).flag
        values = performance(exact, sigmoid, flagged)
        flags = ScoredRows.of(result.test.flag, self.labels, self.patients)
        calibration: dict[str, Any] = {"mean_risk": mean_risk(sample.tally, sigmoid)}
        for key, fit in (("slope", calibration_slope), ("intercept", calibration_intercept)):
            found = fit(sample, sigmoid)
            calibration |= {key: found and found.value, f"{key}_interval": found and found.interval}
        refer = result.test.refer
        return {
            "test": values,
            "test_interval": score_intervals(sample, sigmoid, values) | flag_intervals(flags),
            "test_undefined": undefined_reasons(exact, flagged),
            "confusion": asdict(Confusion.of(exact, flagged)),
            "calibration": calibration,
            "referred": None if refer is None else float(refer.mean()),
        }


def _renumber(groups: np.ndarray) -> np.ndarray | None:
    """Number the groups from 0 with no gaps, unless they are too few to give an interval."""
    is_used = np.zeros(int(groups.max()) + 1, bool)
    is_used[groups] = True
    numbers = np.cumsum(is_used, dtype=np.int32) - 1
    return numbers[groups] if numbers[-1] + 1 >= MIN_GROUPS else None
