"""The unit of work: one fold of the candidates that share a prefix of stages."""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Self, cast

import numpy as np

from diabgpu.cluster.tasks import memory_advice
from diabgpu.data.table import Table
from diabgpu.device import Array, Device
from diabgpu.metrics.tally import Tally, coarse_tally, pool
from diabgpu.recipe import Candidate, Setting
from diabgpu.records import digest, record
from diabgpu.stages.classify.base import LEARNERS, Classifier
from diabgpu.stages.cluster import Clustering
from diabgpu.stages.libraries import clock
from diabgpu.stages.pipeline import Pipeline, row_batches
from diabgpu.stages.prepare import Preparer, Training
from diabgpu.stages.sample import Sample, derive_seed
from diabgpu.stages.select.base import Selection


@record
class Rows:
    """All that tasks read. It goes to each worker once, and holds no test label."""

    training: Sample
    folds: Array
    """Each training row's fold in each repeat: (n_repeats, n_rows)."""
    test: Table
    seed: int

    def to(self, xp: ModuleType) -> Self:
        folds = xp.asarray(self.folds)
        return replace(self, training=self.training.to(xp), folds=folds, test=self.test.to(xp))


@dataclass(frozen=True)
class Fold:
    """Which training rows are fitted on and which are held out."""

    repeat: int
    index: int
    inner: tuple[int, int] | None = None
    """A fold, and the number of folds, of a CV within this fold's training rows."""
    share: float = 1.0
    """The share of its training rows that a point of a learning curve uses."""

    def seed(self, rows: Rows) -> int:
        return derive_seed(rows.seed, self.repeat, self.index)

    def split(self, rows: Rows) -> tuple[Sample, Sample]:
        sample, held = rows.training, rows.folds[self.repeat] == self.index
        if self.inner:
            sample = sample.take(~held)
            held = sample.assign_folds(self.inner[1], self.seed(rows)) == self.inner[0]
        training = sample.take(~held)
        if self.share < 1:
            n_parts = training.affordable(10)
            parts = training.assign_folds(n_parts, self.seed(rows))
            training = training.take(parts < self.share * n_parts)
        return training, sample.take(held)


@dataclass(frozen=True)
class Job:
    """A candidate and the settings to fit."""

    candidate: Candidate
    settings: tuple[Setting, ...]
    scores_training: bool = False


@record
class Outcome:
    """What came of a job on one fold, or of its final fit."""

    seconds: float = 0.0
    device: str = "cpu"
    notes: tuple[str, ...] = ()
    failure: str | None = None
    tallies: tuple[Tally, ...] = ()
    """The held-out scores of each setting, as counts."""
    training_tallies: tuple[Tally, ...] = ()
    test_scores: np.ndarray | None = None
    pipeline: Pipeline | None = None
    selection: Selection | None = None
    clustering: Clustering | None = None


@dataclass(frozen=True)
class FitTask:
    """Fit `jobs` on a fold and score its held rows; with no fold, fit on all and score the test."""

    fold: Fold | None
    jobs: tuple[Job, ...]

    @property
    def key(self) -> str:
        return digest(repr(self))[:32]

    def run(self, rows: Rows, device: Device) -> list[Outcome]:
        sample, held = self.fold.split(rows) if self.fold else (rows.training, None)
        # A point of a learning curve stands for a smaller table, not for the final fit.
        share = len(sample) / len(rows.training) if self.fold and self.fold.share == 1 else 1.0
        prepare = Preparer(sample, self.fold.seed(rows) if self.fold else rows.seed, device, share)
        outcomes, fits = [], dict[str, Outcome]()
        for job in self.jobs:
            try:
                training = prepare(job.candidate)
                # Selectors often keep the same columns, and what follows is then the same fit.
                rest = replace(job, candidate=replace(job.candidate, select=None))
                if (key := repr((rest, training.sample.table.names))) not in fits:
                    fits[key] = _run_job(job, training, held, rows.test)
                outcomes.append(_with_stages(fits[key], training))
            except (ValueError, ArithmeticError) as error:
                # How libraries say that this data defeats this method. Other candidates go on.
                if memory_advice(error):
                    raise
                cause = str(error).strip().partition("\n")[0] or repr(error)
                outcomes.append(Outcome(failure=cause))
        return outcomes


def _run_job(job: Job, prepared: Training, held: Sample | None, test: Table) -> Outcome:
    """Return the classifier's own part of the outcome."""
    spec, start = job.candidate.classify, clock()
    learner = LEARNERS[spec.model]
    training = prepared.thinned(spec.max_rows or learner.row_limit(prepared.device.kind))
    fit = learner.fit(training, job.settings)
    # Only the final fit of a learner that can be saved leaves this task, and that is a classifier.
    pipeline = Pipeline(training.preparation, cast(Classifier, fit.classifier))
    outcome = Outcome(device=fit.device, notes=(*training.notes[len(prepared.notes) :], *fit.notes))
    if held is None:
        stored = None if learner.unsaved else pipeline
        outcome = replace(outcome, test_scores=pipeline.raw_scores(test), pipeline=stored)
    else:
        seen = _tallies(pipeline, training.sample) if job.scores_training else ()
        outcome = replace(outcome, tallies=_tallies(pipeline, held), training_tallies=seen)
    return replace(outcome, seconds=clock() - start)


def _with_stages(fit: Outcome, training: Training) -> Outcome:
    """Add what the stages before the classifier found, and their time."""
    return replace(
        fit,
        seconds=training.seconds + fit.seconds,
        notes=(*training.notes, *fit.notes),
        selection=training.selection,
        clustering=training.preparation.clustering,
    )


def _tallies(pipeline: Pipeline, sample: Sample) -> tuple[Tally, ...]:
    features, batches = pipeline.preparation(sample.table), []
    for rows in row_batches(features):
        scores = pipeline.classifier.scores(features.take(rows))
        if not (scores == scores).all():
            raise ArithmeticError("the classifier gave scores that are not numbers")
        batches.append([coarse_tally(row, sample.labels[rows]) for row in scores])
    return tuple(batches[0] if len(batches) == 1 else map(pool, zip(*batches, strict=True)))
