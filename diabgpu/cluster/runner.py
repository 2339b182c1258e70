"""Run rounds of tasks wherever the options say, and keep each result so that a run can resume."""

import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from diabgpu.cluster.local import open_local_pool, tasks_that_fit
from diabgpu.cluster.slurm import allocated_nodes
from diabgpu.cluster.tasks import Pool, Task, Workload
from diabgpu.cluster.threads import single_threaded_libraries
from diabgpu.cluster.workspace import Results, claim, exchange_folder
from diabgpu.device import Device, gpu_names, pick_device
from diabgpu.options import ClusterOptions
from diabgpu.progress import Progress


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
                done[task.key] = result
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
    workload: Workload,
    workspace: Path | None,
    progress: Progress,
) -> Iterator[Runner]:
    """Yield a runner whose tasks all read `workload.shared`.

    Results are kept in `workspace`, which one run holds at a time. It is removed when the block
    ends without error.
    """
    # Polars, on import, makes waits restart after Ctrl-C, which then goes unseen until a task ends.
    signal.siginterrupt(signal.SIGINT, True)
    with ExitStack() as stack:
        if workspace:
            stack.enter_context(claim(workspace))
        stack.enter_context(single_threaded_libraries())
        # Warning filters are shared by all threads, so this cannot be done within a task. What
        # scikit-learn warns of, such as a fit that has not converged, is told in the notes.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", category=UserWarning, module=r"sklearn\.")
        pool = stack.enter_context(_open_pool(options, device, workload, workspace, progress))
        key = f"{workload.key} {pool.device.kind}"
        results = Results.open(workspace, key) if workspace else None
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
    workload: Workload,
    workspace: Path | None,
    progress: Progress,
) -> Iterator[Pool]:
    """Yield this node's own pool, unless the job has somewhere else to run."""
    shared = workload.shared
    ours_to_size = device.kind == "cpu" and options.workers is None and options.scheduler is None
    if ours_to_size and (n_tasks := tasks_that_fit(shared, device)):
        progress.say(f"Memory holds {n_tasks} of these fits at once; --workers overrides that")
        options = replace(options, workers=n_tasks)
    elsewhere = options.scheduler is not None or allocated_nodes() > 1
    # A lone GPU gains nothing from a worker process, which takes seconds to start.
    several_gpus = device.kind == "gpu" and (options.workers or len(gpu_names())) > 1
    if not (elsewhere or (several_gpus and find_spec("dask_cuda")) or options.dashboard):
        n_workers = 1 if device.kind == "gpu" else options.workers or device.threads
        with open_local_pool(workload, device, min(n_workers, device.threads), progress) as local:
            yield local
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
