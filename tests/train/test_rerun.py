"""Commands that are interrupted, repeated or requeued."""

import signal
import subprocess
import sys

import polars as pl
import pytest

import diabgpu
from diabgpu.data.synth import synth_frame
from diabgpu.store.run import workspace_of
from diabgpu.workflows.rerun import default_out

QUICK = {"only": "baseline", "report": False, "out": "runs/cohort"}
SLOW_SECOND_TASK = """
import time
from diabgpu import cli
from diabgpu.cluster.runner import Runner
from tests.cluster.toy import Toy

class Slow(Toy):
    def run(self, shared, device):
        time.sleep(0.3)  # Python cannot be interrupted safely while it starts a thread.
        print("started", flush=True)
        time.sleep(600)

def run(self, tasks, label, first=Runner.run):
    first(self, tasks[:1], label)
    first(self, [Slow(0)], label)

Runner.run = run
cli.main()
"""


@pytest.fixture
def finished(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SLURM_RESTART_COUNT", raising=False)
    synth_frame(1000, seed=0).write_csv("cohort.csv")
    return diabgpu.train("cohort.csv", **QUICK)


def leave_scratch(run):
    (workspace_of(run.path) / "results-0").mkdir(parents=True)


def test_a_run_killed_as_it_tidied_up_succeeds_when_repeated(finished):
    leave_scratch(finished)
    again = diabgpu.train("cohort.csv", workers=1, **QUICK)
    assert again.metrics["seconds"] == finished.metrics["seconds"]
    assert again.model.id == finished.model.id
    assert list(finished.path.parent.iterdir()) == [finished.path]


def test_a_job_requeued_after_its_work_succeeds(finished, monkeypatch):
    checked = diabgpu.evaluate(finished.path, "cohort.csv", out="check", report=False)
    with pytest.raises(diabgpu.InputError, match="finished run"):
        diabgpu.train("cohort.csv", **QUICK)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert diabgpu.train("cohort.csv", **QUICK).metrics["seconds"] == finished.metrics["seconds"]
    again = diabgpu.evaluate(finished.path, "cohort.csv", out="check", report=False)
    assert again.metrics["seconds"] == checked.metrics["seconds"]


def test_a_run_of_other_settings_or_data_is_never_taken_for_ones_own(finished):
    leave_scratch(finished)
    for other in ({"seed": 1}, {"threshold": "youden"}, {"drop": "bmi"}, {"only": "enriched"}):
        with pytest.raises(diabgpu.InputError, match="finished run"):
            diabgpu.train("cohort.csv", **QUICK | other)
    synth_frame(1000, seed=1).write_csv("cohort.csv")
    with pytest.raises(diabgpu.InputError, match="finished run"):
        diabgpu.train("cohort.csv", **QUICK)


def test_the_next_default_run_clears_a_finished_runs_scratch(finished):
    leave_scratch(finished)
    assert str(default_out("data/cohort.csv.gz")) == "runs/cohort-2"
    assert not workspace_of(finished.path).exists()


def test_a_run_made_with_no_folder_can_still_be_evaluated_and_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    run = diabgpu.train(synth_frame(1000, seed=0), only="baseline", positive=[1])
    others = synth_frame(500, seed=1)
    diabgpu.evaluate(run, others, out="~/check", report=False)
    run.save("~/run")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["check", "run"]
    assert diabgpu.load("run").predict(others).equals(run.predict(others))
    with pytest.raises(diabgpu.InputError, match="finished run"):
        run.save("run")


@pytest.mark.parametrize(("seeds", "seen"), [([0], True), ([0, 1], True), ([1], False)])
def test_evaluating_on_the_training_table_is_a_concern(finished, seeds, seen):
    table = pl.concat([synth_frame(1000, seed=seed) for seed in seeds])
    concerns = diabgpu.evaluate(finished.path, table).metrics["concerns"]
    assert ("was trained on" in str(concerns)) == seen


def test_ctrl_c_does_not_wait_for_a_fit_and_says_how_to_go_on(tmp_path, pytestconfig):
    arguments = ("train", "--demo", "--only=baseline", f"--out={tmp_path / 'run'}")
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_SECOND_TASK, *arguments],
        cwd=pytestconfig.rootpath,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            assert run.stdout.readline() == "started\n"
            run.send_signal(signal.SIGINT)
            said = run.communicate(timeout=30)[1]
        finally:
            run.kill()
    assert run.returncode == -signal.SIGINT
    assert "The same command goes on" in said and "Traceback" not in said
