"""Searches by a population of subsets: genetic algorithm, particle swarm and grey wolves."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.numerics.additive import Criterion
from diabgpu.numerics.links import expit
from diabgpu.options import STRICT
from diabgpu.recipe import Share
from diabgpu.stages.select.base import Verdict, selector
from diabgpu.stages.select.evidence import Evidence

Size = Annotated[int, Field(ge=3)]
MEASURE = "fitness gained by adding the column to the best subset"
_MAX_SPEED = 4.0
_N_LEADERS = 3
_TIE_BREAK = 1e-9
"""Taken from the fitness for each column, so that the smaller of two equal subsets wins."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Search:
    population: Size = 10
    iterations: PositiveInt = 15
    fitness: Criterion = "squared_error"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Genetic(Search):
    population: Size = 20
    mutation: Share = 0.01
    tournament: PositiveInt = 3


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Swarm(Search):
    inertia: NonNegativeFloat = 0.72
    cognitive: NonNegativeFloat = 1.5
    social: NonNegativeFloat = 1.5


class _Judge:
    """Scores subsets, and remembers the best that it has seen."""

    def __init__(self, evidence: Evidence, settings: Search) -> None:
        self._models, self._criterion = evidence.models, settings.fitness
        self.shape = settings.population, len(evidence.columns)
        self.best, self._record = np.zeros(len(evidence.columns), bool), -np.inf

    def __call__(self, subsets: np.ndarray) -> np.ndarray:
        fitness = self._fitness(subsets) - _TIE_BREAK * subsets.sum(axis=1)
        if fitness.max() > self._record:
            self.best, self._record = subsets[fitness.argmax()].copy(), fitness.max()
        return fitness

    def verdict(self) -> Verdict:
        each = np.eye(len(self.best), dtype=bool)
        gains = self._fitness(self.best | each) - self._fitness(self.best & ~each)
        return Verdict(gains, self.best)

    def _fitness(self, subsets: np.ndarray) -> np.ndarray:
        return np.array([self._models.fitness(subset, self._criterion) for subset in subsets])


@selector("ga", Genetic, MEASURE)
def evolve(evidence: Evidence, settings: Genetic, rng: np.random.Generator) -> Verdict:
    """Tournament selection, one-point crossover and bit-flip mutation."""
    judge = _Judge(evidence, settings)
    size, n_columns = judge.shape
    subsets = rng.random(judge.shape) < 0.5
    fitness = judge(subsets)
    for _ in range(settings.iterations):
        entrants = rng.integers(size, size=(2, size, settings.tournament))
        winners = np.take_along_axis(entrants, fitness[entrants].argmax(axis=2)[..., None], axis=2)
        mothers, fathers = subsets[winners[..., 0]]
        cuts = rng.integers(1, max(n_columns, 2), size=(size, 1))
        subsets = np.where(np.arange(n_columns) < cuts, mothers, fathers)
        subsets ^= rng.random(judge.shape) < settings.mutation
        fitness = judge(subsets)
    return judge.verdict()


@selector("pso", Swarm, MEASURE)
def swarm(evidence: Evidence, settings: Swarm, rng: np.random.Generator) -> Verdict:
    """Binary particle swarm: a velocity is the log-odds that its column is in."""
    judge = _Judge(evidence, settings)
    subsets, velocities = rng.random(judge.shape) < 0.5, np.zeros(judge.shape)
    own_best, own_fitness = subsets.copy(), judge(subsets)
    for _ in range(settings.iterations):
        here = subsets.astype(float)
        velocities *= settings.inertia
        velocities += settings.cognitive * rng.random(judge.shape) * (own_best - here)
        velocities += settings.social * rng.random(judge.shape) * (judge.best - here)
        velocities = velocities.clip(-_MAX_SPEED, _MAX_SPEED)
        subsets = rng.random(judge.shape) < expit(velocities)
        fitness = judge(subsets)
        better = fitness > own_fitness
        own_best[better], own_fitness[better] = subsets[better], fitness[better]
    return judge.verdict()


@selector("gwo", Search, MEASURE)
def hunt(evidence: Evidence, settings: Search, rng: np.random.Generator) -> Verdict:
    """Grey wolves close in on the three best positions so far. A column is in above the middle.

    The hunt stalls at coordinates of 0, so positions run from -1 to 1: from 0 to 1, a column that
    the leaders had lost would never come back.
    """
    judge = _Judge(evidence, settings)
    wolves = rng.uniform(-1, 1, judge.shape)
    seen, fitness = wolves, judge(wolves > 0)
    for reach in np.linspace(2, 0, settings.iterations, endpoint=False):
        leaders = seen[np.argsort(-fitness, kind="stable")[:_N_LEADERS], None]
        stride, pull = rng.random((2, _N_LEADERS, *judge.shape))
        aims = leaders - reach * (2 * stride - 1) * np.abs(2 * pull * leaders - wolves)
        wolves = aims.mean(axis=0).clip(-1, 1)
        seen, fitness = np.vstack([seen, wolves]), np.append(fitness, judge(wolves > 0))
    return judge.verdict()
