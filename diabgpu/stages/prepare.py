"""Every stage before the classifier, fitted in order: from clinical columns to features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from diabgpu.data.table import Table
from diabgpu.device import Array, Device
from diabgpu.numerics.density import Density
from diabgpu.recipe import Candidate, Clean, Enrich
from diabgpu.records import record
from diabgpu.stages.clean import CategoryRule, Rule, fit_rules, inliers
from diabgpu.stages.enrich import enriched, fit_densities
from diabgpu.stages.features import Feature, Features
from diabgpu.stages.sample import Sample


@record
class Preparation:
    """What the stages learned. It turns any table with these columns into features."""

    rules: dict[str, Rule]
    densities: dict[str, Density] = field(default_factory=dict)

    def __call__(self, table: Table) -> Features:
        return Features(tuple(self._blocks(table)))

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
    preparation: Preparation
    seed: int
    device: Device

    @cached_property
    def features(self) -> Features:
        return self.preparation(self.sample.table)

    @property
    def labels(self) -> Array:
        return self.sample.labels

    def inner_folds(self, n_folds: int) -> Iterator[tuple[Self, Array]]:
        """Yield the training rows of each fold of an inner CV, and the mask of its held rows."""
        for held in self.sample.held_out(n_folds, self.seed):
            yield replace(self, sample=self.sample.take(~held)), held


class Preparer:
    """Fits the stages on one fold's training rows. A prefix that candidates share is fitted once."""

    def __init__(self, sample: Sample, seed: int, device: Device) -> None:
        self._start = Training(sample, Preparation({}), seed, device)
        self._fitted: dict[str, Training] = {}

    def __call__(self, candidate: Candidate) -> Training:
        training, prefix = self._start, ""
        for name, stage in STAGES.items():
            if (spec := getattr(candidate, name)) is not None:
                prefix += repr(spec)
                if prefix not in self._fitted:
                    self._fitted[prefix] = stage(training, spec)
                training = self._fitted[prefix]
        return training


def _clean(training: Training, spec: Clean) -> Training:
    sample = training.sample
    rules = fit_rules(sample.table, spec)
    if spec.outliers == "drop":
        sample = sample.take(inliers(sample.table, rules))
    return replace(training, sample=sample, preparation=Preparation(rules))


def _enrich(training: Training, spec: Enrich) -> Training:
    before = training.preparation
    densities = fit_densities(training.sample.table, before.rules, spec, training.seed)
    return replace(training, preparation=replace(before, densities=densities))


STAGES: dict[str, Callable[[Training, Any], Training]] = {"clean": _clean, "enrich": _enrich}
"""Each stage by its name in a `Candidate`, in the order of the pipeline."""
