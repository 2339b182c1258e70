"""`registry`: what a person does to a registry. Each change is logged like a night."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from diabgpu.errors import InputError
from diabgpu.nightly.decision import Decision
from diabgpu.nightly.history import record
from diabgpu.store.registry import FORMAT, Registry, writing


def describe(path: Path) -> dict[str, Any]:
    """Return what `registry list --json` prints."""
    state = Registry(path).state
    return {
        "format": FORMAT,
        "champion": state.champion,
        "pinned": state.pinned,
        "waiting": state.waiting,
        "versions": [
            {"version": version.name, "status": state.status(version)}
            | {key: value for key, value in asdict(version).items() if key != "name"}
            for version in state.versions
        ],
    }


def promote(path: Path, version: str | None = None, force: bool = False) -> Decision:
    """Put `version`, or the one that is waiting, into use."""
    with writing(path) as registry:
        state = registry.state
        if state.pinned:
            raise InputError(f"{state.champion} is pinned. Run `diabgpu registry unpin` first.")
        if (name := version or state.waiting) is None:
            raise InputError("No version is waiting for approval. See `diabgpu registry list`.")
        if (status := state.status(state[name])) == "champion":
            raise InputError(f"{name} is the champion already.")
        if status != "waiting" and not force:
            raise InputError(
                f"{name} has not passed the gates against the present champion (it is: {status}). "
                "Pass --force to put it into use even so."
            )
        registry.model(name)
        state, how = state.promoted(name), "approved by a person"
        if status != "waiting":
            # The earlier champions would otherwise block every successor of this one too.
            state, how = replace(state, rivals=()), "forced past the gates by a person"
        return record(registry, state, Decision("promoted", (f"{name} was {how}.",)))


def rollback(path: Path) -> Decision:
    """Restore the previous champion, and pin it."""
    with writing(path) as registry:
        state = registry.state.rolled_back()
        registry.model(str(state.champion))
        reason = f"{registry.state.champion} was rolled back. {state.champion} is pinned."
        return record(registry, state, Decision("rolled back", (reason,)))


def unpin(path: Path) -> Decision:
    """Let challengers replace the champion again."""
    with writing(path) as registry:
        decision = Decision("unpinned", ("The champion is not pinned, and can be replaced.",))
        if not registry.state.pinned:
            return decision
        return record(registry, replace(registry.state, pinned=False), decision)


def prune(path: Path, keep: int) -> Decision:
    """Delete all but the `keep` newest versions and those still needed. Decisions are kept."""
    with writing(path) as registry:
        state = registry.state.pruned(keep)
        n_deleted = len(registry.state.versions) - len(state.versions)
        reason = f"Versions deleted: {n_deleted}. Versions kept: {len(state.versions)}."
        decision = record(registry, state, Decision("pruned", (reason,)))
        registry.delete_unlisted()
        return decision
