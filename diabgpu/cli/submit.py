"""`diabgpu submit`."""

from typing import Annotated, Any

import typer


def _slurm(metavar: str, text: str, *flags: str, **limits: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel="Slurm", **limits)


def submit(
    context: typer.Context,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND...", help="train, retrain, predict or evaluate."),
    ] = None,
    nodes: Annotated[int, _slurm("N", "Nodes to train on.", min=1)] = 1,
    gpus: Annotated[
        str | None, _slurm("[TYPE:]N", "GPUs on each node. Default: 1 where CuPy is installed.")
    ] = None,
    cpus: Annotated[int | None, _slurm("N", "CPUs on each node.", min=1)] = None,
    mem: Annotated[str | None, _slurm("SIZE", "Memory a node: 32G.", "--mem", "--memory")] = None,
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
    command = command or []
    script = workflow.job_script(command, request)
    _check_usage(context, command)
    if dry_run:
        print(script, end="")
    else:
        print(workflow.submit(script, request, wait))


def _check_usage(context: typer.Context, command: list[str]) -> None:
    """Parse the command now, so that a mistyped option does not wait hours in the queue."""
    root: Any = context.find_root()
    _, verb, arguments = root.command.resolve_command(root, command)
    verb.make_context(command[0], arguments, parent=root)
