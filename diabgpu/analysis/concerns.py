"""What in a run's own figures should give a reader pause."""

from collections.abc import Iterator
from typing import Any

FEW_EVENTS = 100
SUSPECT_AUC = 0.99
SLOPE_RANGE = (0.8, 1.25)
RISK_TOLERANCE = 0.2
TARGET_TOLERANCE = 0.05
WORKLOAD_TOLERANCE = 0.25
NEARLY_EVERYONE = 0.75
_GOAL_METRICS = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "precision"}


def find_concerns(summary: dict[str, Any]) -> Iterator[str]:
    """Check the chosen model's test figures. A miss must be both large and beyond chance."""
    data, chosen = summary["data"], summary["candidates"][summary["selected"]]
    yield from _of_evidence(data)
    yield from _of_ranking(chosen)
    yield from _of_mean_risk(chosen["calibration"], data["test_positives"] / data["test_rows"])
    yield from _of_flags(chosen)


def _of_evidence(data: dict[str, Any]) -> Iterator[str]:
    n_cases, n_rows = data["test_positives"], data["test_rows"]
    if (rarer := min(n_cases, n_rows - n_cases)) < FEW_EVENTS:
        kind = "cases" if rarer == n_cases else "non-cases"
        yield (
            f"The test rows hold only {rarer} {kind}, so every figure is uncertain. "
            f"A sound validation has at least {FEW_EVENTS}."
        )
    if data["group"] and data["intervals_by"] != "group":
        yield (
            f"The test rows come from only a few values of '{data['group']}', so the intervals "
            "treat rows as independent. They do not show how other such groups would differ."
        )


def _of_ranking(chosen: dict[str, Any]) -> Iterator[str]:
    auc, intervals = chosen["test"]["roc_auc"], chosen["test_interval"]
    if intervals.get("roc_auc", (1,))[0] <= 0.5:
        yield f"The model may rank patients no better than chance (AUC {auc:.2f})."
        # Such a model's risks are all near the prevalence, and their slope means nothing.
        return
    if auc >= SUSPECT_AUC:
        yield (
            f"An AUC of {auc:.3f} is rare in real records. Check that no input was recorded "
            "after, or because of, the diagnosis."
        )
    slope, ends = (chosen["calibration"][key] for key in ("slope", "slope_interval"))
    if _excludes(ends, 1) and not SLOPE_RANGE[0] <= slope <= SLOPE_RANGE[1]:
        fault = "too extreme" if slope < 1 else "too close to the average"
        yield f"Risks are {fault}: the calibration slope is {slope:.2f}, where 1 is right."


def _of_mean_risk(calibration: dict[str, Any], observed: float) -> Iterator[str]:
    stated = calibration["mean_risk"]
    if abs(stated / observed - 1) > RISK_TOLERANCE and _excludes(
        calibration["intercept_interval"], 0
    ):
        yield (
            f"Risks run too {'high' if stated > observed else 'low'}: they average {stated:.1%}, "
            f"and {observed:.1%} of the test rows are cases."
        )


def _of_flags(chosen: dict[str, Any]) -> Iterator[str]:
    kind, _, wanted = (chosen["goal"] or "").partition("=")
    share, intervals = chosen["test"]["flagged"], chosen["test_interval"]
    if kind == "flagged":
        target = float(wanted)
        if abs(share / target - 1) > WORKLOAD_TOLERANCE and _excludes(intervals[kind], target):
            yield f"The threshold aimed to flag {target:.1%}; it flagged {share:.1%} in the test."
    elif not 0 < share < NEARLY_EVERYONE:
        whom = f"{share:.1%} of patients" if share else "no patient"
        yield (
            f"The threshold flags {whom} in the test, so the flag says little. "
            "Train with another --threshold."
        )
    if (metric := _GOAL_METRICS.get(kind)) in intervals:
        reached, target = chosen["test"][metric], float(wanted)
        if reached < target - TARGET_TOLERANCE and _excludes(intervals[metric], target):
            yield f"The threshold aimed at a {kind} of {target:.0%}; the test gave {reached:.0%}."


def _excludes(interval: tuple[float, float] | None, value: float) -> bool:
    return interval is not None and not interval[0] <= value <= interval[1]
