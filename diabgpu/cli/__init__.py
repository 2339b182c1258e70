"""The command line: parse, call a workflow, and turn a failure into a message and an exit code."""

import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from diabgpu import __version__
from diabgpu.cli.doctor import doctor
from diabgpu.cli.evaluate import evaluate
from diabgpu.cli.inspect import inspect
from diabgpu.cli.predict import predict
from diabgpu.cli.registry import registry
from diabgpu.cli.report import report
from diabgpu.cli.retrain import retrain
from diabgpu.cli.submit import submit
from diabgpu.cli.synth import synth
from diabgpu.cli.train import train
from diabgpu.cli.usage import Verb, Verbs
from diabgpu.errors import DiabgpuError, InputError
from diabgpu.stages.libraries import skip_scikit_learn_wrappers

app = typer.Typer(
    cls=Verbs,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for verb in (inspect, train, predict, evaluate, report, retrain, submit, synth, doctor):
    # As with sbatch, what follows the name of submit's command belongs to that command.
    app.command(cls=Verb, context_settings={"allow_interspersed_args": verb is not submit})(verb)
app.add_typer(registry)

_BAD_PATHS = (
    FileNotFoundError,
    FileExistsError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"diabgpu {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_verb(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn an EHR table into a validated diabetes-risk model. Try: diabgpu train --demo"""
    from diabgpu.budget import thread_budget

    # Polars sizes its pool when it is imported, and knows nothing of Slurm's grant.
    os.environ.setdefault("POLARS_MAX_THREADS", str(thread_budget()))


def main() -> None:
    try:
        skip_scikit_learn_wrappers()
        app(prog_name="diabgpu")
    except DiabgpuError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        _fail(message, InputError.exit_code if isinstance(error, _BAD_PATHS) else 1)
    except MemoryError as error:
        from diabgpu.cluster.tasks import memory_advice

        _fail(str(memory_advice(error)), 1)
    except SystemExit as ended:
        if ended.code == 128 + signal.SIGINT:
            # Python would wait for the fits in progress. The signal also ends a shell loop.
            print("Interrupted.", file=sys.stderr, flush=True)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        raise


def _fail(message: str, code: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(code)
