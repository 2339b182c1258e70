"""Recursive feature elimination, one column a step, with the number to keep chosen by CV."""

import numpy as np
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.numerics.additive import Criterion
from diabgpu.options import STRICT
from diabgpu.stages.select.base import Verdict, selector
from diabgpu.stages.select.evidence import Evidence


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Elimination:
    fitness: Criterion = "squared_error"
    min_columns: PositiveInt = 1


@selector("rfe", Elimination, "rounds of elimination survived")
def eliminate(evidence: Evidence, settings: Elimination, _: np.random.Generator) -> Verdict:
    by_size, dropped = evidence.models.eliminate(settings.fitness)
    least = min(settings.min_columns, len(dropped))
    size = least + int(np.argmax(by_size[least - 1 :]))
    survived = np.argsort(dropped)
    return Verdict(survived, survived >= len(dropped) - size)
