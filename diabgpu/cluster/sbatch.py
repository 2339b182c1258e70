"""Write the Slurm batch script of one diabgpu command, and submit it."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen

from diabgpu.errors import InputError, RunError
from diabgpu.progress import Progress

WARNING_SECONDS = 60
"""How long before the time limit the job asks to be requeued. Finished tasks are already saved."""

SCRIPT = """\
#!/bin/bash
{directives}

# Slurm sends USR1 near the time limit. A requeued job goes on from its finished tasks.
requeue() {{
    if (( ${{SLURM_RESTART_COUNT:-0}} < {requeues} )); then
        echo "$(date '+%F %T') $1: requeuing job $SLURM_JOB_ID" >&2
        scontrol requeue "$SLURM_JOB_ID"
    fi
}}
{trap}# Outlive the command, to see below whether TERM meant preemption or scancel.
trap 'warned=1; kill $job 2>/dev/null' TERM

# Bash handles a signal at once only while it waits for a background command; then wait again.
{command} &
job=$!
while warned=0; wait $job; status=$?; (( warned )); do :; done

if (( status )) && scontrol show job "$SLURM_JOB_ID" | grep -q 'PreemptTime=[0-9]'; then
    requeue "Preempted"
elif (( status == 137 )); then
    echo "Killed, most likely for want of memory. Raise --mem, or use fewer --workers." >&2
fi
exit $status
"""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a job asks Slurm for. Whatever is None is left to the cluster's defaults."""

    nodes: int = 1
    gpus: str | None = None
    """For each node: a count, or a type and a count such as `a100:2`."""
    cpus: int | None = None
    mem: str | None = None
    time: str | None = None
    partition: str | None = None
    account: str | None = None
    log: str = "diabgpu-%j.log"
    requeues: int = 10
    sbatch: tuple[str, ...] = ()
    """Further sbatch options, each as `--name` or `--name=value`."""


def batch_script(
    arguments: Sequence[str], request: Request, resumes: bool, out: Path | None = None
) -> str:
    """Return the script that runs `diabgpu ARGUMENTS` with this Python.

    Only a command that `resumes` gains by being requeued at its time limit. With `out`, the job
    writes to OUT-NUMBER, which no other job takes and every attempt of this one finds.
    """
    command = shlex.join([sys.executable, "-P", "-m", "diabgpu", arguments[0]])
    if out:
        command += f' --out {shlex.quote(str(out))}-"$SLURM_JOB_ID"'
    values = {
        "job-name": f"diabgpu-{arguments[0]}",
        "nodes": request.nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": request.cpus,
        "gres": None if request.gpus in (None, "0") else f"gpu:{request.gpus}",
        "mem": request.mem,
        "time": request.time,
        "partition": request.partition,
        "account": request.account,
        "output": request.log,
        "open-mode": "append",
        "signal": f"B:USR1@{WARNING_SECONDS}" if resumes else None,
    }
    options = [f"--{name}={value}" for name, value in values.items() if value is not None]
    options += ["--requeue" if request.requeues else "--no-requeue", *request.sbatch]
    return SCRIPT.format(
        directives="\n".join(map(_directive, options)),
        requeues=request.requeues,
        trap="trap 'warned=1; requeue \"Time is nearly up\"' USR1\n" if resumes else "",
        command=f"{command} {shlex.join(arguments[1:])}",
    )


def send(script: str, log: str, wait: bool, progress: Progress) -> str:
    """Give `script` to sbatch, and return the job's number: at once, or when the job has ended."""
    if shutil.which("sbatch") is None:
        raise InputError(
            "sbatch was not found. Submit from a Slurm login node, or use --dry-run for the script."
        )
    command = ["sbatch", "--parsable", *(["--wait"] if wait else [])]
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as sent:
        assert sent.stdin and sent.stdout and sent.stderr
        # sbatch refuses a bad option before it reads the script.
        with suppress(BrokenPipeError), sent.stdin:
            sent.stdin.write(script)
        if job := sent.stdout.readline().strip().partition(";")[0]:
            progress.say(f"Job {job} is queued. Its log will be {log.replace('%j', job)}")
        complaint = sent.stderr.read().strip()
    if not job:
        raise InputError(f"Slurm refused the job. {complaint}")
    if sent.returncode:
        failure = InputError if sent.returncode == InputError.exit_code else RunError
        raise failure(f"Job {job} failed with exit status {sent.returncode}. Its log says why.")
    return job


def _directive(option: str) -> str:
    # A directive is a shell comment, so only a line break could turn its text into a command.
    if not (option.startswith("--") and option.isprintable()):
        raise InputError(f"{option!r} is not a Slurm option: write --name=value, on one line.")
    return f"#SBATCH {shlex.quote(option)}"
