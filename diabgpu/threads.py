"""Share the driver's own work, such as coding each column, between threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from diabgpu.budget import thread_budget

T = TypeVar("T")
U = TypeVar("U")

MIN_ROWS = 1 << 16


def in_threads(work: Callable[[T], U], parts: Iterable[T], n_rows: int, most: int = 0) -> list[U]:
    """Apply `work` to each part, on up to `most` threads where there are rows enough to gain."""
    if n_rows < MIN_ROWS:
        return [work(part) for part in parts]
    budget = thread_budget()
    with ThreadPoolExecutor(min(budget, most or budget)) as pool:
        return list(pool.map(work, parts))
