"""Batch scripts, and jobs on the Slurm that `.ci/slurm` starts."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from diabgpu.cluster.sbatch import Request
from diabgpu.cluster.slurm import allocated_nodes
from diabgpu.errors import InputError
from diabgpu.workflows.submit import job_script
from tests.cluster.training import DIABGPU, arguments, finished_tasks, numbers

JOBS = Path(__file__).parents[2] / "jobs"
WARNED = "os.kill(int(os.environ['BATCH_PID']), signal.SIGUSR1); time.sleep(0.2)"

needs_slurm = pytest.mark.skipif(
    "DIABGPU_TEST_SLURM" not in os.environ,
    reason="needs the Slurm of .ci/slurm, with DIABGPU_TEST_SLURM=1",
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=180, **options)


def submit(*words):
    return run(*DIABGPU, "submit", *words)


def job_field(job, name):
    return re.search(rf"\b{name}=(\S+)", run("scontrol", "show", "job", job).stdout)[1]


def has_ended(job):
    time.sleep(0.2)
    return job_field(job.strip(), "JobState") in ("COMPLETED", "FAILED")


def script_running(python, monkeypatch, command=("train",), **request):
    """Return a job script whose interpreter is a stand-in that runs the code `python`."""
    stand_in = Path("my python").resolve()
    stand_in.write_text(f"#!{sys.executable}\nimport json, os, signal, sys, time\n{python}")
    stand_in.chmod(0o700)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(stand_in))
        return job_script(command, Request(**request))


def test_a_dry_run_prints_what_was_asked_for():
    asked = "--nodes=2 --time=2:00:00 --partition=gpu --account=lab --mem=64G"
    extra = ("--gpus=a100:4", "--cpus=8", "--sbatch=--qos=high")
    script = submit("--dry-run", *asked.split(), *extra, "--", "train", "ehr.csv").stdout
    expected = {*asked.split(), "--gres=gpu:a100:4", "--cpus-per-task=8", "--qos=high", "--requeue"}
    assert expected <= set(re.findall("#SBATCH (.*)", script))
    assert '-m diabgpu train --out runs/ehr-"$SLURM_JOB_ID" ehr.csv &' in script
    assert not list(Path().iterdir())


def test_arguments_reach_the_command_as_typed(monkeypatch):
    typed = [
        "train",
        "a b.csv",
        "$(touch x)",
        "`touch x`",
        "'\"; x",
        "{0}",
        "\n#SBATCH -N9",
        "*",
        "",
    ]
    script = script_running("print(json.dumps(sys.argv))", monkeypatch, typed)
    assert json.loads(run("bash", "-c", script).stdout)[-len(typed) :] == typed
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("command", "request_", "message"),
    [
        ([], {}, "Give the command"),
        (["doctor"], {}, "Give the command"),
        (["predict"], {"nodes": 2}, "one node"),
        (["train"], {"partition": "gpu\ntouch x"}, "one line"),
        (["train"], {"sbatch": ("qos=high",)}, "--name=value"),
    ],
)
def test_a_job_that_makes_no_sense_is_refused(command, request_, message):
    with pytest.raises(InputError, match=message):
        job_script(command, Request(**request_))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train ehr.csv --recipy default", "recipy"),
        ("train ehr.csv --only forest", "no candidate 'forest'"),
        ("evaluate model ehr.csv --out .", "not part of a run"),
        ("retrain nightly.toml", "did you mean 'threshold'"),
    ],
)
def test_a_mistake_is_caught_before_the_queue(command, cause):
    Path("nightly.toml").write_text("data = 'ehr.csv'\nregistry = 'models'\ntreshold = 0.2")
    refused = submit("--dry-run", "--", *command.split())
    assert (refused.returncode, refused.stdout) == (2, "")
    assert cause in refused.stderr


def test_a_pasted_command_keeps_its_own_options_and_a_missing_table_gets_a_note():
    pasted = "train ehr.csv --time visit --out run"
    sent = submit("--dry-run", "--time=30", "diabgpu", *pasted.split())
    assert "#SBATCH --time=30" in sent.stdout
    assert f"-m diabgpu {pasted} &" in sent.stdout
    assert "ehr.csv does not exist" in sent.stderr


@pytest.mark.parametrize(("verb", "asks"), [("train", True), ("predict", False)])
def test_only_training_asks_for_a_gpu_unbidden(monkeypatch, verb, asks):
    monkeypatch.setattr("diabgpu.workflows.submit.find_spec", lambda name: True)
    assert ("--gres=gpu:1" in job_script([verb], Request())) == asks


def test_with_no_slurm_it_says_so():
    refused = run(*DIABGPU, "submit", "--", "train", "--demo", env=os.environ | {"PATH": "/none"})
    assert refused.returncode == 2
    assert "sbatch was not found" in refused.stderr


@pytest.mark.parametrize(
    ("python", "restarts", "status", "requeued", "message"),
    [
        ("sys.exit(2)", 0, 2, False, ""),
        ("os.kill(os.getpid(), signal.SIGKILL)", 0, 137, False, "Raise --mem"),
        (WARNED, 2, 0, True, "requeuing"),
        (f"{WARNED}; sys.exit(5)", 3, 5, False, ""),
    ],
    ids=["failed", "killed", "warned", "warned too often"],
)
def test_the_script_passes_on_failure_and_requeues_only_so_often(
    monkeypatch, python, restarts, status, requeued, message
):
    script = script_running(python, monkeypatch, requeues=3)
    env = os.environ | {"SLURM_JOB_ID": "7", "SLURM_RESTART_COUNT": str(restarts)}
    ran = run("bash", "-c", f'export BATCH_PID=$$; scontrol() {{ echo "$@"; }}\n{script}', env=env)
    assert (ran.returncode, "requeue 7" in ran.stdout) == (status, requeued)
    assert message in ran.stderr


@pytest.mark.parametrize(("step", "nodes"), [(None, 3), ("4294967290", 3), ("0", 1)])
def test_only_a_process_outside_srun_spreads_over_the_allocation(monkeypatch, step, nodes):
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_NUM_NODES": "3"})
    os.environ.update({"SLURM_STEP_ID": step} if step else {})
    assert allocated_nodes() == nodes


@needs_slurm
def test_a_two_node_job_near_its_time_limit_is_requeued_and_resumes(cohort, unbroken, until):
    out, log = Path("run"), Path("logs/it's #1.log")
    slurm = ("--nodes=2", "--cpus=1", "--gpus=1", "--time=10", f"--log={log}")
    job = submit(*slurm, "--", *arguments(cohort, out)).stdout.strip()
    until(lambda: finished_tasks(out))
    # Slurm looks at time limits only twice a minute, so the test sends Slurm's signal itself.
    run("scancel", "--batch", "--signal=USR1", job, check=True)
    until(lambda: has_ended(job))
    text = log.read_text()
    assert (job_field(job, "ExitCode"), job_field(job, "Restarts")) == ("0:0", "1"), text
    assert text.count("Starting workers on 2 nodes") == 2
    assert "resuming with" in text
    assert numbers(cohort, out) == unbroken
    assert sorted(map(str, Path().iterdir())) == ["logs", "run"]


@needs_slurm
def test_the_launcher_puts_a_worker_with_all_its_cpus_on_every_node(until):
    code = """
