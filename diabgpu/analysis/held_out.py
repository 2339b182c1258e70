"""The test rows of an evaluation, counted once for every figure that needs them."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from diabgpu.metrics.intervals import flag_intervals, score_intervals
from diabgpu.metrics.performance import Confusion, performance, undefined_reasons
from diabgpu.metrics.reliability import calibration_intercept, calibration_slope, mean_risk
from diabgpu.metrics.sample import EXACT_ROWS, Sample
from diabgpu.metrics.tally import tally
from diabgpu.validation.results import CandidateResult, Evaluation

MIN_GROUPS = 20
"""With fewer groups, such as a handful of clinics, their spread cannot give an interval."""


@dataclass(frozen=True)
class HeldOut:
    """The test rows' labels and patients, and each candidate's raw scores of them."""

    labels: np.ndarray
    patients: np.ndarray | None
    samples: dict[str, Sample]

    @classmethod
    def of(cls, evaluation: Evaluation, names: list[str]) -> Self:
        cohort, patients = evaluation.cohort, None
        labels = cohort.labels[evaluation.test_rows]
        if cohort.groups is not None:
            groups = cohort.groups[evaluation.test_rows]
            is_tested = np.zeros(int(groups.max()) + 1, bool)
            is_tested[groups] = True
            if np.count_nonzero(is_tested) >= MIN_GROUPS:
                patients = (np.cumsum(is_tested, dtype=np.int32) - 1)[groups]
        raws = {name: evaluation.candidates[name].test.raw for name in names}
        return cls(
            labels, patients, {n: Sample.of(raw, labels, patients) for n, raw in raws.items()}
        )

    def measure(self, name: str, result: CandidateResult) -> dict[str, Any]:
        """Return a candidate's test figures, as metrics.json holds them."""
        sample, sigmoid = self.samples[name], result.decision.sigmoid
        exact = (
            sample.tally if len(self.labels) <= EXACT_ROWS else tally(result.test.raw, self.labels)
        )
        flagged = result.decision(exact.scores).flag
        values = performance(exact, sigmoid, flagged)
        flags = Sample.of(result.test.flag, self.labels, self.patients)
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
