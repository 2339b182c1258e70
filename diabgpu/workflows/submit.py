"""Turn a diabgpu command into a Slurm job."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from diabgpu.cluster.sbatch import Request, batch_script, send
from diabgpu.errors import InputError

TRAINING_VERBS = ("train", "retrain")
"""These spread over nodes, and go on from their finished tasks."""
VERBS = (*TRAINING_VERBS, "predict", "evaluate")


def job_script(command: Sequence[str], request: Request) -> str:
    """Return the batch script for `command`, which is what would follow `diabgpu`."""
    if not command or command[0] not in VERBS:
        raise InputError(
            f"Give the command after --, starting with one of {', '.join(VERBS)}. "
            "For example: diabgpu submit --gpus 1 -- train ehr.parquet --out runs/ehr"
        )
    trains = command[0] in TRAINING_VERBS
    if request.nodes > 1 and not trains:
        raise InputError(f"{command[0]} runs on one node. Leave out --nodes {request.nodes}.")
    if request.gpus is None and find_spec("cupy"):
        request = replace(request, gpus="1")
    return batch_script(command, request, resumes=trains)


def submit(script: str, request: Request, wait: bool = False) -> str:
    """Submit the script of `request`, and return the job's number."""
    # Slurm does not make the log's folder, and the job then fails without a word.
    Path(request.log).parent.mkdir(parents=True, exist_ok=True)
    return send(script, wait)
