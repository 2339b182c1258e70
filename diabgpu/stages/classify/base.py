"""What every classifier offers, and the table of those that a recipe can name."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol, TypeVar

import numpy as np

from diabgpu.device import Array, namespace
from diabgpu.errors import InputError
from diabgpu.options import parse
from diabgpu.recipe import Classify, Setting
from diabgpu.stages.features import Features
from diabgpu.stages.prepare import Training

MAX_FITS = 5000


@dataclass(frozen=True)
class Contributions:
    """Each column's share of each row's raw score: `values.sum(axis=1) + base`."""

    values: np.ndarray
    base: float
    names: tuple[str, ...]
    sources: tuple[str, ...]
    """The clinical column of each of `names`."""
    inputs: np.ndarray
    """The value of each of `names`, as the classifier saw it."""

    def by_source(self) -> tuple[tuple[str, ...], np.ndarray]:
        """Return the clinical columns, and the contributions summed back to them."""
        sources = tuple(dict.fromkeys(self.sources))
        return sources, self.values @ (np.array(self.sources)[:, None] == np.array(sources))


class Scorer(Protocol):
    """The fits of one or more settings."""

    def scores(self, features: Features) -> Array:
        """Return raw scores on the scale of log-odds: float32, (n_settings, n_rows)."""


class Classifier(Scorer, Protocol):
    """A scorer that can be saved. It is a record."""

    def explain(self, features: Features) -> Contributions:
        """Split the first setting's raw scores among the columns of host `features`."""


@dataclass(frozen=True)
class _SideBySide:
    members: Sequence[Scorer]

    def scores(self, features: Features) -> Array:
        rows = [member.scores(features) for member in self.members]
        return namespace(rows[0]).concatenate(rows)


def side_by_side(members: Sequence[Scorer]) -> Scorer:
    """Join the fits of one setting each. A lone one, which a final fit is, stays as it is."""
    return members[0] if len(members) == 1 else _SideBySide(members)


def through_link(
    values: np.ndarray, centre: np.ndarray, link: Callable[[Array], Array]
) -> tuple[np.ndarray, float]:
    """Scale each row's contributions, which add to `centre`, to add up after a monotone `link`."""
    change, base = values.sum(axis=1), link(centre)
    slope = np.ones_like(change)
    np.divide(link(centre + change) - base, change, out=slope, where=change != 0)
    return values * slope[:, None], float(base)


@dataclass(frozen=True)
class Fit:
    """A fitted classifier, and what the user should know of its fitting."""

    classifier: Scorer
    device: str
    notes: tuple[str, ...] = ()


Fitter = Callable[[Training, Sequence[Any]], Fit]
F = TypeVar("F", bound=Fitter)


@dataclass(frozen=True)
class Learner:
    """A kind of classifier."""

    name: str
    fitter: Fitter
    parameters: type
    """The pydantic dataclass that checks a setting; `fitter` gets a list of its instances."""
    path: str | None = None
    """A parameter whose smaller values come free with a fit, such as the number of trees."""
    unsaved: str | None = None
    """Why a model of this kind is compared but never saved."""
    row_limit: Callable[[str], int | None] = lambda _: None
    """The most real rows that it is fitted on, given the kind of device."""
    library: str | None = None
    """The large module that a fit on a CPU imports. Workers then share one import of it."""

    def fit(self, training: Training, settings: Sequence[Setting]) -> Fit:
        return self.fitter(training, [self.check(setting) for setting in settings])

    def check(self, setting: Setting) -> Any:
        return parse(self.parameters, setting, f"classify.grid of {self.name}")

    def family(self, setting: Setting) -> str:
        """Return a name that settings share if one fit serves them all."""
        return repr(sorted(item for item in setting.items() if item[0] != self.path))


LEARNERS: dict[str, Learner] = {}


def learner(
    name: str,
    parameters: type,
    path: str | None = None,
    max_rows: int | None = None,
    library: str | None = None,
) -> Callable[[F], F]:
    """Register the decorated function as the classifier that recipes call `name`."""

    def register(fitter: F) -> F:
        LEARNERS[name] = Learner(
            name, fitter, parameters, path, row_limit=lambda _: max_rows, library=library
        )
        return fitter

    return register


def list_settings(spec: Classify, seed: int) -> tuple[Setting, ...]:
    """Return the checked settings that `spec` asks to try."""
    if spec.model not in LEARNERS:
        known = ", ".join(sorted(LEARNERS))
        raise InputError(f"classify.model: there is no '{spec.model}'. Choose from: {known}.")
    if spec.screen_rows and not spec.keep:
        raise InputError("classify.screen_rows needs classify.keep, the settings to go on with.")
    kind = LEARNERS[spec.model]
    grids = [
        {key: value if isinstance(value, list | tuple) else [value] for key, value in grid.items()}
        for grid in ([spec.grid] if isinstance(spec.grid, dict) else spec.grid)
    ]
    for key, values in (item for grid in grids for item in grid.items()):
        if not values:
            raise InputError(f"classify.grid of {spec.model}: the list for '{key}' is empty.")
        for value in values:
            kind.check({key: value})

    # Fits are drawn by number, so a grid that is only drawn from may be of any size.
    shapes = [[len(v) for key, v in grid.items() if key != kind.path] for grid in grids]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    if (n_fits := min(spec.draws or starts[-1], starts[-1])) > MAX_FITS:
        raise InputError(
            f"classify.grid of {spec.model} asks for {n_fits:,} fits in each fold, and the limit "
            f"is {MAX_FITS:,}. Shorten its lists, or set classify.draws."
        )
    settings = []
    for number in np.sort(np.random.default_rng(seed).choice(starts[-1], n_fits, replace=False)):
        index = np.searchsorted(starts, number, side="right") - 1
        places = iter(np.unravel_index(number - starts[index], shapes[index]))
        axes = (v if key == kind.path else [v[next(places)]] for key, v in grids[index].items())
        settings += [dict(zip(grids[index], values, strict=True)) for values in product(*axes)]
    return tuple(settings)
