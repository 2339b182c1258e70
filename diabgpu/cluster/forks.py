"""Copies of this process, which share its table and its imports but not its interpreter lock."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from diabgpu.cluster.tasks import HOST_MEMORY_ADVICE, Task
from diabgpu.errors import RunError
from diabgpu.progress import Progress
from diabgpu.store.lock import HEARTBEAT_THREAD


def can_fork() -> bool:
    """Say whether copies of this process would be safe.

    A copy has only the calling thread, so a lock that another held would stay locked for ever.
    That rules out notebooks and servers. Polars' and OpenMP's own threads lie idle, and a copy
    uses neither's pool.
    """
    others = {thread.name for thread in threading.enumerate()} - {threading.main_thread().name}
    is_daemon = multiprocessing.current_process().daemon
    return sys.platform == "linux" and others <= {HEARTBEAT_THREAD} and not is_daemon


class Forks:
    """Lends each calling thread an idle copy, which applies `run` to its task.

    Each has a pipe of its own: with `ProcessPoolExecutor`'s shared one, a worker that is killed
    while it replies leaves the pool waiting for ever.
    """

    def __init__(self, run: Callable[[Task], Any], progress: Progress) -> None:
        self._run, self._progress = run, progress
        self._living: dict[Connection, multiprocessing.process.BaseProcess] = {}
        self._idle: SimpleQueue[Connection | None] = SimpleQueue()

    def start(self, n_copies: int) -> None:
        context = multiprocessing.get_context("fork")
        with warnings.catch_warnings():
            # Python counts the libraries' idle threads too.
            warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
            for _ in range(n_copies):
                ours, theirs = context.Pipe()
                process = context.Process(target=_live, args=(theirs, self._run), daemon=True)
                with theirs:
                    process.start()
                self._living[ours] = process
                self._idle.put(ours)

    def close(self) -> None:
        """End every copy at once, whatever it is doing."""
        living, self._living = list(self._living.values()), {}
        for process in living:
            process.kill()
        for process in living:
            process.join()

    def __call__(self, task: Task) -> Any:
        while pipe := self._idle.get():
            try:
                pipe.send(task)
                result, error = pipe.recv()
            except (EOFError, OSError):
                # It is not replaced, for the usual cause is that memory cannot hold so many.
                if self._living.pop(pipe, None) and self._living:
                    self._progress.say(f"A worker was killed; going on with {len(self._living)}")
                if not self._living:
                    break
                continue
            self._idle.put(pipe)
            if error:
                raise error
            return result
        self._idle.put(None)
        raise RunError(f"Every worker was killed, probably for memory. {HOST_MEMORY_ADVICE}")


def _live(pipe: Connection, run: Callable[[Task], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A collection would write to every object, and so copy the pages that are shared.
    gc.freeze()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # On the thread that forked, OpenMP would wait for a team that was left in the parent.
    ThreadPoolExecutor(1).submit(_serve, pipe, run).result()


def _serve(pipe: Connection, run: Callable[[Task], Any]) -> None:
    while task := pipe.recv():
        try:
            pipe.send((run(task), None))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            pipe.send((None, error))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
