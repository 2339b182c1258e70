"""Run tasks on Dask's threaded scheduler: no port, no copy of the table, one thread budget."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.threaded
import numpy as np
from dask.callbacks import Callback
from threadpoolctl import ThreadpoolController

from diabgpu.cluster.tasks import Shared, Task, explaining_memory
from diabgpu.device import Device, thread_budget
from diabgpu.records import encode

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

TASK_MEMORY = 6
"""One task's peak memory, in multiples of the table's. Measured: XGBoost 5.6, logistic 2.4."""
SMALL_TABLE = 1 << 22
"""Below this many bytes, memory is not worth the time it takes to look up the limit."""


@dataclass(frozen=True)
class ThreadPool:
    """At most `n_threads` tasks at once, which divide `device.threads` between them."""

    shared: Shared
    device: Device
    n_threads: int

    def compute(self, tasks: Sequence[Task], finish: Callable[[Task, Any], None]) -> None:
        n_threads = min(self.n_threads, len(tasks))
        device = replace(self.device, threads=max(1, self.device.threads // n_threads))
        # Dask starts independent tasks from the highest key down.
        numbered = dict(enumerate(reversed(tasks)))
        graph = {
            f"{number:09}": (partial(task.run, self.shared, device),)
            for number, task in numbered.items()
        }
        report = Callback(posttask=lambda key, result, *_: finish(numbered[int(key)], result))
        # OpenMP's limit belongs to a thread, so each new thread sets its own.
        openmp = ThreadpoolController().select(user_api="openmp")
        pool = ThreadPoolExecutor(n_threads, initializer=partial(openmp.limit, limits=1))
        try:
            with explaining_memory(), report:
                dask.threaded.get(graph, list(graph), pool=pool)
        finally:
            # A fit cannot be stopped, and may have minutes to go. Ctrl-C does not wait for it.
            pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt))


def tasks_that_fit(shared: Shared, device: Device) -> int | None:
    """Return how many tasks memory holds at once, if that is fewer than the CPUs could run."""
    size = sum(np.asarray(part).nbytes for part in encode(shared)[1].values())
    if size < SMALL_TABLE:
        return None

    import psutil
    from distributed.system import memory_limit

    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    granted = int(os.environ.get("SLURM_MEM_PER_NODE", per_cpu * device.threads)) << 20
    free = min(memory_limit(), granted or math.inf) - psutil.Process().memory_info().rss
    n_tasks = max(1, int(free // (TASK_MEMORY * size)))
    return n_tasks if n_tasks < device.threads else None


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Hold BLAS and OpenMP at one thread, also where a library is loaded later.

    Tasks supply the parallelism. A threaded sum would also round differently for each count.
    """
    before = {name: os.environ.get(name) for name in THREAD_VARIABLES}
    loaded = ThreadpoolController()
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    try:
        with loaded.limit(limits=1):
            yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        if not any(before.values()):
            known = {library.filepath for library in loaded.lib_controllers}
            for library in ThreadpoolController().lib_controllers:
                if library.filepath not in known:
                    library.set_num_threads(thread_budget())
