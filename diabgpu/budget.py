"""How many CPUs and how much memory this process has been granted."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def thread_budget() -> int:
    """Return the CPUs this process may keep busy: the least of affinity, cgroup and Slurm."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    granted = (os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))
    slurm = (int(cpus) for cpus in granted if cpus.isdigit())
    limits = _cgroup_limits(["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    quotas = (math.ceil(quota / period) for quota, period in limits)
    return max(1, min((affinity or 1, *slurm, *quotas)))


def threads_per_task() -> int:
    """Return the most threads that the user lets one fit have."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdigit() else sys.maxsize


def free_memory(grant: int = sys.maxsize) -> int:
    """Return the bytes this process may still take: by the machine, its cgroup and `grant`."""
    import psutil

    limits = (limit for (limit,) in _cgroup_limits(["memory.limit_in_bytes"], ["memory.max"]))
    unused = min((grant, *limits)) - psutil.Process().memory_info().rss
    return min(unused, psutil.virtual_memory().available)


def slurm_memory(n_cpus: int) -> int:
    """Return the bytes that Slurm has granted on this node, which it need not enforce."""
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    return int(os.environ.get("SLURM_MEM_PER_NODE", per_cpu * n_cpus)) << 20 or sys.maxsize


def _cgroup_limits(version_1: Sequence[str], version_2: Sequence[str]) -> Iterator[list[int]]:
    """Yield the numbers in these files, for this process's control group and each one above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        names = version_1 if controllers else version_2
        for folder in (Path(group), *Path(group).parents):
            files = [CGROUPS / controllers / folder.relative_to("/") / name for name in names]
            if all(os.access(file, os.R_OK) for file in files):
                numbers = " ".join(file.read_text() for file in files).split()
                if numbers[0].isdigit():
                    yield list(map(int, numbers))
