"""Keep the numerical libraries from starting threads of their own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

from diabgpu.budget import thread_budget

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Hold BLAS and OpenMP at one thread, also where a library is loaded later.

    Tasks supply the parallelism. A threaded sum would also round differently for each count.
    """
    before = {name: os.environ.get(name) for name in THREAD_VARIABLES}
    loaded = ThreadpoolController()
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    try:
        with loaded.limit(limits=1):
            yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        if not any(before.values()):
            known = {library.filepath for library in loaded.lib_controllers}
            for library in ThreadpoolController().lib_controllers:
                if library.filepath not in known:
                    library.set_num_threads(thread_budget())
