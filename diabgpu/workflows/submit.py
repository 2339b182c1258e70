"""Turn a diabgpu command into a Slurm job."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from diabgpu.cluster.sbatch import Request, batch_script, send
from diabgpu.data.files import list_files
from diabgpu.errors import InputError
from diabgpu.nightly.config import read_config
from diabgpu.options import TrainOptions, parse
from diabgpu.progress import Progress
from diabgpu.workflows.finish import check_outputs
from diabgpu.workflows.rerun import named_after
from diabgpu.workflows.train import choose_recipe

TRAINING_VERBS = ("train", "retrain")
"""These spread over nodes, and go on from their finished tasks."""
VERBS = (*TRAINING_VERBS, "predict", "evaluate")


def check_verb(command: Sequence[str]) -> None:
    if not command or command[0] not in VERBS:
        raise InputError(
            f"Give the command after --, starting with one of {', '.join(VERBS)}. "
            "For example: diabgpu submit --gpus 1 -- train ehr.parquet --out runs/ehr"
        )


def check_settings(verb: str, given: Mapping[str, Any], progress: Progress) -> None:
    """Refuse now a recipe, config or run folder that the job would refuse after hours in the queue.

    A missing table only gets a note, since another job may be about to write it.
    """
    data = given.get("data")
    if verb == "retrain":
        config = read_config(Path(given["config"]))
        choose_recipe(config)
        data = config.data
    elif verb != "predict":
        keywords = {name: given[name] for name in given.keys() - {"data", "demo", "model"}}
        options = parse(TrainOptions, keywords, "Options")
        choose_recipe(options)
        check_outputs(options)
    if data:
        try:
            list_files(data)
        except InputError as error:
            progress.say(f"The job will fail unless its table is there by then: {error}")


def job_script(
    command: Sequence[str], request: Request, given: Mapping[str, Any] | None = None
) -> str:
    """Return the batch script for `command`, which would follow `diabgpu` and parses to `given`."""
    check_verb(command)
    trains = command[0] in TRAINING_VERBS
    if request.nodes > 1 and not trains:
        raise InputError(f"{command[0]} runs on one node. Leave out --nodes {request.nodes}.")
    if request.gpus is None and trains and find_spec("cupy"):
        request = replace(request, gpus="1")
    unnamed = given and "out" in given and given["out"] is None
    out = named_after(given["data"] or "demo") if given and unnamed else None
    return batch_script(command, request, trains, out)


def submit(script: str, request: Request, wait: bool, progress: Progress) -> str:
    """Submit the script of `request`, and return the job's number."""
    # Slurm does not make the log's folder, and the job then fails without a word.
    Path(request.log).parent.mkdir(parents=True, exist_ok=True)
    return send(script, request.log, wait, progress)
