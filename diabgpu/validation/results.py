"""What a run found out, as the analysis and the report receive it."""

from dataclasses import dataclass, field

import numpy as np

from diabgpu.data.cohort import Cohort
from diabgpu.device import Device
from diabgpu.options import TrainOptions
from diabgpu.recipe import Candidate, Recipe
from diabgpu.stages.cluster import Clustering
from diabgpu.stages.decide import Decision, Scores
from diabgpu.stages.pipeline import Pipeline
from diabgpu.stages.select.base import Selection
from diabgpu.store.model import Model
from diabgpu.validation.search import CrossValidation


@dataclass(frozen=True)
class CandidateResult:
    """One candidate, fitted on all training rows and scored on the test rows."""

    decision: Decision
    test: Scores
    pipeline: Pipeline | None
    """None if the classifier has no stored form."""
    device: str
    cv: CrossValidation | None = None
    """None in an external validation, as is `candidate`."""
    candidate: Candidate | None = None
    seconds: float = 0.0
    """Summed over every fit, on one worker."""
    notes: tuple[str, ...] = ()
    unsaved: str | None = None
    """Why it cannot be the saved model."""
    selection: Selection | None = None
    clustering: Clustering | None = None

    @property
    def kept_in_cv(self) -> dict[str, float]:
        """For each column offered to the selector, the share of the CV's fits that kept it."""
        if not (self.selection and self.cv):
            return {}
        kept = [outcome.selection.kept for outcome in self.cv.outcomes if outcome.selection]
        return {name: sum(name in k for k in kept) / len(kept) for name in self.selection.columns}


@dataclass(frozen=True)
class CurvePoint:
    """The mean over folds of one point of a costly analysis."""

    analysis: str
    """`learning`, `components`, `bandwidth` or `clusters`."""
    candidate: str
    column: str | None
    """The column whose number of components is varied."""
    value: float
    """Training rows, components, bandwidth or clusters."""
    held_out: dict[str, float | None]
    training: dict[str, float | None] | None = None


@dataclass(frozen=True)
class Evaluation:
    """A `train`, or with no `train_rows` and no `recipe`, an `evaluate`."""

    cohort: Cohort
    train_rows: np.ndarray | None
    test_rows: np.ndarray
    """A mask. Each candidate's `test` scores are those of these rows, in order."""
    split: str
    options: TrainOptions
    recipe: Recipe | None
    device: Device
    model: Model
    candidates: dict[str, CandidateResult]
    failures: dict[str, str] = field(default_factory=dict)
    concerns: tuple[str, ...] = ()
    curves: tuple[CurvePoint, ...] = ()
    source: str = "DATA"
    """How the data would be named in a command."""

    @property
    def selected(self) -> str:
        return self.model.name
