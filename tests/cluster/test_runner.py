import os
import stat
from dataclasses import dataclass, replace

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

from diabgpu.cluster import workspace as workspace_module
from diabgpu.cluster.runner import open_runner
from diabgpu.cluster.tasks import Workload, memory_advice
from diabgpu.device import Device
from diabgpu.errors import InputError, RunError
from diabgpu.options import ClusterOptions
from diabgpu.progress import Progress
from tests.cluster.toy import Toy, ToyTable, toy_runner

TASKS = [Toy(number) for number in range(4)]


def interrupt(workspace, tasks=TASKS, **options):
    """Run the tasks, then fail as if stopped before the run folder was written."""
    with pytest.raises(KeyboardInterrupt), toy_runner(workspace, **options) as runner:
        results = runner.run(tasks, "first")
        raise KeyboardInterrupt
    return results


def test_one_cpu_node_opens_no_port_and_writes_no_table(tmp_path):
    before = psutil.Process().net_connections()
    with toy_runner(tmp_path / "scratch", rows=100_000) as runner:
        results = runner.run(TASKS, "toys")
        assert len(psutil.Process().net_connections()) <= len(before)
        assert sum(file.stat().st_size for file in tmp_path.rglob("*")) < 100_000
    assert [result.total for result in results] == [n * sum(range(100_000)) for n in range(4)]


@pytest.mark.parametrize(
    ("workers", "n_tasks", "at_once", "threads"),
    [(None, 8, 4, 1), (4, 8, 4, 1), (64, 8, 4, 1), (2, 8, 2, 2), (4, 1, 1, 4)],
)
def test_tasks_share_one_budget_of_four_cpus(workers, n_tasks, at_once, threads):
    options, table = ClusterOptions(workers=workers), ToyTable(np.arange(5))
    with open_runner(options, Device(threads=4), Workload(table), None, Progress()) as runner:
        results = runner.run([Toy(number, seconds=0.05) for number in range(n_tasks)], "toys")
    assert max(sum(b.start <= a.start < b.end for b in results) for a in results) == at_once
    assert results[0].threads == threads
    assert {result.library_threads for result in results} == {1}


@pytest.mark.parametrize(("spare", "workers", "threads"), [(0, None, 4), (230, None, 2), (0, 4, 1)])
def test_with_little_memory_fewer_tasks_get_more_threads(monkeypatch, spare, workers, threads):
    options, table = ClusterOptions(workers=workers), ToyTable(np.ones(9 << 20, np.uint8))
    in_use = psutil.Process().memory_info().rss >> 20
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(in_use + spare))
    with open_runner(options, Device(threads=4), Workload(table), None, Progress()) as runner:
        assert min(result.threads for result in runner.run(TASKS, "toys")) == threads


def test_thread_settings_are_put_back():
    before = dict(os.environ), threadpool_info()
    with toy_runner() as runner:
        runner.run(TASKS, "toys")
    assert (dict(os.environ), threadpool_info()) == before


def test_a_repeated_run_computes_only_what_is_missing_with_any_workers(tmp_path):
    first = interrupt(tmp_path / "scratch", TASKS[:3], workers=1)
    with toy_runner(tmp_path / "scratch", workers=2) as runner:
        second = runner.run(TASKS, "second")
    assert second[:3] == first
    assert second[3].total == 30
    assert not list(tmp_path.iterdir())


def test_tasks_that_finished_before_a_failure_are_kept(tmp_path):
    with pytest.raises(ZeroDivisionError), toy_runner(tmp_path, workers=1) as runner:
        runner.run([*TASKS, Toy(9, error=ZeroDivisionError())], "toys")
    with toy_runner(tmp_path) as runner:
        results = runner.run([replace(task, error=AssertionError()) for task in TASKS], "toys")
    assert [result.total for result in results] == [0, 10, 20, 30]


@pytest.mark.parametrize("change", ["key", "version"])
def test_stale_results_are_deleted_not_used(tmp_path, monkeypatch, change):
    interrupt(tmp_path)
    if change == "version":
        monkeypatch.setattr(workspace_module, "__version__", "99")
    with toy_runner(tmp_path, key="other" if change == "key" else "key", rows=3) as runner:
        assert [result.total for result in runner.run(TASKS, "toys")] == [0, 3, 6, 9]
        assert len(list(tmp_path.glob("results-*"))) == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-30], lambda b: b[:200] + bytes(50) + b[250:]]
)
def test_a_result_that_was_cut_short_is_computed_again(tmp_path, damage):
    (first,) = interrupt(tmp_path, TASKS[1:2])
    (file,) = tmp_path.glob("results-*/*")
    file.write_bytes(damage(file.read_bytes()))
    (second,) = interrupt(tmp_path, TASKS[1:2])
    assert second.total == first.total
    assert second.start > first.start


@dataclass(frozen=True)
class Mixed:
    key = "../any/text"

    def run(self, shared, device):
        return {"all": [np.float32(0.1), float("inf"), b"\0", np.array(["é"]), None, shared]}


def test_fresh_and_resumed_results_have_the_same_types(tmp_path):
    assert repr(interrupt(tmp_path, [Mixed()])) == repr(interrupt(tmp_path, [Mixed()]))


def test_the_workspace_is_private(tmp_path):
    tmp_path.chmod(0o777)
    interrupt(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_a_link_in_place_of_the_workspace_is_refused(tmp_path):
    (tmp_path / "elsewhere/work").mkdir(parents=True)
    (tmp_path / "scratch").symlink_to("elsewhere")
    with pytest.raises(InputError, match="not yours"), toy_runner(tmp_path / "scratch"):
        pass
    assert (tmp_path / "elsewhere/work").exists()


def test_a_second_run_on_one_workspace_is_refused_and_harms_nothing(tmp_path):
    with toy_runner(tmp_path / "scratch") as runner:
        first = runner.run(TASKS, "toys")
        for _ in range(2):
            with (
                pytest.raises(InputError, match=f"process {os.getpid()} on"),
                toy_runner(tmp_path / "scratch", key="other"),
            ):
                pass
        assert runner.run(TASKS, "toys") == first


def test_running_out_of_memory_says_what_to_change():
    with pytest.raises(MemoryError) as real:
        np.empty(1 << 60, np.uint8)
    with pytest.raises(RunError, match=r"fewer --workers.*--mem"), toy_runner() as runner:
        runner.run([Toy(0, error=real.value)], "toys")


@pytest.mark.parametrize(
    "error",
    [
        MemoryError("std::bad_alloc: out_of_memory: CUDA error at: cuda_memory_resource.hpp"),
        RuntimeError("cudaErrorMemoryAllocation: out of memory"),
        ValueError("device_vector.cu:23: Memory allocation error on worker 0: std::bad_alloc"),
        type("OutOfMemoryError", (MemoryError,), {"__module__": "cupy.cuda.memory"})(),
    ],
)
def test_gpu_libraries_words_for_out_of_memory_are_known(error):
    assert memory_advice(error).startswith("The GPU ran out of memory")


def test_other_errors_are_not_blamed_on_memory():
    assert memory_advice(RuntimeError("cudaErrorIllegalAddress: illegal memory access")) is None
