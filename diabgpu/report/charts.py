"""The two kinds of figure, as geometry that templates/figures.html writes out as inline SVG.

A `Chart` has two axes. `Strips` is a table with one drawn column, on one axis: bars, intervals
and swarms. Text stays text in both, so any script prints and any name can be searched for.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from diabgpu.analysis.grids import regular_grid

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """A linear scale from `low` to `high`."""

    title: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    @classmethod
    def over(
        cls,
        title: str,
        values: Iterable[float | None],
        *,
        percent: bool = False,
        tight: bool = False,
        n_steps: int = 5,
    ) -> Self:
        """Cover `values`, out to the next round ticks unless `tight`."""
        known = [value for value in values if value is not None] or [0.0, 1.0]
        low, high = min(known), max(known)
        ticks = regular_grid(low, high, n_steps)
        scale, unit = (100, "%") if percent else (1, "")
        digits = max(0, -math.floor(math.log10(scale * (ticks[1] - ticks[0])) + 1e-6))
        if tight and low < high:
            ticks = [tick for tick in ticks if low <= tick <= high]
        else:
            low, high = ticks[0], ticks[-1]
        labels = (f"{scale * tick:,.{digits}f}{unit}" for tick in ticks)
        return cls(title, low, high, tuple(zip(ticks, labels, strict=True)))

    def place(self, value: float) -> float:
        """Return how far along the axis `value` lies: 0 at `low` and 1 at `high`."""
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Series:
    """Points on a chart. `style` names CSS classes; a `label` puts the series in the legend."""

    kind: Literal["line", "area", "dots"]
    points: Sequence[Point]
    style: str
    label: str = ""


@dataclass(frozen=True)
class Chart:
    """Series on two axes. A `y` with no ticks is a density, whose scale says nothing."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    width: int = 330
    height: int = 290

    top, right_margin, bottom_margin = 8, 16, 40

    @property
    def left(self) -> int:
        return 56 if self.y.ticks else 16

    @property
    def right(self) -> int:
        return self.width - self.right_margin

    @property
    def bottom(self) -> int:
        return self.height - self.bottom_margin

    def across(self, value: float) -> float:
        return round(self.left + self.x.place(value) * (self.right - self.left), 1)

    def down(self, value: float) -> float:
        return round(self.bottom - self.y.place(value) * (self.bottom - self.top), 1)

    def pixels(self, series: Series) -> str:
        return " ".join(f"{self.across(x):g},{self.down(y):g}" for x, y in series.points)


@dataclass(frozen=True)
class Mark:
    """A bar from `low` to `high`, or a dot at `low`. Sizes are shares of the row's height."""

    low: float
    high: float | None = None
    style: str = "chosen"
    size: float = 0.6
    middle: float = 0.5
    shade: float | None = None
    """From 0 to 1: colours the mark from blue to red, in place of `style`."""


@dataclass(frozen=True)
class Strip:
    """One row: a label, its marks, then figures as text. With no marks or cells it is a heading."""

    label: str
    marks: Sequence[Mark] = ()
    cells: Sequence[str] = ()
    strong: bool = False


@dataclass(frozen=True)
class Strips:
    """Rows that share an axis, with a line at `reference`."""

    axis: Axis
    rows: Sequence[Strip]
    headings: Sequence[str] = ()
    reference: float | None = None
    title: str = ""


def whisker(
    value: float | None, ends: Sequence[float | None] | None, style: str, middle: float = 0.5
) -> list[Mark]:
    """Mark an estimate and its interval, as far as they are known."""
    marks = [] if value is None else [Mark(value, None, style, 0.34, middle)]
    if ends and ends[0] is not None:
        marks.append(Mark(ends[0], ends[1], style, 0.08, middle))
    return marks


def steps(bins: Iterable[tuple[float, float, float]]) -> list[Point]:
    """Outline a histogram, of area 1, from each bin's edges and rows."""
    wide = [(low, high, rows) for low, high, rows in bins if high > low]
    total = sum(rows for _, _, rows in wide) or 1
    tops = [(x, rows / total / (high - low)) for low, high, rows in wide for x in (low, high)]
    return [(tops[0][0], 0.0), *tops, (tops[-1][0], 0.0)] if tops else []
