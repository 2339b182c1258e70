"""One writer for a folder, also on shared file systems whose locks do not reach other machines.

The kernel's lock settles it where there is one, and dies with its holder. The file also names the
holder, who keeps touching it: a name that has gone untouched, or whose process has ended, is stale.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from diabgpu.errors import RunError
from diabgpu.store.atomic import try_lock

HEARTBEAT_THREAD = "diabgpu-heartbeat"
HEARTBEAT_SECONDS = 10
STALE_SECONDS = 180


@contextmanager
def sole_writer(path: Path) -> Iterator[Callable[[], None]]:
    """Hold the lock file `path`. Yields a function that raises if the lock has been taken over."""
    me = f"process {os.getpid()} on {socket.gethostname()}"

    # The file is never removed, so that every run locks the same one.
    with path.open("a+", encoding="utf-8") as file:

        def holder() -> str:
            return os.pread(file.fileno(), 512, 0).decode(errors="replace")

        def confirm() -> None:
            if holder() != me or not os.fstat(file.fileno()).st_nlink:
                raise RunError(
                    f"This run has lost its lock on {path.parent}, so it changed nothing."
                )

        free = try_lock(file)
        if free is False or _is_live(holder(), path, locks_work=bool(free)):
            raise RunError(
                f"Another run ({holder() or 'just starting'}) is writing to {path.parent}. "
                "Wait for it to end, or stop it. The lock of a run that died clears by itself."
            )
        file.truncate(0)
        print(me, end="", file=file, flush=True)
        finished = threading.Event()

        def beat() -> None:
            while not finished.wait(HEARTBEAT_SECONDS):
                with suppress(OSError):
                    os.utime(path)

        threading.Thread(target=beat, name=HEARTBEAT_THREAD, daemon=True).start()
        try:
            yield confirm
        finally:
            finished.set()
            if holder() == me:
                file.truncate(0)


def _is_live(holder: str, path: Path, locks_work: bool) -> bool:
    match holder.split():
        case ["process", pid, "on", host] if time.time() - path.stat().st_mtime < STALE_SECONDS:
            if host != socket.gethostname():
                return True
            import psutil

            return not locks_work and pid.isdigit() and psutil.pid_exists(int(pid))
    return False
