"""Keep counts of 1 to 9 out of a table, including those that subtraction would give back.

Blanking a small cell is not enough, because the total and the other cells reveal it. So groups
are merged until no cell is small, and where a cell must be blank, enough others are blank too.
Counts are (n_kinds, n_groups): a group is safe when none of its kinds has a small count.
"""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

MIN_COUNT = 10
HIDDEN = "*"
FEW = f"<{MIN_COUNT}"


def is_small(counts: np.ndarray | int) -> np.ndarray:
    """Mark the counts that may not be shown."""
    return np.logical_and(counts > 0, counts < MIN_COUNT)


def blur(count: int) -> str:
    """Word a count loosely enough that no small count can be worked out from it."""
    return FEW if count < MIN_COUNT else f"about {round(count, -1):,}"


def safe_cuts(
    values: np.ndarray, counts: np.ndarray, wanted: Iterable[float], kept: Iterable[float] = ()
) -> list[float]:
    """Add to the cuts `kept` each of `wanted`, in turn, that leaves both of its sides safe.

    `values` are sorted, and one that equals a cut lies above it. A table that refines another's
    cuts in this way cannot be subtracted from it to give a small count.
    """
    below = np.pad(np.cumsum(counts, axis=1), ((0, 0), (1, 0)))
    cuts = [-np.inf, *kept, np.inf]
    for cut in wanted:
        place = bisect_left(cuts, cut)
        ends = np.searchsorted(values, [cuts[place - 1], cut, cuts[place]])
        if cut != cuts[place] and not is_small(np.diff(below[:, ends])).any():
            cuts.insert(place, cut)
    return cuts[1:-1]


def cover(counts: np.ndarray, withheld: np.ndarray | bool = False) -> np.ndarray:
    """Mark the groups to pool or blank: the unsafe, the `withheld`, and more to hide their sum."""
    marked = np.logical_or(is_small(counts).any(axis=0), withheld)
    while (lacking := is_small(counts[:, marked].sum(axis=1))).any():
        helpers = np.flatnonzero(~marked & counts[lacking].any(axis=0))
        if not len(helpers):
            return np.ones_like(marked)
        marked[helpers[counts[:, helpers].sum(axis=0).argmin()]] = True
    return marked
