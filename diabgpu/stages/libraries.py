"""Import the large libraries from within tasks: one at a time, and off the clock."""

import threading
import time
from importlib import import_module
from typing import Any

_IMPORTING = threading.RLock()
_waited = threading.local()


def library(name: str) -> Any:
    """Import a module. Two threads that enter one package by different doors can deadlock."""
    start = clock()
    with _IMPORTING:
        module = import_module(name)
    _waited.seconds = time.perf_counter() - start
    return module


def clock() -> float:
    """Return seconds on a clock that stops during imports, so that fit times can be compared."""
    return time.perf_counter() - getattr(_waited, "seconds", 0.0)
