"""Import the large libraries from within tasks: one at a time, and off the clock."""

import sys
import threading
import time
from importlib import import_module
from typing import Any

LIGHTGBM = {"num_threads": 1, "verbose": -1, "force_col_wise": True, "feature_pre_filter": False}
"""LightGBM's thread count is one for the whole process, so concurrent tasks must agree on it."""

_IMPORTING = threading.RLock()
_waited = threading.local()
_import_without: dict[str, str] = {}


def skip_scikit_learn_wrappers() -> None:
    """Have XGBoost load without scikit-learn, which takes most of its import time.

    `XGBClassifier` then stays unusable, so this is only for a process that runs no user's code.
    """
    _import_without["xgboost"] = "sklearn"


def library(name: str) -> Any:
    """Import a module. Two threads that enter one package by different doors can deadlock."""
    start = clock()
    with _IMPORTING:
        hidden = {_import_without.pop(name)} - sys.modules.keys() if name in _import_without else ()
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            module = import_module(name)
        finally:
            for other in hidden:
                del sys.modules[other]
    _waited.seconds = time.perf_counter() - start
    return module


def clock() -> float:
    """Return seconds on a clock that stops during imports, so that fit times can be compared."""
    return time.perf_counter() - getattr(_waited, "seconds", 0.0)
