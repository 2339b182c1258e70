"""Divide a column into groups that can be shown: bands of a number, or pooled categories."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from diabgpu.analysis.bands import Bands, clinical_bands
from diabgpu.analysis.disclosure import MIN_COUNT, cover, is_small, safe_cuts
from diabgpu.analysis.grids import multiples, round_step
from diabgpu.data.table import Column
from diabgpu.numerics.counts import quantiles

FEW_VALUES = 12
"""A number with no more values than this is shown as a category."""
MISSING = "(no value)"


@dataclass(frozen=True)
class Groups:
    """Named groups that divide a column's rows."""

    names: tuple[str, ...]
    of_level: np.ndarray
    """The group of each level, then that of the missing rows."""

    def total(self, counts: np.ndarray) -> np.ndarray:
        """Sum (n_kinds, n_levels + 1) counts by group."""
        return np.array([np.bincount(self.of_level, row, len(self.names)) for row in counts], int)


@dataclass(frozen=True)
class Counted:
    """One column's rows by level."""

    name: str
    levels: np.ndarray
    counts: np.ndarray
    """(n_kinds, n_levels + 1), missing rows last. The kinds are non-cases and cases, or one."""

    @classmethod
    def of(cls, column: Column, cases: np.ndarray | None = None) -> Self:
        """Count `column`, by outcome if `cases` gives the indices of the cases."""
        counts = column.counts()
        if cases is None:
            return cls(column.name, column.levels, counts[None])
        of_cases = column.take(cases).counts()
        return cls(column.name, column.levels, np.stack([counts - of_cases, of_cases]))

    @property
    def present(self) -> np.ndarray:
        """The rows at each level, of all kinds together."""
        return self.counts[:, :-1].sum(axis=0)

    @property
    def is_continuous(self) -> bool:
        numbers = self.levels.dtype.kind != "U"
        return numbers and int(np.count_nonzero(self.present)) > FEW_VALUES

    def quantiles(self, *shares: float) -> np.ndarray:
        return quantiles(self.levels, self.present, np.array(shares))

    def bands(self) -> Bands | None:
        """Return the clinical bands of a continuous column, if it has any."""
        return clinical_bands(self.name, self.quantiles(0.5)[0])

    def filled(self) -> np.ndarray:
        """Return the counts by level, a kind's few missing rows being counted at the median.

        Left out, they could be found by subtracting the bins from the total.
        """
        counts, missing = self.counts[:, :-1].copy(), self.counts[:, -1]
        counts[:, self._median_level()] += missing * is_small(missing)
        return counts

    def quartile_cuts(self) -> list[float]:
        """Return the round number just above each quartile, median first."""
        low, high = self.quantiles(0.05, 0.95)
        resolution = np.diff(self.levels[self.present > 0]).min()
        step = round_step(max((high - low) / 100, resolution))
        return multiples(step, np.floor(self.quantiles(0.5, 0.25, 0.75) / step + 1e-9) + 1)

    def cuts(self, clinical: bool = True) -> list[float]:
        """Return the safe cuts among a continuous column's clinical limits, or its quartiles."""
        bands = self.bands() if clinical else None
        wanted = bands.cuts[::-1] if bands else self.quartile_cuts()
        return safe_cuts(self.levels, self.filled(), wanted)

    def groups(self, clinical: bool = True, max_categories: int = FEW_VALUES) -> Groups:
        """Return safe groups: the categories, or the bands between `cuts`."""
        if not self.is_continuous:
            return self._categories(max_categories)
        if is_small(self.filled().sum(axis=1)).any():
            return Groups(("any value",), np.zeros(len(self.levels) + 1, int))
        edges = [-np.inf, *self.cuts(clinical), np.inf]
        names = [_band_name(*band, self.bands() if clinical else None) for band in pairwise(edges)]
        of_level = np.searchsorted(edges[1:-1], self.levels, side="right")
        if is_small(self.counts[:, -1]).any():
            joined = of_level[self._median_level()]
            names[joined] += f", or {MISSING}"
            return Groups(tuple(names), np.append(of_level, joined))
        return Groups((*names, MISSING), np.append(of_level, len(names)))

    def _median_level(self) -> int:
        return int(np.searchsorted(self.levels, self.quantiles(0.5)[0]))

    def _categories(self, limit: int) -> Groups:
        totals = self.counts.sum(axis=0)
        minor = np.ones(len(totals), bool)
        minor[np.argsort(-totals, kind="stable")[:limit]] = False
        pooled = cover(self.counts, minor | (totals == 0))
        alone, inside = (np.flatnonzero(m).tolist() for m in (~pooled, pooled & (totals > 0)))
        # Only a common value is named, since a rare one may point to its patient.
        named = [self._level_name(level) for level in inside if totals[level] >= MIN_COUNT][:4]
        if len(named) > 3 or not named:
            rest = "(other values)"
        else:
            rest = " or ".join(named + ["rarer values"] * (len(named) < len(inside)))
        of_level = np.where(pooled, len(alone), np.cumsum(~pooled) - 1)
        return Groups((*map(self._level_name, alone), rest), of_level)

    def _level_name(self, level: int) -> str:
        if level == len(self.levels):
            return MISSING
        if self.levels.dtype.kind == "U":
            return str(self.levels[level])
        if np.isin(self.levels, (0, 1)).all():
            return "yes" if self.levels[level] else "no"
        return f"{self.levels[level]:,.10g}"


def _band_name(low: float, high: float, bands: Bands | None) -> str:
    if low == -np.inf:
        name = "any value" if high == np.inf else f"under {high:,.10g}"
    else:
        name = f"{low:,.10g} or more" if high == np.inf else f"{low:,.10g} to under {high:,.10g}"
    if bands and bands.words:
        places = np.searchsorted(bands.cuts, low, "right"), np.searchsorted(bands.cuts, high)
        if places[0] == places[1]:
            name += f" ({bands.words[places[0]]})"
    return name
