"""`diabgpu registry`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from diabgpu.cli.usage import Verb, Verbs

if TYPE_CHECKING:
    from diabgpu.nightly.decision import Decision

Folder = Annotated[Path, typer.Argument(metavar="REGISTRY", help="The folder that retrain keeps.")]
Json = Annotated[bool, typer.Option("--json", help="Print the champion and versions as JSON.")]

registry = typer.Typer(
    name="registry",
    cls=Verbs,
    no_args_is_help=True,
    help="List, promote, roll back or prune a registry's versions.",
)


@registry.command("list", cls=Verb)
def list_versions(folder: Folder, as_json: Json = False) -> None:
    """Show the champion and every version."""
    from diabgpu.workflows.registry import describe

    found = describe(folder)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    print(f"Champion: {found['champion'] or 'none'}{' (pinned)' * found['pinned']}")
    row = "{version:<9}{created:<18.16}{auc:<7}{status:<17}{model}".format
    print(
        row(version="Version", created="Created (UTC)", auc="AUC", status="Status", model="Model")
    )
    for version in found["versions"]:
        shown = {"auc": f"{version['auc']:.3f}", "created": version["created"].replace("T", " ")}
        print(row(**version | shown))


@registry.command(cls=Verb)
def promote(
    folder: Folder,
    version: Annotated[
        str | None, typer.Argument(metavar="VERSION", help="By default, the one that is waiting.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if it has not passed the gates.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Approve a version: make it the champion."""
    from diabgpu.workflows.registry import promote

    _show(promote(folder, version, force), folder, as_json)


@registry.command(cls=Verb)
def rollback(folder: Folder, as_json: Json = False) -> None:
    """Restore the previous champion, and pin it."""
    from diabgpu.workflows.registry import rollback

    _show(rollback(folder), folder, as_json)


@registry.command(cls=Verb)
def unpin(folder: Folder, as_json: Json = False) -> None:
    """Let challengers replace the champion again."""
    from diabgpu.workflows.registry import unpin

    _show(unpin(folder), folder, as_json)


@registry.command(cls=Verb)
def prune(
    folder: Folder,
    keep: Annotated[int, typer.Option(min=0, metavar="N", help="How many of the newest to keep.")],
    as_json: Json = False,
) -> None:
    """Delete old versions, except those that scoring, a rollback or the gates need."""
    from diabgpu.workflows.registry import prune

    _show(prune(folder, keep), folder, as_json)


def _show(decision: "Decision", folder: Path, as_json: bool) -> None:
    if as_json:
        list_versions(folder, as_json)
    else:
        print(*decision.reasons, sep="\n")
