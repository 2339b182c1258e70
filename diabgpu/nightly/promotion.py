"""What follows from a night's findings: the next state of the registry, and the reasons."""

from dataclasses import replace

from diabgpu.nightly.config import Config
from diabgpu.nightly.decision import Decision, Extract
from diabgpu.store.model import Model
from diabgpu.store.registry import Registry, State, Version

MAX_RIVALS = 3
"""Earlier champions scored every night. More than the best is kept, as it may be rolled back."""


def is_repeat(state: State, model: Model) -> str | None:
    """Say so if `model` is the champion over again, or one that a person rolled back."""
    for version in state.versions:
        if version.model == model.id and state.status(version) in ("champion", "rolled back"):
            return f"The challenger is identical to {version.name} ({state.status(version)})."
    return None


def settle(state: State, config: Config, night: Decision, model: Model) -> tuple[State, Decision]:
    """List the saved challenger, and promote it if the gates and the config allow."""
    assert night.challenger
    name, blocking = night.challenger.version, [gate for gate in night.gates if gate.blocks]
    version = Version(
        name=name,
        created=night.time,
        model=model.id,
        auc=night.challenger.auc.value,
        decision=state.n_decisions + 1,
        against=state.champion,
        passed=not blocking,
    )
    rivals = sorted(state.rivals, key=lambda rival: -night.aucs[rival])[: MAX_RIVALS - 1]
    state = replace(state, versions=(*state.versions, version), rivals=tuple(rivals))
    if not blocking:
        return _promote_if_free(state, config, night, name)
    verdict = "failed a gate" if any(g.verdict == "fail" for g in blocking) else "is inconclusive"
    reasons = (f"{name} {verdict}, so {state.champion} stays.", *(f"{g}." for g in blocking))
    return state, replace(night, outcome="kept", reasons=reasons)


def settle_unchanged(
    registry: Registry, config: Config, last: Decision, extract: Extract
) -> tuple[State, Decision]:
    """Train nothing. A version that passed on these very rows may be free to go in by now."""
    state = registry.state
    night = Decision(
        "unchanged",
        ("The extract and the config are unchanged, so nothing was trained.",),
        since_search=last.since_search,
        settings=last.settings,
        extract=extract,
    )
    if state.waiting and state.waiting == state.versions[-1].name:
        registry.model(state.waiting)
        state, offer = _promote_if_free(state, config, night, state.waiting)
        outcome = offer.outcome if offer.outcome == "promoted" else night.outcome
        night = replace(night, outcome=outcome, reasons=(*night.reasons, *offer.reasons))
    return state, night


def _promote_if_free(
    state: State, config: Config, night: Decision, name: str
) -> tuple[State, Decision]:
    if state.pinned:
        but = f"but {state.champion} is pinned until `diabgpu registry unpin`"
    elif config.approval == "manual":
        but = "and waits for `diabgpu registry promote`"
    else:
        place = f"replaces {state.champion}" if state.champion else "is the first champion"
        reason = f"{name} passed every gate, and {place}."
        return state.promoted(name), replace(night, outcome="promoted", reasons=(reason,))
    return state, replace(night, outcome="waiting", reasons=(f"{name} passed every gate, {but}.",))
