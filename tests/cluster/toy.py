"""Tasks that report how they were run. Workers import this module too."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from diabgpu.cluster.runner import driver_device, open_runner
from diabgpu.cluster.tasks import Workload
from diabgpu.options import ClusterOptions
from diabgpu.progress import Progress
from diabgpu.records import record

LOADS = []


@record
class ToyTable:
    values: np.ndarray

    def to(self, xp):
        LOADS.append(os.getpid())
        return self


@record
class ToyResult:
    total: float
    pid: int
    node: str | None
    loads: int
    threads: int
    last_threads: int
    library_threads: int
    start: float
    end: float


@dataclass(frozen=True)
class Toy:
    number: int
    seconds: float = 0
    error: BaseException | None = None
    fuse: Path | None = None
    """The task kills its process if this file exists. It removes the file unless it is a folder."""

    @property
    def key(self):
        return f"toy-{self.number}"

    def run(self, shared, device):
        start, threads = time.time(), device.task_threads()
        if self.error:
            raise self.error
        if self.fuse and self.fuse.exists():
            if self.fuse.is_file():
                self.fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(self.seconds)
        return ToyResult(
            total=float(shared.values.sum() * self.number),
            pid=os.getpid(),
            node=os.environ.get("SLURMD_NODENAME"),
            loads=len(LOADS),
            threads=threads,
            last_threads=device.task_threads(),
            library_threads=max(library["num_threads"] for library in threadpool_info()),
            start=start,
            end=time.time(),
        )


def toy_runner(workspace=None, key="key", rows=5, progress=None, **options):
    """Open a runner on the numbers below `rows`; with five of them, task n totals 10 n."""
    options = ClusterOptions(**{"device": "cpu"} | options)
    table = ToyTable(np.arange(rows))
    progress = progress or Progress(quiet=True)
    return open_runner(options, driver_device(options), Workload(table, key), workspace, progress)
