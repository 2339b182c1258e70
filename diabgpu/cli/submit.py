"""`diabgpu submit`."""

from typing import Annotated, Any

import typer


def _slurm(metavar: str, text: str, *flags: str, **limits: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel="Slurm", **limits)


def submit(
    context: typer.Context,
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="COMMAND", help="train, retrain, predict or evaluate, with its options."
        ),
    ] = None,
    nodes: Annotated[int, _slurm("N", "Nodes to train on.", min=1)] = 1,
    gpus: Annotated[
        str | None,
        _slurm("[TYPE:]N", "GPUs on each node. Default: 1 for training, if CuPy is installed."),
    ] = None,
    cpus: Annotated[int | None, _slurm("N", "CPUs on each node.", min=1)] = None,
    mem: Annotated[
        str | None, _slurm("SIZE", "Memory on each node: 32G.", "--mem", "--memory")
    ] = None,
    time: Annotated[str | None, _slurm("LIMIT", "Time limit of one attempt: 2:00:00.")] = None,
    partition: Annotated[str | None, _slurm("NAME", "The partition to queue in.")] = None,
    account: Annotated[str | None, _slurm("NAME", "The account to charge.")] = None,
    log: Annotated[str, _slurm("FILE", "The job's log; %j is its number.")] = "diabgpu-%j.log",
    requeues: Annotated[int, _slurm("N", "How often the job may requeue itself.", min=0)] = 10,
    sbatch: Annotated[
        list[str] | None, _slurm("OPTION", "Any other sbatch option: --sbatch=--qos=high.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Return when the job ends.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the script instead.")] = False,
) -> None:
    """Run a command as a Slurm job that requeues itself and resumes."""
    from diabgpu.cluster.sbatch import Request
    from diabgpu.progress import Progress
    from diabgpu.workflows import submit as workflow

    request = Request(
        nodes=nodes,
        gpus=gpus,
        cpus=cpus,
        mem=mem,
        time=time,
        partition=partition,
        account=account,
        log=log,
        requeues=requeues,
        sbatch=tuple(sbatch or ()),
    )
    command, progress = command or [], Progress(quiet=False)
    if command[:1] == ["diabgpu"]:
        del command[0]
    workflow.check_verb(command)
    given = _parse(context, command)
    script = workflow.job_script(command, request, given)
    workflow.check_settings(command[0], given, progress)
    if dry_run:
        print(script, end="")
    else:
        print(workflow.submit(script, request, wait, progress))


def _parse(context: typer.Context, command: list[str]) -> dict[str, Any]:
    """Parse the command now, so that a mistyped option does not wait hours in the queue."""
    root: Any = context.find_root()
    _, verb, arguments = root.command.resolve_command(root, command)
    return verb.make_context(command[0], arguments, parent=root).params
