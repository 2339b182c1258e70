"""Pick the device, say why, and move arrays to and from it."""

import ctypes
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Literal

import numpy as np

from diabgpu.budget import thread_budget, threads_per_task
from diabgpu.errors import InputError

Array = Any
"""A NumPy or a CuPy array. Arrays that are always on the host are annotated `np.ndarray`."""

DeviceRequest = Literal["auto", "cpu", "gpu"]


@dataclass(frozen=True)
class Device:
    """Where the work runs, and why there."""

    kind: Literal["cpu", "gpu"] = "cpu"
    reason: str = "requested"
    threads: int = 1
    """CPU threads, which the tasks that are running share."""
    most_per_task: int = sys.maxsize
    count_tasks: Callable[[], int] = field(default=int, repr=False, compare=False)
    """Says how many tasks are running."""

    def task_threads(self) -> int:
        """Return one task's share of the threads. It grows as other tasks end."""
        return min(max(1, self.threads // max(1, self.count_tasks())), self.most_per_task)

    @property
    def xp(self) -> ModuleType:
        """The array namespace: NumPy, or CuPy with its memory pool in use."""
        if self.kind == "cpu":
            return np
        restore_memory_pool()
        return import_module("cupy")


def pick_device(request: DeviceRequest = "auto") -> Device:
    """Return the device to run on, with the whole thread budget.

    `auto` takes a GPU if a kernel really runs on it. `gpu` without one is an `InputError`.
    """
    cpu = Device("cpu", "requested", thread_budget(), threads_per_task())
    if request == "cpu":
        return cpu
    if (obstacle := _gpu_obstacle()) is None:
        return replace(cpu, kind="gpu", reason=f"found {', '.join(gpu_names())}")
    if request == "gpu":
        raise InputError(
            f"--device gpu was asked for, but {obstacle}. Run on a GPU node, or use --device cpu."
        )
    return replace(cpu, reason=obstacle)


def gpu_names() -> tuple[str, ...]:
    """Return the name of each GPU that this process may use. Needs a working CuPy."""
    runtime = import_module("cupy").cuda.runtime
    return tuple(
        runtime.getDeviceProperties(index)["name"].decode()
        for index in range(runtime.getDeviceCount())
    )


def restore_memory_pool() -> None:
    """Undo what importing cuDF or cuML does, which is to make CuPy allocate through RMM.

    By default RMM has no pool, so every temporary array would cost a `cudaMalloc` and a `cudaFree`
    that waits for the device. An RMM that someone has set up, as on their own cluster, is kept.
    """
    rmm = sys.modules.get("rmm")
    if rmm and type(rmm.mr.get_current_device_resource()) is rmm.mr.CudaMemoryResource:
        cupy = import_module("cupy")
        cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)


@cache
def _gpu_obstacle() -> str | None:
    """Say why no GPU can be used. The driver is asked first, which spares importing CuPy."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    if status := driver.cuInit(0):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        return f"the NVIDIA driver offers no GPU (CUDA error {status}" + (
            ")" if visible is None else f", CUDA_VISIBLE_DEVICES={visible!r})"
        )
    if find_spec("cupy") is None:
        return "CuPy is not installed (install diabgpu[cuda12] or diabgpu[cuda13] to use the GPU)"
    try:
        import_module("cupy").arange(4).sum().item()
    # CuPy's compile error derives from Exception alone, and any failure here has one meaning.
    except Exception as error:
        return f"CuPy cannot run a kernel ({type(error).__name__}: {' '.join(str(error).split())})"
    return None


def namespace(array: Array) -> ModuleType:
    """Return NumPy or CuPy, whichever holds `array`."""
    return np if isinstance(array, np.ndarray | np.generic) else import_module("cupy")


def to_host(array: Array) -> np.ndarray:
    """Return `array` as a NumPy array. On a GPU this waits for the device."""
    return np.asarray(array) if namespace(array) is np else array.get()
