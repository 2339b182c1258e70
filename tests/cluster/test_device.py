import os
import subprocess
import sys

import pytest

from diabgpu import device
from diabgpu.device import pick_device, thread_budget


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
    ("membership", "files", "quotas"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100", "job/cpu.max": "250 100"}, [3]),
        (
            "4:memory:/pod\n3:cpu,cpuacct:/pod",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            [4],
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
    ],
)
def test_a_quota_counts_at_any_level_of_either_cgroup_version(tmp_path, membership, files, quotas):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(device._cgroup_quotas(tmp_path, tmp_path / "membership")) == quotas
