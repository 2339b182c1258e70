"""Run tasks on this node with Dask's threaded scheduler: no port, and no copy of the table."""

import mmap
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.threaded
import numpy as np
from dask.callbacks import Callback
from threadpoolctl import ThreadpoolController

from diabgpu.budget import free_memory, slurm_memory
from diabgpu.cluster.forks import Forks, can_fork
from diabgpu.cluster.tasks import Shared, Task, Workload, explaining_memory, run_task
from diabgpu.device import Device
from diabgpu.progress import Progress
from diabgpu.records import encode
from diabgpu.stages.libraries import library

TASK_MEMORY = 6
"""One task's peak memory, in multiples of the table's. Measured: XGBoost 5.6, logistic 2.4."""
WORKER_BYTES = 40 << 20
"""What a worker needs besides, however small the table."""


@dataclass(frozen=True)
class LocalPool:
    """At most `n_workers` tasks at once. Those still running take over the CPUs of the rest."""

    run: Callable[[Task], Any]
    device: Device
    n_workers: int
    n_running: np.ndarray
    """One number, in memory that forks share."""

    def compute(self, tasks: Sequence[Task], finish: Callable[[Task, Any], None]) -> None:
        # Dask starts independent tasks from the highest key down.
        left = {f"{number:09}": task for number, task in enumerate(reversed(tasks))}
        graph = {key: (partial(self.run, task),) for key, task in left.items()}
        self.n_running.fill(min(self.n_workers, len(left)))

        def ended(key: str, result: Any, *_: Any) -> None:
            finish(left.pop(key), result)
            self.n_running.fill(min(self.n_workers, len(left)))

        threads = ThreadPoolExecutor(self.n_workers)
        try:
            with explaining_memory(), Callback(posttask=ended):
                dask.threaded.get(graph, list(graph), pool=threads)
        finally:
            # A fit may have minutes to go, and Ctrl-C does not wait for it.
            threads.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt))


@contextmanager
def open_local_pool(
    workload: Workload, device: Device, n_workers: int, progress: Progress
) -> Iterator[LocalPool]:
    """Hand the tasks to forks where that is safe: threads take turns at short array operations."""
    n_running, n_workers = np.frombuffer(mmap.mmap(-1, 8), int), min(n_workers, workload.most_tasks)
    forking = n_workers > 1 and workload.may_fork and can_fork()
    for name in workload.libraries if forking else ():
        library(name)
    run = partial(
        run_task,
        shared=workload.shared.to(device.xp),
        device=replace(device, count_tasks=n_running.item),
        openmp=ThreadpoolController().select(user_api="openmp"),
    )
    if not forking:
        yield LocalPool(run, device, n_workers, n_running)
        return
    with closing(Forks(run, progress)) as forks:
        forks.start(n_workers)
        yield LocalPool(forks, device, n_workers, n_running)


def tasks_that_fit(shared: Shared, device: Device) -> int | None:
    """Return how many tasks memory holds at once, if that is fewer than the CPUs could run."""
    size = sum(np.asarray(part).nbytes for part in encode(shared)[1].values())
    free = free_memory(slurm_memory(device.threads))
    n_tasks = max(1, free // (TASK_MEMORY * size + WORKER_BYTES))
    return n_tasks if n_tasks < device.threads else None
