"""The benchmark's own arithmetic and its reading of memory. The timings here are made up."""

import subprocess
import sys

import polars as pl
import psutil
import pytest

from bench.measure import peak_bytes
from bench.speedups import by_device, by_workers, crossovers

FORKING = """
import os, sys
shared = b"1" * (200 << 20)
for _ in range(3):
    if not os.fork():
        own = b"2" * (50 << 20)
        del own
        os.write(1, b"ready\\n")
        break
sys.stdin.read()
"""


def results(*rows):
    names = ["sweep", "job", "device", "rows", "workers", "seconds"]
    frame = pl.DataFrame(rows, names, orient="row")
    return frame.with_columns(columns=8, auc=0.9, fit_seconds=pl.col("seconds") - 2)


def test_workers_are_compared_with_one_worker_of_the_same_job():
    times = {("a", 1): 10.0, ("a", 2): 4.0, ("b", 1): 6.0, ("b", 2): 4.0}
    table = by_workers(results(*(("workers", j, "cpu", 9, n, s) for (j, n), s in times.items())))
    assert table["speedup"].to_list() == [1, 2.5, 1, 1.5]
    assert table["fit_speedup"].to_list() == [1, 4, 1, 2]


@pytest.mark.parametrize(
    ("gpu_seconds", "expected"), [((3, 9, 4), 1000), ((3, 3, 3), 10), ((3, 3, 9), None)]
)
def test_the_crossover_is_where_the_gpu_stops_losing(gpu_seconds, expected):
    sizes = (10, 100, 1000)
    measured = results(
        *(("rows", "a", "cpu", n, None, 6) for n in sizes),
        *(("rows", "a", "gpu", n, None, s) for n, s in zip(sizes, gpu_seconds, strict=True)),
    )
    assert by_device(measured)["gpu_speedup"].to_list() == [6 / s for s in gpu_seconds]
    assert crossovers(measured).rows() == [("a", expected)]


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")
def test_memory_that_forks_share_counts_once_and_their_past_peaks_count():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", FORKING], **pipes) as process:
        assert [process.stdout.readline() for _ in range(3)] == [b"ready\n"] * 3
        assert peak_bytes(process) >> 20 == pytest.approx(200 + 3 * 50, abs=30)
