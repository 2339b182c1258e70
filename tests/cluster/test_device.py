import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from diabgpu import budget
from diabgpu.budget import thread_budget
from diabgpu.device import pick_device


def test_a_gpu_that_is_hidden_gives_the_cpu_with_a_reason_or_a_clear_error():
    code = "from diabgpu.device import *; print(pick_device()); pick_device('gpu')"
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    ran = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert "kind='cpu'" in ran.stdout
    assert "NVIDIA driver" in ran.stdout
    assert "InputError: --device gpu was asked for, but" in ran.stderr


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
def test_the_budget_is_no_more_than_slurm_grants(monkeypatch, variable):
    free = thread_budget()
    monkeypatch.setenv(variable, "1")
    assert pick_device("cpu").threads == 1
    monkeypatch.setenv(variable, "100000")
    assert thread_budget() == free


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_the_budget_follows_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert thread_budget() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("membership", "files", "cpus", "memory"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100", "job/cpu.max": "250 100"}, 3, None),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "4096"}, 64, 4096),
        (
            "4:memory:/pod\n3:cpu,cpuacct:/pod",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "400",
                "cpu,cpuacct/cpu.cfs_period_us": "100",
                "memory/pod/memory.limit_in_bytes": "8192",
            },
            4,
            8192,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64, None),
    ],
)
def test_a_limit_counts_at_any_level_of_either_cgroup_version(
    tmp_path, monkeypatch, membership, files, cpus, memory
):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(budget, "CGROUPS", tmp_path)
    monkeypatch.setattr(budget, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "environ", {})
    assert thread_budget() == cpus
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1 << 40))
    free = memory - psutil.Process().memory_info().rss if memory else 1 << 40
    assert budget.free_memory() == pytest.approx(free, abs=10 << 20)
