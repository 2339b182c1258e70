"""Every stage before the classifier, fitted in order: from clinical columns to features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from diabgpu.data.table import Table
from diabgpu.device import Array, Device
from diabgpu.errors import InputError
from diabgpu.numerics.density import Density
from diabgpu.recipe import Candidate, Clean, Cluster, Enrich, Resample, Select
from diabgpu.records import record
from diabgpu.stages.clean import CategoryRule, Rule, fit_rules, inliers
from diabgpu.stages.cluster import Clustering, fit_clustering
from diabgpu.stages.enrich import enriched, fit_densities
from diabgpu.stages.features import Feature, Features
from diabgpu.stages.libraries import clock
from diabgpu.stages.resample import resample, resampling_note
from diabgpu.stages.sample import Sample
from diabgpu.stages.select.base import Selection, select_columns
from diabgpu.stages.select.evidence import Evidence


@record
class Preparation:
    """What the stages learned. It turns any table with these columns into features."""

    rules: dict[str, Rule]
    densities: dict[str, Density] = field(default_factory=dict)
    clustering: Clustering | None = None

    def __call__(self, table: Table) -> Features:
        blocks = tuple(self._blocks(table))
        if self.clustering:
            blocks += (self.clustering.membership(self.cleaned(table)),)
        return Features(blocks)

    def cleaned(self, table: Table) -> Features:
        """Return the selected clinical columns, cleaned and scaled, with nothing added."""
        return Preparation(self.rules)(table)

    def _blocks(self, table: Table) -> Iterator[Feature]:
        for column, rule in zip(table.select(self.rules).columns, self.rules.values(), strict=True):
            if isinstance(rule, CategoryRule):
                yield rule.one_hot(column)
                continue
            density = self.densities.get(column.name)
            yield enriched(column, rule, density) if density else rule.scaled(column)
            if rule.marks_missing:
                yield rule.indicator(column)


@dataclass(frozen=True)
class Training:
    """What a classifier is fitted on."""

    sample: Sample
    """The real rows. `features` and `labels` also hold the rows that resampling makes of them."""
    preparation: Preparation
    seed: int
    device: Device
    share: float = 1.0
    """Its rows, as a share of those of the final fit that it stands in for."""
    resampling: Resample | None = None
    selection: Selection | None = None
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    """Spent on the stages so far, which every candidate that shares them is charged."""
    evidence: dict[int, Evidence] = field(default_factory=dict, init=False)
    """What the selectors of these rows share, by their limit on rows."""

    @cached_property
    def _fitted_rows(self) -> Sample:
        if self.resampling is None:
            return self.sample
        return resample(self.sample, self.preparation.cleaned, self.resampling, self.seed)

    @cached_property
    def features(self) -> Features:
        return self.preparation(self._fitted_rows.table)

    @property
    def labels(self) -> Array:
        return self._fitted_rows.labels

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *filter(None, notes)))

    def thinned(self, max_rows: int | None) -> Self:
        """Keep a stratified sample of the real rows, if there are more than `max_rows`."""
        if max_rows is None or len(self.sample) <= max_rows:
            return self
        note = f"The classifier was fitted on {max_rows:,} of {len(self.sample):,} training rows."
        sample = self.sample.thinned(max_rows, self.seed, least_share=0.02)
        return replace(self, sample=sample, share=1.0).noting(note)

    def inner_folds(self, n_folds: int) -> Iterator[tuple[Self, Array]]:
        """Yield the training rows of each fold of an inner CV, and the mask of its held rows."""
        for held in self.sample.held_out(n_folds, self.seed):
            yield replace(self, sample=self.sample.take(~held)), held


class Preparer:
    """Fits the stages on one fold's training rows, and a prefix that candidates share once."""

    def __init__(self, sample: Sample, seed: int, device: Device, share: float = 1.0) -> None:
        self._start = Training(sample, Preparation({}), seed, device, share)
        self._fitted: dict[str, Training] = {}

    def __call__(self, candidate: Candidate) -> Training:
        training, prefix = self._start, ""
        for name, stage in STAGES.items():
            if (spec := getattr(candidate, name)) is not None:
                prefix += repr(spec)
                if prefix not in self._fitted:
                    start = clock() - training.seconds
                    fitted = stage(training, spec)
                    self._fitted[prefix] = replace(fitted, seconds=clock() - start)
                training = self._fitted[prefix]
        return training


def _clean(training: Training, spec: Clean) -> Training:
    sample = training.sample
    rules = fit_rules(sample.table, spec)
    if spec.outliers == "drop":
        n_rows, sample = len(sample), sample.take(inliers(sample.table, rules))
        dropped = f"Dropping outliers left {len(sample) / n_rows:.0%} of the training rows"
        if not 0 < sample.labels.sum() < len(sample):
            raise InputError(f'{dropped}, without both classes. Set clean.outliers = "keep".')
        training = training.noting(f"{dropped}.")
    return replace(training, sample=sample, preparation=Preparation(rules))


def _select(training: Training, spec: Select) -> Training:
    sample, before = training.sample, training.preparation
    if spec.max_rows not in training.evidence:
        # Rows of the rarer class say the most, so a sample takes as many of them as it can.
        rows = sample.thinned(spec.max_rows, training.seed, least_share=0.5).to(np)
        training.evidence[spec.max_rows] = Evidence(
            rows, before(rows.table), float(sample.labels.mean()), training.seed
        )
    selection = select_columns(training.evidence[spec.max_rows], spec)
    if len(sample) > spec.max_rows:
        training = training.noting(f"Selection used {spec.max_rows:,} of {len(sample):,} rows.")
    return replace(
        training.noting(*selection.notes),
        sample=replace(sample, table=sample.table.select(selection.kept)),
        preparation=Preparation({name: before.rules[name] for name in selection.kept}),
        selection=selection,
    )


def _enrich(training: Training, spec: Enrich) -> Training:
    before = training.preparation
    densities = fit_densities(training.sample.table, before.rules, spec, training.seed)
    return replace(training, preparation=replace(before, densities=densities))


def _cluster(training: Training, spec: Cluster) -> Training:
    before = training.preparation
    clustering, note = fit_clustering(before.cleaned(training.sample.table), spec, training.seed)
    return replace(training.noting(note), preparation=replace(before, clustering=clustering))


def _resample(training: Training, spec: Resample) -> Training:
    """The rows are made only when asked for, so that an inner CV splits before it resamples."""
    return replace(training.noting(resampling_note(training.sample, spec)), resampling=spec)


STAGES: dict[str, Callable[[Training, Any], Training]] = {
    "clean": _clean,
    "select": _select,
    "enrich": _enrich,
    "cluster": _cluster,
    "resample": _resample,
}
"""Each stage by its name in a `Candidate`, in the order of the pipeline."""
STAGE_LIBRARIES = {"select": "lightgbm", "cluster": "sklearn.cluster"}
"""The large module that a stage imports when it first runs."""
