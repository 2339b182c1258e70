"""Real runs, killed with SIGKILL at random moments. DIABGPU_KILL_TRIALS=20 runs more of each."""

import os
import random
import subprocess
import sys
import time

import dask
import psutil
import pytest
from distributed import LocalCluster

from diabgpu.budget import thread_budget
from diabgpu.cluster.security import LOOPBACK_HTTP, make_keys, read_keys
from tests.cluster.training import DIABGPU, arguments, finished_tasks, numbers

TRIALS = range(int(os.environ.get("DIABGPU_KILL_TRIALS", 1)))
N_TASKS = 22


def at_a_random_moment(trial, run, out, until):
    """Return between the first task and the last, anywhere within one."""
    chance = random.Random(trial)
    n_finished = chance.randrange(1, N_TASKS - 2)
    until(lambda: finished_tasks(out) >= n_finished or run.poll() is not None)
    time.sleep(chance.uniform(0, 0.03))
    assert run.poll() is None


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("trial", TRIALS)
def test_a_killed_driver_resumes_to_the_same_numbers(trial, cohort, unbroken, tmp_path, until):
    out = tmp_path / "run"
    with subprocess.Popen([*DIABGPU, *arguments(cohort, out), "--workers=2"]) as run:
        at_a_random_moment(trial, run, out, until)
        workers = psutil.Process(run.pid).children()
        run.kill()
    until(lambda: all(map(has_ended, workers)), seconds=5)
    assert not out.exists()
    again = [*DIABGPU, *arguments(cohort, out), "--workers=1"]
    assert "resuming with" in subprocess.run(again, capture_output=True, text=True).stderr
    assert numbers(cohort, out) == unbroken
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.skipif(sys.platform != "linux" or thread_budget() < 2, reason="nothing is forked")
@pytest.mark.parametrize("trial", TRIALS)
def test_a_killed_fork_changes_no_number(trial, cohort, unbroken, tmp_path, until):
    out = tmp_path / "run"
    with subprocess.Popen([*DIABGPU, *arguments(cohort, out), "--workers=2"]) as run:
        at_a_random_moment(trial, run, out, until)
        psutil.Process(run.pid).children()[trial % 2].kill()
    assert run.returncode == 0
    assert numbers(cohort, out) == unbroken


@pytest.fixture(scope="module")
def external(tmp_path_factory):
    """A cluster of two worker processes, and the options that join it."""
    make_keys(keys := tmp_path_factory.mktemp("keys"))
    # LocalCluster gives up on a worker that is down again 15 s after an earlier death.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with (
        patient,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            security=read_keys(keys),
            dashboard_address=LOOPBACK_HTTP,
            worker_dashboard_address=LOOPBACK_HTTP,
            silence_logs=50,
        ) as cluster,
    ):
        yield cluster, [f"--scheduler={cluster.scheduler_address}", f"--tls={keys}"]


@pytest.mark.parametrize("trial", TRIALS)
def test_a_killed_worker_changes_no_number(trial, external, cohort, unbroken, tmp_path, until):
    (cluster, joining), out = external, tmp_path / "run"
    cluster.wait_for_workers(2, timeout=60)
    with subprocess.Popen([*DIABGPU, *arguments(cohort, out), *joining]) as run:
        at_a_random_moment(trial, run, out, until)
        psutil.Process(cluster.workers[trial % 2].pid).kill()
    assert run.returncode == 0
    assert numbers(cohort, out) == unbroken
    assert list(tmp_path.iterdir()) == [out]
