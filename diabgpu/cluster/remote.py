"""Run tasks on the workers of a Dask cluster, and never wait for ever."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
from distributed import Client, KilledWorker

from diabgpu import __version__
from diabgpu.cluster.tasks import HOST_MEMORY_ADVICE, Shared, Task
from diabgpu.cluster.worker import Job, release, run_on_worker, worker_device
from diabgpu.cluster.workspace import write_record
from diabgpu.device import Device, DeviceRequest
from diabgpu.errors import RunError
from diabgpu.progress import Progress

RESUME_ADVICE = "The same command goes on from the finished tasks."


@dataclass(frozen=True)
class Cluster:
    """A scheduler, and what is known of the workers that it should have."""

    client: Client
    device: DeviceRequest
    timeout: float
    """How many seconds it may stay without a worker."""
    diagnose: Callable[[], str]
    """Says why there may be no worker."""
    may_arrive: Callable[[], bool] = lambda: True

    def wait_for_workers(self) -> dict[str, int]:
        """Return the threads of each worker, as soon as there is one."""
        deadline = time.monotonic() + self.timeout
        while not (workers := self._workers()):
            if not self.may_arrive():
                raise RunError(f"The workers have stopped. {self.diagnose()}")
            if time.monotonic() > deadline:
                raise RunError(
                    f"No worker has come to {self.client.scheduler.address} in "
                    f"{self.timeout:g} s (--worker-timeout). {self.diagnose()}"
                )
            time.sleep(0.05)
        return workers

    def _workers(self) -> dict[str, int]:
        if self.client.status != "running":
            raise ConnectionError
        return self.client.nthreads()


@dataclass(frozen=True)
class WorkerPool:
    """Workers that each read the table from shared storage. A dead worker's tasks run again."""

    cluster: Cluster
    job: Job
    device: Device

    def compute(self, tasks: Sequence[Task], finish: Callable[[Task, Any], None]) -> None:
        pending = {}
        try:
            with _explaining_lost_scheduler():
                at_once = math.ceil(len(tasks) / len(self.cluster.wait_for_workers()))
            executor = self.cluster.client.get_executor(pure=False)
            for position, task in enumerate(tasks):
                with dask.annotate(priority=-position):
                    pending[executor.submit(partial(run_on_worker, self.job, task, at_once))] = task
            while pending:
                with _explaining_lost_scheduler():
                    while not (done := wait(pending, 1, FIRST_COMPLETED).done):
                        self.cluster.wait_for_workers()
                    future = done.pop()
                    task, result = pending[future], future.result()
                finish(pending.pop(future), result)
        except KilledWorker as error:
            raise RunError(
                f"{error.allowed_failures + 1} workers in turn died while running one task, most "
                f"likely for want of memory. {HOST_MEMORY_ADVICE} {RESUME_ADVICE}"
            ) from error
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def open_worker_pool(
    cluster: Cluster, shared: Shared, folder: Path, progress: Progress
) -> Iterator[WorkerPool]:
    """Put `shared` in `folder` for the workers, and learn which device they have."""
    job = Job(folder / "table.npz", cluster.device, __version__)
    with progress.stage("workers"):
        write_record(job.table, shared)
        with _explaining_lost_scheduler():
            devices = _survey(cluster, job)
    # One device for all, so that no result depends on which worker took the task.
    device = next((found for found in devices if found.kind == "cpu"), devices[0])
    device = replace(device, reason=f"Dask workers: {device.reason}")
    address = cluster.client.scheduler.address
    progress.say(f"Running on {device.kind.upper()} workers, through the scheduler at {address}")
    job = replace(job, device=device.kind)
    try:
        yield WorkerPool(cluster, job, device)
    finally:
        if cluster.client.status == "running":
            with suppress(OSError):
                cluster.client.run(release, job, on_error="ignore")


def _survey(cluster: Cluster, job: Job) -> list[Device]:
    """Return the device of each worker present, or raise what keeps one from taking part."""
    while True:
        cluster.wait_for_workers()
        answers = cluster.client.run(worker_device, job, on_error="return").values()
        # A worker that died while it was being asked has no say.
        alive = [answer for answer in answers if not isinstance(answer, OSError)]
        for answer in alive:
            if isinstance(answer, ImportError):
                raise RunError(
                    f"A worker cannot import diabgpu ({answer}). "
                    "Start the scheduler and the workers from the same environment as this run."
                )
            if isinstance(answer, Exception):
                raise answer
        if alive:
            return alive


@contextmanager
def _explaining_lost_scheduler() -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError) as error:
        raise RunError(f"The connection to the scheduler was lost. {RESUME_ADVICE}") from error
