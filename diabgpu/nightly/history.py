"""The log of decisions: read back, put in words, and drawn as history.html."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from diabgpu.nightly.decision import Decision, Shift
from diabgpu.report.charts import Axis, Chart, Mark, Series, Strip, Strips
from diabgpu.report.page import new_environment
from diabgpu.report.wording import measure, percent
from diabgpu.store.atomic import atomic_file
from diabgpu.store.registry import Registry, State, Writer

PAGE = "history.html"
SHOWN_DECISIONS = 60
SHOWN_SHIFTS = 10
AUC_SPAN = 0.02


def newest_first(registry: Registry) -> Iterator[tuple[int, Decision]]:
    for number in range(registry.state.n_decisions, 0, -1):
        yield number, registry.decision(number, Decision)


def record(registry: Writer, state: State, decision: Decision) -> Decision:
    """Commit `decision` and `state`, then redraw the page."""
    decision = replace(decision, champion=state.champion)
    registry.commit(state, decision)
    log = list(islice(newest_first(registry), SHOWN_DECISIONS))
    latest = next((entry for _, entry in log if entry.checks or entry.gates), None)
    page = new_environment(Path(__file__).parent).get_template(PAGE)
    text = page.render(
        state=registry.state,
        log=log,
        latest=latest,
        aucs=_auc_chart(log[::-1]),
        drift=latest and _drift_strips(latest.drift[:SHOWN_SHIFTS]),
        kept={version.name: registry.folder(version.name) for version in state.versions},
    )
    with atomic_file(registry.path / PAGE) as draft:
        draft.write_text(text, encoding="utf-8")
    return decision


def name_shift(shift: Shift) -> str:
    names = {"values": shift.column, "missing": f"{shift.column}, missing"}
    return names.get(shift.kind, "the champion's raw scores")


def word_shift(shift: Shift) -> str:
    """Say what moved from what to what, and in which rows."""
    rows = "in the added rows" if shift.added_only else "in all rows"
    if shift.after is None:
        return rows
    if shift.kind == "missing" or shift.level:
        what, style = f"'{shift.level}'" if shift.level else "share", percent
    else:
        what, style = "mean", measure
    return f"{what} from {style(shift.before)} to {style(shift.after)} {rows}"


def _drift_strips(shifts: Sequence[Shift]) -> Strips:
    rows = [
        Strip(
            name_shift(shift),
            [Mark(0, shift.effect, "case" if shift.drifted else "baseline")],
            [f"{shift.effect:.2f}", word_shift(shift)],
            shift.drifted,
        )
        for shift in shifts
    ]
    axis = Axis.over("Effect size", [0, 0.5, *(shift.effect for shift in shifts)])
    return Strips(axis, rows, ("Effect", "Change"))


def _auc_chart(log: Sequence[tuple[int, Decision]]) -> Chart | None:
    judged = [(number, entry, entry.challenger) for number, entry in log if entry.challenger]
    if len(judged) < 2:
        return None
    champions = [(n, entry.aucs[entry.champion]) for n, entry, _ in judged if entry.champion]
    promoted = [(n, new.auc.value) for n, entry, new in judged if entry.outcome == "promoted"]
    others = [(n, new.auc.value) for n, entry, new in judged if entry.outcome != "promoted"]
    first, last = judged[0][0], judged[-1][0]
    aucs = [auc for _, auc in champions + promoted + others]
    # On an axis fitted to the points alone, a change of 0.0001 would look like a collapse.
    aucs += [max(aucs) - AUC_SPAN]
    return Chart(
        "AUC on each night's held-out rows",
        Axis.over("Decision", [first, last], tight=True, n_steps=min(last - first, 8)),
        Axis.over("AUC", aucs),
        [
            Series("line", champions, "chosen", "Champion"),
            Series("dots", promoted, "chosen"),
            Series("dots", others, "rival1", "Challenger not promoted"),
        ],
        width=1060,
        height=220,
    )
