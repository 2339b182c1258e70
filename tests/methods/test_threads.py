"""How many threads XGBoost takes, and that their number changes no score."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_limits

from diabgpu.budget import thread_budget
from diabgpu.device import Device, pick_device
from diabgpu.stages.classify.xgboost import XGBoostSetting, fit
from diabgpu.stages.libraries import library

pytestmark = pytest.mark.skipif(thread_budget() < 2, reason="needs two CPUs")
SETTINGS = [XGBoostSetting(trees=12, subsample=0.5, colsample_bynode=0.5)]
TRAIN_THEN_SCORE = """
import sys, threading, psutil, diabgpu
from diabgpu.data.load import load_cohort
from diabgpu.data.synth import synth_frame
from diabgpu.options import ReadOptions

diabgpu.train(synth_frame(2000), out=sys.argv[1], only="xgboost", report=False)
model = diabgpu.load(sys.argv[1]).model
table = load_cohort(synth_frame(2000), ReadOptions(), schema=model.schema).table

def score():
    before = {thread.id for thread in psutil.Process().threads()}
    model.score(table)
    print(len({thread.id for thread in psutil.Process().threads()} - before))

threading.Thread(target=score).start()
"""


@pytest.fixture(scope="module")
def training(make_sample, prepare):
    rng = np.random.default_rng(0)
    labs = rng.normal(size=(3, 30_000)).round(2)
    labels = rng.logistic(size=30_000) < labs.sum(axis=0)
    return prepare(
        make_sample(dict(zip("abc", labs, strict=True)), labels), classify={"model": "xgboost"}
    )


def fit_as_a_task(training, device):
    """Return the scores, and the number of threads that the fit started."""

    def work():
        library("xgboost")
        before = {thread.id for thread in psutil.Process().threads()}
        with threadpool_limits(1, "openmp"):
            model = fit(replace(training, device=device), SETTINGS).classifier
            started = {thread.id for thread in psutil.Process().threads()} - before
            return model.scores(training.features), len(started)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_a_lone_fit_takes_the_idle_cpus(training):
    assert fit_as_a_task(training, Device(threads=2))[1] > 0


def test_a_users_limit_on_openmp_is_kept(training, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert fit_as_a_task(training, pick_device("cpu"))[1] == 0


def test_gaining_and_losing_threads_changes_no_score(training):
    changing = Device(threads=2, count_tasks=cycle([2, 2, 1, 1]).__next__)
    expected, _ = fit_as_a_task(training, Device())
    np.testing.assert_array_equal(fit_as_a_task(training, changing)[0], expected)


def test_scoring_on_a_new_thread_takes_the_cpus_after_a_run(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    line = [sys.executable, "-c", TRAIN_THEN_SCORE, tmp_path / "run"]
    assert int(subprocess.check_output(line)) > 0
