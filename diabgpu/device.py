"""Pick the device, say why, and move arrays to and from it."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import numpy as np

Array = Any
"""A NumPy or a CuPy array. Arrays that are always on the host are annotated `np.ndarray`."""

DeviceRequest = Literal["auto", "cpu", "gpu"]


@dataclass(frozen=True)
class Device:
    """Where the work runs, and why there."""

    kind: Literal["cpu", "gpu"] = "cpu"
    reason: str = "requested"
    threads: int = 1
    """CPU threads that one task may use."""

    @property
    def xp(self) -> ModuleType:
        """The array namespace: NumPy or CuPy."""
        return import_module("cupy") if self.kind == "gpu" else np


def pick_device(request: DeviceRequest = "auto") -> Device:
    """Return the device to run on."""
    return Device("cpu", "requested")


def namespace(array: Array) -> ModuleType:
    """Return NumPy or CuPy, whichever holds `array`."""
    return np if isinstance(array, np.ndarray | np.generic) else import_module("cupy")


def to_host(array: Array) -> np.ndarray:
    """Return `array` as a NumPy array. On a GPU this waits for the device."""
    return np.asarray(array) if namespace(array) is np else array.get()