from tests.cluster.toy import *
with toy_runner(Path("scratch")) as runner:
    runner.pool.cluster.client.wait_for_workers(2, timeout=60)
    results = runner.run([Toy(number, seconds=0.2) for number in range(8)], "toys")
    threads = runner.pool.cluster.wait_for_workers().values()
    print(sorted({result.node for result in results}), *threads)
"""
    shape = ("--nodes=2", "--ntasks-per-node=2", "--cpus-per-task=1", "--output=log")
    job = run("sbatch", "--parsable", *shape, input=f"#!{sys.executable}{code}").stdout
    until(lambda: has_ended(job))
    assert "['node1', 'node2'] 2 2" in Path("log").read_text()


@needs_slurm
def test_a_failed_job_fails_the_waiting_command():
    failed = submit("--wait", "--gpus=0", "--log=log", "--", "train", "missing.csv")
    assert failed.returncode == 2
    assert re.search(r"Job \d+ is queued. Its log will be log", failed.stderr)
    assert "missing.csv" in Path("log").read_text()


@needs_slurm
def test_what_slurm_refuses_is_passed_on():
    refused = submit("--partition=nowhere", "--", "train", "--demo")
    assert refused.returncode == 2
    assert "nowhere" in refused.stderr


@needs_slurm
@pytest.mark.parametrize("example", sorted(JOBS.glob("*node*.sbatch")), ids=lambda path: path.stem)
def test_the_example_jobs_train(example, cohort, monkeypatch, until):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    small = ("--cpus-per-task=1", "--mem=2G", "--gres=gpu:1", "--output=log")
    options = (*arguments(cohort, "run")[1:], "--only=enriched")
    job = run("sbatch", "--parsable", *small, example, *options).stdout
    until(lambda: has_ended(job))
    assert Path("run/metrics.json").exists(), Path("log").read_text()
