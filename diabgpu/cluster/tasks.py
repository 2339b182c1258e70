"""What a task is, what runs one, and what to say when one runs out of memory."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol, Self

from threadpoolctl import ThreadpoolController

from diabgpu.device import Device
from diabgpu.errors import RunError
from diabgpu.records import decode, encode

HOST_MEMORY_ADVICE = (
    "Use fewer --workers, so that fewer folds are in memory at once, or ask for more memory "
    "(diabgpu submit --mem)."
)
GPU_MEMORY_ADVICE = (
    "Use a GPU with more memory, leave columns out with --drop, or use --device cpu."
)


class Shared(Protocol):
    """A record of the host arrays that every task reads."""

    def to(self, xp: ModuleType) -> Self: ...


class Task(Protocol):
    """A small picklable description of work, whose result is anything `records.encode` takes."""

    @property
    def key(self) -> str:
        """A name that no other work of the same run has."""

    def run(self, shared: Any, device: Device) -> Any: ...


@dataclass(frozen=True)
class Workload:
    """What is known of a run's tasks before the first is made."""

    shared: Shared
    key: str = ""
    """A digest of the data and settings, under which results are kept."""
    most_tasks: int = sys.maxsize
    """No more workers than this are worth starting."""
    libraries: tuple[str, ...] = ()
    """The large modules that tasks will import."""
    may_fork: bool = True
    """False if tasks run a user's code, which might use Polars or start processes."""


class Pool(Protocol):
    """Threads or workers that run tasks."""

    @property
    def device(self) -> Device: ...

    def compute(self, tasks: Sequence[Task], finish: Callable[[Task, Any], None]) -> None:
        """Run the tasks, and call `finish(task, result)` in this thread as each one ends."""


def run_task(task: Task, shared: Shared, device: Device, openmp: ThreadpoolController) -> Any:
    """Return the result in its stored form, as a resumed run would see it: with nothing cached."""
    # OpenMP's limit belongs to a thread, so it is set where the task runs.
    with openmp.limit(limits=1):
        return decode(*encode(task.run(shared, device)))


@contextmanager
def explaining_memory() -> Iterator[None]:
    """If memory runs out, say what to change."""
    try:
        yield
    except (MemoryError, RuntimeError, ValueError) as error:
        if advice := memory_advice(error):
            raise RunError(advice) from error
        raise


def memory_advice(error: BaseException) -> str | None:
    """Say what to change, if `error` is how some library reports that memory ran out.

    CuPy and RMM raise a `MemoryError`; CUDA's runtime and XGBoost say so only in their text.
    """
    text = f"{type(error).__module__} {error}".lower()
    signs = ("out of memory", "bad_alloc", "memory allocation error")
    if isinstance(error, RunError) or not (
        isinstance(error, MemoryError) or any(sign in text for sign in signs)
    ):
        return None
    if any(sign in text for sign in ("cupy", "cuda", "rmm", "allocation error on worker")):
        return f"The GPU ran out of memory. {GPU_MEMORY_ADVICE}"
    return f"The machine ran out of memory. {HOST_MEMORY_ADVICE}"
