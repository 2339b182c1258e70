"""What every selector offers, and the vote among its runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from diabgpu.errors import InputError
from diabgpu.options import parse
from diabgpu.recipe import Select
from diabgpu.records import record
from diabgpu.stages.select.evidence import Evidence

RANKED_SHARE = 0.75
"""The share of columns that a ranking keeps, unless the recipe says."""


@dataclass(frozen=True)
class Verdict:
    """One run of a selector: an entry for each clinical column."""

    scores: np.ndarray
    chosen: np.ndarray | None = None
    """None if the selector only ranks."""


@record
class Selection:
    """What a selector found. Each array has an entry for each of `columns`."""

    method: str
    columns: tuple[str, ...]
    kept: tuple[str, ...]
    frequency: np.ndarray
    """The share of the selector's runs that chose the column."""
    scores: np.ndarray
    measure: str
    """What `scores` are; more is better."""
    shap: np.ndarray
    notes: tuple[str, ...] = ()

    @property
    def agreement(self) -> float:
        """The share of the kept columns that are among as many leaders of the SHAP ranking."""
        leading = _leading(len(self.kept), self.shap)
        return float(np.isin(self.columns, self.kept)[leading].mean())


Run = Callable[[Evidence, Any, np.random.Generator], Verdict]
R = TypeVar("R", bound=Run)


@dataclass(frozen=True)
class Selector:
    """A way to choose columns."""

    run: Run
    parameters: type
    """The pydantic dataclass that checks `select.settings`; `run` gets its instance."""
    measure: str


SELECTORS: dict[str, Selector] = {}


def selector(name: str, parameters: type, measure: str) -> Callable[[R], R]:
    """Register the decorated function as the selector that recipes call `name`."""

    def register(run: R) -> R:
        SELECTORS[name] = Selector(run, parameters, measure)
        return run

    return register


def check_settings(spec: Select) -> Any:
    """Return the checked settings of the selector that `spec` names."""
    if spec.method not in SELECTORS:
        known = ", ".join(sorted(SELECTORS))
        raise InputError(f"select.method: there is no '{spec.method}'. Choose from: {known}.")
    if spec.keep and spec.share:
        raise InputError("select: give either 'keep' or 'share', not both.")
    parameters = SELECTORS[spec.method].parameters
    return parse(parameters, spec.settings, f"select.settings of {spec.method}")


def select_columns(evidence: Evidence, spec: Select) -> Selection:
    """Run the selector on each fold, and keep the columns that most of its runs chose."""
    settings, kind, columns = check_settings(spec), SELECTORS[spec.method], evidence.columns
    rng = np.random.default_rng(evidence.seed)
    verdicts = [kind.run(part, settings, rng) for part in evidence.parts(spec.folds)]
    size = spec.keep or math.ceil(round((spec.share or RANKED_SHARE) * len(columns), 9))
    choices = [_leading(size, v.scores) if v.chosen is None else v.chosen for v in verdicts]
    frequency, scores = np.mean(choices, axis=0), np.mean([v.scores for v in verdicts], axis=0)
    is_sized = spec.keep or spec.share or verdicts[0].chosen is None
    chosen = _leading(size, scores, frequency) if is_sized else frequency > 0.5

    notes: tuple[str, ...] = ()
    if chosen.all() or not chosen.any():
        found = "every column" if chosen.all() else "no column, so all were kept"
        notes, chosen = (f"Selection by {spec.method} chose {found}.",), np.ones_like(chosen)
    kept = tuple(name for name, is_chosen in zip(columns, chosen, strict=True) if is_chosen)
    return Selection(
        spec.method, columns, kept, frequency, scores, kind.measure, evidence.shap, notes
    )


def _leading(size: int, *keys: np.ndarray) -> np.ndarray:
    """Mark the `size` entries that are greatest by the last key, then by the one before."""
    return np.argsort(np.lexsort([-key for key in keys])) < size
