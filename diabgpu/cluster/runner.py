"""Run rounds of tasks wherever the options say, and keep each result so that a run can resume."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from diabgpu.cluster.slurm import allocated_nodes
from diabgpu.cluster.tasks import Pool, Shared, Task
from diabgpu.cluster.threads import ThreadPool, single_threaded_libraries, tasks_that_fit
from diabgpu.cluster.workspace import Results, claim, exchange_folder
from diabgpu.device import Device, gpu_names, pick_device
from diabgpu.options import ClusterOptions
from diabgpu.progress import Progress
from diabgpu.records import decode, encode


@dataclass(frozen=True)
class Runner:
    """Runs the tasks that no earlier attempt has finished."""

    pool: Pool
    results: Results | None
    progress: Progress

    @property
    def device(self) -> Device:
        """Where the tasks run. On another cluster that need not be the driver's device."""
        return self.pool.device

    def run(self, tasks: Sequence[Task], label: str) -> list[Any]:
        """Return the result of each task, in order."""
        by_key = {task.key: task for task in tasks}
        if len(by_key) < len(tasks):
            raise ValueError(f"two tasks of {label!r} have the same key")
        done = self.results.load(by_key) if self.results else {}
        if done:
            self.progress.say(f"{label}: resuming with {len(done)} of {len(tasks)} tasks finished")

        with self.progress.bar(label, len(tasks), len(done)) as advance:

            def finish(task: Task, result: Any) -> None:
                if self.results:
                    self.results.save(task.key, result)
                # A fresh result takes the stored form too, so a resumed run sees the same types.
                done[task.key] = decode(*encode(result))
                advance()

            if pending := [task for task in tasks if task.key not in done]:
                self.pool.compute(pending, finish)
        return [done[key] for key in by_key]


def driver_device(options: ClusterOptions) -> Device:
    """Return this process's device. With --scheduler, --device gpu speaks of the workers alone."""
    remote_gpus = options.scheduler is not None and options.device == "gpu"
    return pick_device("auto" if remote_gpus else options.device)


@contextmanager
def open_runner(
    options: ClusterOptions,
    device: Device,
    shared: Shared,
    workspace: Path | None,
    key: str,
    progress: Progress,
) -> Iterator[Runner]:
    """Yield a runner whose tasks all read `shared`.

    Results are kept in `workspace` under `key`, a digest of the data and settings. One run holds
    a workspace at a time, and it is removed when the block ends without error.
    """
    # Polars, on import, makes waits restart after Ctrl-C, which then goes unseen until a task ends.
    signal.siginterrupt(signal.SIGINT, True)
    with ExitStack() as stack:
        if workspace:
            stack.enter_context(claim(workspace))
        stack.enter_context(single_threaded_libraries())
        pool = stack.enter_context(_open_pool(options, device, shared, workspace, progress))
        results = Results.open(workspace, f"{key} {pool.device.kind}") if workspace else None
        try:
            yield Runner(pool, results, progress)
        except KeyboardInterrupt:
            if results and results.folder.exists():
                progress.say(
                    f"The same command goes on from the finished tasks. To abandon the run, delete "
                    f"{workspace}, which holds patient data."
                )
            raise


@contextmanager
def _open_pool(
    options: ClusterOptions,
    device: Device,
    shared: Shared,
    workspace: Path | None,
    progress: Progress,
) -> Iterator[Pool]:
    """Yield this process's threads, unless the job has somewhere else to run."""
    ours_to_size = device.kind == "cpu" and options.workers is None and options.scheduler is None
    if ours_to_size and (n_tasks := tasks_that_fit(shared, device)):
        progress.say(f"Memory holds {n_tasks} of these fits at once; --workers overrides that")
        options = replace(options, workers=n_tasks)
    elsewhere = options.scheduler is not None or allocated_nodes() > 1
    # A lone GPU gains nothing from a worker process, which takes seconds to start.
    several_gpus = device.kind == "gpu" and (options.workers or len(gpu_names())) > 1
    if not (elsewhere or (several_gpus and find_spec("dask_cuda")) or options.dashboard):
        n_threads = 1 if device.kind == "gpu" else options.workers or device.threads
        yield ThreadPool(shared.to(device.xp), device, min(n_threads, device.threads))
        return

    from diabgpu.cluster.launch import join_cluster, start_cluster
    from diabgpu.cluster.remote import open_worker_pool

    # Other machines are far more likely to share the working directory than the temporary one.
    with exchange_folder(workspace, Path.cwd() if elsewhere else None) as folder:
        cluster = (
            start_cluster(options, device, folder, progress)
            if options.scheduler is None
            else join_cluster(options)
        )
        with cluster as connected, open_worker_pool(connected, shared, folder, progress) as pool:
            yield pool
