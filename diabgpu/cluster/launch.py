"""Start a Dask cluster on this node or this Slurm allocation, or join one that exists."""

import json
import logging
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import dask.config
from distributed import Client, LocalCluster
from distributed.utils import get_ip

from diabgpu.cluster.remote import Cluster
from diabgpu.cluster.security import LOOPBACK_HTTP, NO_HTTP_PAGES, make_keys, read_keys
from diabgpu.cluster.slurm import allocated_nodes, last_node_address, on_every_node
from diabgpu.device import Device
from diabgpu.errors import InputError, RunError
from diabgpu.options import ClusterOptions
from diabgpu.progress import Progress

CONNECT_SECONDS = 30
ADDRESS = re.compile(r"\w+://.+|[^/]+:\d+")


@contextmanager
def start_cluster(
    options: ClusterOptions, device: Device, folder: Path, progress: Progress
) -> Iterator[Cluster]:
    """Run a scheduler in this process and workers on every node, under a key kept in `folder`."""
    if options.dashboard and find_spec("bokeh") is None:
        raise InputError("--dashboard needs Bokeh: pip install bokeh")
    make_keys(folder)
    nodes = allocated_nodes()
    # A worker is sent no more than it can start, so none queues work while another idles.
    settings = {"distributed.scheduler.worker-saturation": 1.0}
    with (
        dask.config.set(settings if options.dashboard else settings | NO_HTTP_PAGES),
        LocalCluster(
            n_workers=0,
            # This node's own name may resolve to loopback; the route to another node cannot.
            host=get_ip(last_node_address()) if nodes > 1 else "127.0.0.1",
            security=read_keys(folder),
            dashboard_address=LOOPBACK_HTTP,
            scheduler_kwargs={"dashboard": options.dashboard},
            silence_logs=logging.CRITICAL,
        ) as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        if options.dashboard:
            progress.say(f"Dashboard: {scheduler.dashboard_link}")
        progress.say(f"Starting workers on {nodes} node{'s' * (nodes > 1)}")
        node = {
            "scheduler": scheduler.scheduler_address,
            "folder": str(folder),
            "kind": device.kind,
            "workers": options.workers,
        }
        command = [sys.executable, "-P", "-m", "diabgpu.cluster.node", json.dumps(node)]
        log = folder / "workers.log"
        with _running(on_every_node(command) if nodes > 1 else command, log) as process:
            yield Cluster(
                client,
                device.kind,
                options.worker_timeout,
                diagnose=lambda: _last_words(log),
                may_arrive=lambda: process.poll() is None,
            )


@contextmanager
def join_cluster(options: ClusterOptions) -> Iterator[Cluster]:
    """Use the cluster that `options.scheduler` names, and leave it running."""
    scheduler = options.scheduler
    client = scheduler if isinstance(scheduler, Client) else _connect(options)
    try:
        yield Cluster(
            client,
            options.device,
            options.worker_timeout,
            diagnose=lambda: (
                "The scheduler answers but has no worker: see whether their jobs are still "
                "queued (squeue) or failed, and whether their nodes can reach that address."
            ),
        )
    finally:
        if client is not scheduler:
            client.close()


def _connect(options: ClusterOptions) -> Client:
    """Connect by address, scheduler file or cluster object."""
    target = options.scheduler
    timeout = min(CONNECT_SECONDS, options.worker_timeout)
    if isinstance(target, str | Path) and not ADDRESS.fullmatch(str(target)):
        target = _address_in(Path(target), timeout)
    security = read_keys(options.tls) if options.tls else None
    try:
        return Client(target, security=security, timeout=timeout, set_as_default=False)
    except (TypeError, ValueError) as error:
        keyless = security is None and str(target).startswith("tls://")
        problem = "give its keys with --tls FOLDER" if keyless else error
        raise InputError(f"--scheduler {target}: {problem}.") from None
    except OSError as error:
        raise RunError(
            f"Could not connect to the scheduler at {target} ({error.__cause__ or error}). "
            "Check the address and, for tls://, the keys (--tls)."
        ) from error


def _address_in(file: Path, timeout: float) -> str:
    """Read a scheduler file, which a scheduler started a moment ago may not have written yet."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(OSError, ValueError, KeyError, TypeError):
            return json.loads(file.read_bytes())["address"]
        time.sleep(0.1)
    raise InputError(
        f"--scheduler {file} is neither an address, such as tls://host:8786, nor a file written "
        "by `dask scheduler --scheduler-file`."
    )


@contextmanager
def _running(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command`, which ends when its input closes, for the length of the block."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
    finally:
        try:
            process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _last_words(log: Path) -> str:
    lines = log.read_text(errors="replace").splitlines()[-8:]
    if not lines:
        return "They wrote nothing. A slow shared file system may need a longer timeout."
    return "\n  ".join(("Their last output:", *lines))
