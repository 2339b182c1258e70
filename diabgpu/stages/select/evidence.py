"""The rows that selectors study, and what several selectors can share of them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from diabgpu.numerics.additive import SubsetModels
from diabgpu.stages.features import Features
from diabgpu.stages.libraries import LIGHTGBM, library
from diabgpu.stages.sample import Sample

FITNESS_FOLDS = 5
_EXPLAINED_ROWS = 1000


@dataclass(frozen=True)
class Evidence:
    """Cleaned training rows, on the host."""

    sample: Sample
    features: Features
    prevalence: float
    """Of all training rows, of which `sample` may favour the rarer class."""
    seed: int
    _parts: dict[int, list[Self]] = field(default_factory=dict, init=False)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(block.source for block in self.features.blocks))

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.features.dense()

    @cached_property
    def owners(self) -> np.ndarray:
        """For each column of `matrix`, the index of its clinical column."""
        places = {name: place for place, name in enumerate(self.columns)}
        return np.array([places[source] for source in self.features.sources])

    @cached_property
    def models(self) -> SubsetModels:
        """The one fitness evaluator of every search on these rows."""
        folds = self.sample.assign_folds(self.sample.affordable(FITNESS_FOLDS), self.seed)
        return SubsetModels(self.matrix, self.owners, self.sample.labels, folds)

    @cached_property
    def shap(self) -> np.ndarray:
        """Each clinical column's mean absolute SHAP value in a small boosted model."""
        lightgbm = library("lightgbm")
        parameters = LIGHTGBM | {"objective": "binary", "max_depth": 3, "min_data_in_leaf": 10}
        booster = lightgbm.train(parameters, lightgbm.Dataset(self.matrix, self.sample.labels), 60)
        rows = np.random.default_rng(self.seed).permutation(len(self.matrix))[:_EXPLAINED_ROWS]
        values = np.asarray(booster.predict(self.matrix[rows], pred_contrib=True))[:, :-1]
        return np.abs(values @ np.eye(len(self.columns))[self.owners]).mean(axis=0)

    def parts(self, n_folds: int) -> list[Self]:
        """Return the training rows of each fold of a CV; for one fold, all the rows."""
        if n_folds == 1:
            return [self]
        if n_folds not in self._parts:
            self._parts[n_folds] = [
                type(self)(
                    self.sample.take(~held), self.features.take(~held), self.prevalence, self.seed
                )
                for held in self.sample.held_out(n_folds, self.seed)
            ]
        return self._parts[n_folds]
