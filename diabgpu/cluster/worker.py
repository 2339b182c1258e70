"""What runs on a Dask worker: load the table once, then run tasks against it."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask.config
from distributed import get_worker
from threadpoolctl import ThreadpoolController

from diabgpu import __version__
from diabgpu.cluster.tasks import Shared, Task, explaining_memory, run_task
from diabgpu.cluster.threads import single_threaded_libraries
from diabgpu.cluster.workspace import read_record
from diabgpu.device import Device, DeviceRequest, pick_device
from diabgpu.errors import RunError

CPUS_SETTING = "diabgpu.cpus"
"""The Dask setting for one worker's CPUs. Unset, a worker has one for each of its threads."""


@dataclass(frozen=True)
class Job:
    """All that a task carries besides itself."""

    table: Path
    device: DeviceRequest
    version: str


@dataclass(frozen=True)
class _Loaded:
    shared: Shared
    device: Device
    openmp: ThreadpoolController


_jobs: dict[Job, _Loaded] = {}
_jobs_lock = threading.RLock()
_library_limits = ExitStack()


def worker_device(job: Job) -> Device:
    """Return this worker's device, if it can take part in `job`."""
    if job.version != __version__:
        raise RunError(
            f"A worker has diabgpu {__version__} and this run has {job.version}. "
            "Start the workers from the same environment."
        )
    return pick_device(job.device)


def run_on_worker(job: Job, task: Task, at_once: int) -> Any:
    """Run `task`, with the CPUs left to it if this worker is given `at_once` tasks."""
    with explaining_memory():
        loaded = _load(job)
        slots = get_worker().state.nthreads
        cpus = dask.config.get(CPUS_SETTING, min(slots, loaded.device.threads))
        threads = max(1, cpus // min(slots, at_once))
        # A worker's OMP_NUM_THREADS is Dask's doing, not the user's.
        device = replace(loaded.device, threads=threads, most_per_task=threads)
        return run_task(task, loaded.shared, device, loaded.openmp)


def release(job: Job) -> None:
    """Forget the table of `job`, and leave a worker that is not ours as it was found."""
    with _jobs_lock:
        _jobs.pop(job, None)
        if not _jobs:
            _library_limits.close()


def _load(job: Job) -> _Loaded:
    with _jobs_lock:
        if job not in _jobs:
            for abandoned in [other for other in _jobs if not other.table.exists()]:
                release(abandoned)
            device = worker_device(job)
            try:
                shared = read_record(job.table).to(device.xp)
            except OSError as error:
                raise RunError(
                    f"The worker at {get_worker().address} cannot read {job.table} "
                    f"({error.strerror}). Put --out on storage that every worker shares, "
                    "and run the workers as the same user."
                ) from None
            if not _jobs:
                _library_limits.enter_context(single_threaded_libraries())
            _jobs[job] = _Loaded(shared, device, ThreadpoolController().select(user_api="openmp"))
        return _jobs[job]
