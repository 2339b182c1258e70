"""Keep small arrays on the host, where work on them is quicker than on a GPU."""

from types import ModuleType

import numpy as np

from diabgpu.device import Array, namespace, to_host

GPU_CELLS = 1 << 17
"""The host finishes an operation on fewer numbers in about the time it takes to launch a kernel."""


def place(array: Array, xp: ModuleType) -> Array:
    """Return `array` in the namespace `xp` if it is large enough to gain, and else on the host."""
    return xp.asarray(array) if array.size >= GPU_CELLS else to_host(array)


def beside(array: Array, other: Array) -> Array:
    """Return `array` on the device that holds `other`."""
    xp = namespace(other)
    return to_host(array) if xp is np else xp.asarray(array)
