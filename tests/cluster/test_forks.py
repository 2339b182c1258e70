"""Forked workers. Each case runs in a new process, which has no thread left from another test."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl
import pytest

import diabgpu
from diabgpu.cluster.runner import open_runner
from diabgpu.cluster.tasks import Workload
from diabgpu.data.synth import synth_frame
from diabgpu.device import Device
from diabgpu.errors import InputError, RunError
from diabgpu.options import ClusterOptions
from diabgpu.progress import Progress
from diabgpu.stages.classify.base import LEARNERS, learner
from diabgpu.stages.classify.linear import LinearSetting
from tests.cluster.toy import Toy, ToyTable
from tests.cluster.training import numbers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
TASKS = [Toy(number, seconds=0.05) for number in range(6)]


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result(timeout=120)


def run(tasks, other_thread=False):
    """Return this process, and the results of three workers."""
    if other_thread:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    workload = Workload(ToyTable(np.arange(5)))
    with open_runner(ClusterOptions(), Device(threads=3), workload, None, Progress()) as runner:
        results = runner.run(tasks, "toys")
    assert not multiprocessing.active_children()
    return os.getpid(), results


def test_each_worker_is_a_process_that_inherits_the_table():
    driver, results = alone(run, TASKS)
    assert len({result.pid for result in results} - {driver}) == 3
    assert [(r.total, r.loads) for r in results] == [(10 * n, 1) for n in range(6)]


def test_a_process_with_other_threads_is_not_forked():
    driver, results = alone(run, TASKS, True)
    assert {result.pid for result in results} == {driver}


def test_the_last_task_takes_over_the_idle_cpus():
    _, (last, *_) = alone(run, [Toy(9, seconds=1.5), *TASKS])
    assert (last.threads, last.last_threads) == (1, 3)


def test_a_killed_workers_task_goes_to_another(tmp_path):
    (fuse := tmp_path / "fuse").touch()
    _, results = alone(run, [Toy(9, fuse=fuse), *TASKS])
    assert not fuse.exists()
    assert [result.total for result in results] == [90, *range(0, 60, 10)]


def test_a_task_that_kills_every_worker_says_what_to_change(tmp_path):
    with pytest.raises(RunError, match=r"Every worker was killed.*fewer --workers"):
        alone(run, [Toy(9, fuse=tmp_path), *TASKS])


def test_an_error_keeps_its_kind_and_its_words():
    with pytest.raises(InputError) as raised:
        alone(run, [*TASKS, Toy(9, error=InputError("Too few cases."))])
    assert str(raised.value) == "Too few cases."


def train_after_xgboost(cohort, out):
    import xgboost

    matrix = np.random.default_rng(0).random((50_000, 4))
    xgboost.train({"nthread": 2}, xgboost.DMatrix(matrix, matrix[:, 0]), 3)
    diabgpu.train(cohort, recipe=cohort.with_name("recipe.toml"), out=out, report=False)


def test_a_caller_who_has_used_openmp_gets_the_same_risks(cohort, unbroken, tmp_path):
    alone(train_after_xgboost, cohort, tmp_path / "run")
    assert numbers(cohort, tmp_path / "run")[1] == unbroken[1]


def train_with_polars_in_a_learner(folder):
    @learner("mine", LinearSetting)
    def fit(training, settings):
        assert len(pl.DataFrame({"y": training.labels}).group_by("y").len()) == 2
        return LEARNERS["logistic"].fitter(training, settings)

    (recipe := folder / "mine.toml").write_text('[candidates.mine]\nclassify.model = "mine"')
    return diabgpu.train(synth_frame(1000), recipe=recipe, workers=2).selected


def test_a_users_own_classifier_may_use_polars(tmp_path):
    assert alone(train_with_polars_in_a_learner, tmp_path) == "mine"
