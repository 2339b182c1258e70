"""Choose the risk at which patients are flagged, from out-of-fold scores and a stated goal."""

import numpy as np

from diabgpu.errors import InputError
from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.tally import Tally
from diabgpu.records import record

TARGETS = ("sensitivity", "specificity", "ppv", "flagged")
_ROUNDING = 1e-12


@record
class Goal:
    """What a threshold should achieve: `risk`, `youden`, or one of `TARGETS`."""

    kind: str
    value: float | None = None

    def __str__(self) -> str:
        if self.value is None:
            return self.kind
        return f"{self.value:g}" if self.kind == "risk" else f"{self.kind}={self.value:g}"


@record
class Threshold:
    """Patients are flagged at or above `risk`."""

    risk: float
    concern: str | None = None


def parse_goal(text: str) -> Goal:
    """Read `0.2`, `youden`, `sensitivity=0.9`, `specificity=`, `ppv=` or `flagged=`; 90% is 0.9."""
    kind, _, number = "".join(text.lower().split()).rpartition("=")
    if (kind, number) == ("", "youden"):
        return Goal("youden")
    try:
        value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        value = np.nan
    if not (0 < value <= 1 if kind in TARGETS else not kind and 0 < value < 1):
        raise InputError(
            f"Cannot use the threshold '{text}'. Give a risk between 0 and 1 (0.2), youden, or a "
            "target between 0 and 1: sensitivity=0.9, specificity=0.8, ppv=0.5 or flagged=0.1."
        )
    return Goal(kind or "risk", value)


def choose_threshold(tally: Tally, sigmoid: Sigmoid, goal: Goal) -> Threshold:
    """Return the threshold that meets `goal` on a tally of raw scores with both outcomes.

    A sensitivity is reached with the fewest flags; any other target, with the most. Where no
    threshold that flags someone meets the goal, the nearest is taken and `concern` says so.
    """
    if goal.kind == "risk" and goal.value is not None:
        return Threshold(goal.value)
    found, false_alarms = tally.at_or_above()
    flagged = found + false_alarms
    rates = {
        "sensitivity": found / tally.n_positives,
        "specificity": 1 - false_alarms / tally.n_negatives,
        "ppv": found / flagged,
        "flagged": flagged / tally.n_rows,
    }
    concern = None
    if goal.value is None:
        cut = int(np.argmax(rates["sensitivity"] + rates["specificity"]))
    else:
        margin = (rates[goal.kind] - goal.value) * (-1 if goal.kind == "flagged" else 1)
        meeting = np.flatnonzero(margin >= -_ROUNDING)
        if len(meeting):
            cut = meeting[-1 if goal.kind == "sensitivity" else 0]
        else:
            cut = int(np.argmax(margin))
            concern = (
                f"The goal {goal} is out of reach. The nearest, {rates[goal.kind][cut]:.3g} in "
                "cross-validation, was used."
            )
    # Midway, so that rounding in a score cannot move its rows across the threshold.
    risk = float(sigmoid(tally.scores[cut - 1 : cut + 1].mean())) if cut else 0.0
    return Threshold(risk, concern)
