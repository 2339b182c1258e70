"""The workers of one node: one Dask-CUDA worker for each GPU, or else one worker with threads.

The driver starts this module on each node and holds its standard input open. When the driver ends,
however it ends, that input closes and the workers go too.
"""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

import dask.config
from distributed import Nanny
from distributed.comm import get_address_host
from distributed.utils import get_ip

from diabgpu.budget import thread_budget
from diabgpu.cluster.security import LOOPBACK_HTTP, NO_HTTP_PAGES, read_keys
from diabgpu.cluster.worker import CPUS_SETTING

SETTINGS = NO_HTTP_PAGES | {
    "distributed.worker.profile.enabled": False,
    # Dask's default returns every freed array to the system, which slows array code.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


async def serve(scheduler: str, folder: str, kind: str, workers: int | None) -> None:
    """Work for `scheduler`, on at most `workers` tasks at once. A worker that dies is replaced."""
    common: dict[str, Any] = {
        # With no host a worker listens on every interface, not just the one facing the scheduler.
        "host": get_ip(get_address_host(scheduler)),
        "security": read_keys(Path(folder)),
        "dashboard": False,
        "dashboard_address": LOOPBACK_HTTP,
        # Dask meets its limit by spilling results, which are tiny here, or by pausing for ever.
        "memory_limit": 0,
    }
    cpus = thread_budget()
    if kind == "gpu":
        from dask_cuda import CUDAWorker
        from dask_cuda.utils import cuda_visible_devices

        gpus = cuda_visible_devices(0).split(",")[:workers]
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        dask.config.set(SETTINGS | {CPUS_SETTING: max(1, cpus // len(gpus))})
        # No RMM pool: XGBoost's wheels allocate outside it.
        node = CUDAWorker(scheduler, device_memory_limit=None, **common)
    else:
        dask.config.set(SETTINGS | {CPUS_SETTING: cpus})
        node = Nanny(scheduler, nthreads=min(workers or cpus, cpus), **common)
    await node
    await node.finished()


def _exit_with_driver() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_driver, daemon=True).start()
    asyncio.run(serve(**json.loads(sys.argv[1])))
