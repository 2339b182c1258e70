"""Kill a night, then a rollback, before each change to the registry: each in a copy of the site.

Run as `python -m tests.nightly.killed SITE OUT`. Forking spares each attempt the imports.
"""

import os
import signal
import sys
from itertools import count
from pathlib import Path

from diabgpu.workflows import registry, retrain
from tests.nightly.site import Site

CHANGES = {"os.rename", "os.mkdir", "os.truncate", "shutil.rmtree"}


def die_at(step):
    steps = count()

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


if __name__ == "__main__":
    original, out = Site(Path(sys.argv[1])), Path(sys.argv[2])
    sys.dont_write_bytecode = True
    for step in count():
        site = original.copy(out / f"{step:03d}")
        if not (child := os.fork()):
            die_at(step)
            retrain.retrain(site.config)
            registry.rollback(site.registry)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(status)
