"""Time calls and whole commands, and write what was measured as tidy CSV and Markdown."""

import json
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl
import psutil

from diabgpu.budget import thread_budget
from diabgpu.device import gpu_names, pick_device

PACKAGES = (
    *("diabgpu", "numpy", "scipy", "polars", "dask", "xgboost", "scikit-learn", "glum", "KDEpy"),
    *("flaml", "interpret-core", "cupy-cuda12x", "cupy-cuda13x", "dask-cuda"),
)


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: Any = None
    peak_gb: float | None = None


def timed(call: Callable[[], Any], repeats: int = 3, warm_up: bool = True) -> Timing:
    """Return the median time of `call`, waiting for the GPU if one is in use."""
    times = []
    for _ in range(repeats + warm_up):
        start = time.perf_counter()
        result = call()
        if cupy := sys.modules.get("cupy"):
            cupy.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - start)
    return Timing(sorted(times[warm_up:])[repeats // 2], result)


def in_turns(calls: Sequence[Callable[[], Any]], repeats: int = 5) -> list[float]:
    """Return each call's median time. They take turns, so a busy spell slows them all alike."""
    rounds = [[timed(call, 1, warm_up=False).seconds for call in calls] for _ in range(repeats)]
    return [median(times) for times in zip(*rounds, strict=True)]


def command(*arguments: object, repeats: int = 1, cores: int | None = None) -> Timing:
    """Return the median time of `diabgpu ARGUMENTS` in a new process, and its peak memory."""
    runs = sorted((_run(arguments, cores) for _ in range(repeats)), key=lambda t: t.seconds)
    return runs[repeats // 2]


def _run(arguments: Sequence[object], cores: int | None) -> Timing:
    # A child's own peak would include this process's memory at the fork, so it is sampled.
    line, peak, next_sample = [sys.executable, "-m", "diabgpu", *map(str, arguments)], 0, 0.0
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = psutil.Popen(line, stdout=log, stderr=log)
        process.cpu_affinity(psutil.Process().cpu_affinity()[:cores])
        while process.poll() is None:
            is_due = (now := time.perf_counter()) > next_sample
            peak = max(peak, peak_bytes(process, with_workers=is_due))
            if is_due:
                # Reading the workers' memory is slow, and is given at most 2% of one core.
                next_sample = now + 50 * (time.perf_counter() - now)
            time.sleep(min(0.1, 0.002 + (now - start) / 200))
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{' '.join(line)} failed:\n{log.read()}")
    return Timing(seconds, peak_gb=peak / 1e9)


def peak_bytes(process: psutil.Process, with_workers: bool = True) -> int:
    """Return a process's peak memory, or if it is more, its memory with every worker at its peak.

    Pages that forks share are counted once.
    """
    try:
        peak = _memory(process, "status")["VmHWM"]
        if not (workers := process.children(recursive=True) if with_workers else []):
            return peak
        now = sum(_memory(member, "smaps_rollup")["Pss"] for member in (process, *workers))
        statuses = [_memory(worker, "status") for worker in workers]
        return max(peak, now + sum(status["VmHWM"] - status["VmRSS"] for status in statuses))
    except (OSError, KeyError, psutil.Error):  # One of them has just ended.
        return 0


def _memory(process: psutil.Process, file: str) -> dict[str, int]:
    sizes = re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{process.pid}/{file}").read_text())
    return {name: int(size) * 1024 for name, size in sizes}


def write_results(name: str, rows: Sequence[dict[str, Any]] | pl.DataFrame, out: Path) -> None:
    """Write NAME.csv, NAME.md and NAME.machine.json into `out`, and print the table."""
    out.mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame(rows, infer_schema_length=None)
    frame.write_csv(out / f"{name}.csv")
    lines = [frame.columns, ["---"] * frame.width, *(map(_cell, row) for row in frame.rows())]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    (out / f"{name}.md").write_text(table)
    (out / f"{name}.machine.json").write_text(json.dumps(describe_machine(), indent=2))
    print(table)


def gpus() -> tuple[str, ...]:
    return gpu_names() if pick_device().kind == "gpu" else ()


def describe_machine() -> dict[str, Any]:
    installed = {found.name.lower(): found.version for found in metadata.distributions()}
    about = Path("/proc/cpuinfo").read_text().splitlines()
    return {
        "cpu": next((row.partition(": ")[2] for row in about if "model name" in row), None),
        "cores": thread_budget(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "gpus": gpus(),
        "python": platform.python_version(),
        "packages": {
            name: installed[name.lower()] for name in PACKAGES if name.lower() in installed
        },
    }


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
