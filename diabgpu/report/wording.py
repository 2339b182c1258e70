"""Numbers and findings in words, shared by the page and the terminal."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from diabgpu.analysis.disclosure import FEW
from diabgpu.metrics.performance import LOWER_IS_BETTER

Summary = dict[str, Any]
"""What metrics.json holds."""

NONE = "\N{EN DASH}"
SIGNIFICANCE = 0.05
UNCLEAR = "not clear"
DISCLAIMER = "This model flags risk. It does not diagnose: confirm every flag with a clinical test."
METRIC_NAMES = {
    "roc_auc": "AUC",
    "pr_auc": "PR AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision (PPV)",
    "accuracy": "Accuracy",
    "f1": "F1",
    "mcc": "MCC",
    "fpr": "False-positive rate",
    "flagged": "Share flagged",
    "brier": "Brier score",
    "log_loss": "Log-loss",
}


def number(value: float | str | None, style: str = ".3f") -> str:
    """Format a figure. Text, such as a blurred count, passes through."""
    if value is None or isinstance(value, str):
        return value or NONE
    return format(value, style)


def count(value: int | str | None) -> str:
    return number(value, ",")


def percent(value: float | None) -> str:
    return number(value, ".1%")


def measure(value: float | None) -> str:
    """Format a value of unknown size to three significant figures, with no exponent if large."""
    return number(value, ",.0f" if value and abs(value) >= 99.95 else "#.3g")


def span(ends: Sequence[float | None] | None, style: str = ".3f") -> str:
    """Format an interval."""
    return " to ".join(number(end, style) for end in ends) if ends and None not in ends else NONE


def estimate(value: float | None, ends: Sequence[float | None] | None, style: str = ".3f") -> str:
    """Format a value with its interval."""
    reach = span(ends, style)
    return number(value, style) + ("" if reach == NONE else f" ({reach})")


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)


def risk(value: float) -> str:
    """Format a threshold, which may be far under 1%."""
    return f"{100 * value:.3g}%"


def flag_rule(candidate: dict[str, Any]) -> str:
    """Say which risks are flagged, as the end of a sentence."""
    rule = f"a risk of {risk(candidate['threshold'])} or more"
    if not (band := candidate["band"]):
        return rule
    effect = "the flag is reversed" if band["flips"] else "patients are referred for a test"
    return f"{rule}; from {' to '.join(map(risk, band['risks']))}, {effect}"


def sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."


def masked(remark: str) -> str:
    """Hide a count of 1 to 9 rows in a sentence."""
    return re.sub(r"(?<![\w.,])[1-9] rows?\b", f"{FEW} rows", remark)


@dataclass(frozen=True)
class PerThousand:
    """What the flag does to 1,000 patients, rounded so that the parts add up."""

    cases: float
    found: float
    false_alarms: float

    @classmethod
    def of(cls, confusion: dict[str, int]) -> Self:
        scale, found = 1000 / sum(confusion.values()), confusion["true_positives"]
        cases = scale * (found + confusion["false_negatives"])
        parts = cases, scale * found, scale * confusion["false_positives"]
        # Decimals are added rather than say that no one is missed when someone is.
        least = min(scale * count for count in confusion.values() if count)
        digits = max(cases < 10, -math.floor(math.log10(least)))
        return cls(*(round(part, digits) for part in parts))

    @property
    def missed(self) -> float:
        return self.cases - self.found

    @property
    def flagged(self) -> float:
        return self.found + self.false_alarms

    @property
    def cleared(self) -> float:
        return max(1000 - self.cases - self.false_alarms, 0)

    def __str__(self) -> str:
        return (
            f"Of 1,000 patients like those tested, {self.cases:g} are cases. The model flags "
            f"{self.flagged:g}: it finds {self.found:g} of the cases, misses {self.missed:g} "
            f"and raises {self.false_alarms:g} false alarms."
        )


def ranking(summary: Summary) -> list[str]:
    """Name the candidates, best in cross-validation first. Test figures play no part."""
    candidates = summary["candidates"]
    if not summary["validation"]:
        return list(candidates)
    metric = summary["validation"]["metric"]
    sign = 1 if metric in LOWER_IS_BETTER else -1
    values = {name: candidate["cv"][metric] for name, candidate in candidates.items()}
    return sorted(values, key=lambda name: (values[name] is None, sign * (values[name] or 0)))


def shortlist(summary: Summary, size: int = 10) -> list[str]:
    """Name the leaders in order, always with the chosen model and the baseline."""
    always = summary["selected"], summary["baseline"]
    return [name for place, name in enumerate(ranking(summary)) if place < size or name in always]


def finding(comparison: dict[str, Any]) -> str:
    """Say whether a candidate's test AUC differs from its reference's, allowing for all pairs."""
    if comparison["auc_p_holm"] is None or comparison["auc_p_holm"] >= SIGNIFICANCE:
        return UNCLEAR
    return "better" if comparison["auc_difference"] > 0 else "worse"


def margins(summary: Summary) -> list[dict[str, Any]]:
    """Return the comparisons of the chosen model with the baseline and with its closest rival."""
    chosen = summary["selected"]
    pairs = {p["reference"]: p for p in summary["comparisons"] if p["candidate"] == chosen}
    rivals = [name for name in ranking(summary) if name in pairs]
    return [pairs[n] for n in dict.fromkeys([summary["baseline"], *rivals[:1]]) if n in pairs]


def cv_finding(comparison: dict[str, Any]) -> str:
    """Say the same of the recipe's metric over the folds, by the corrected test."""
    if (adjusted := comparison["corrected_p_holm"]) is None or adjusted >= SIGNIFICANCE:
        return UNCLEAR
    is_lower = comparison["cv_difference"] < 0
    return "better" if is_lower == (comparison["cv_metric"] in LOWER_IS_BETTER) else "worse"


def verdict(comparison: dict[str, Any]) -> str:
    """Put `finding` as the start of a sentence."""
    reference = comparison["reference"]
    match finding(comparison):
        case "better":
            return f"Higher AUC than {reference}"
        case "worse":
            return f"Lower AUC than {reference} on the test rows"
    # The interval shown beside this is not adjusted, so it may exclude 0.
    narrowly = (comparison["auc_p"] or 1) < SIGNIFICANCE
    return (
        f"No clear difference in AUC from {reference}"
        + ", given the number of comparisons" * narrowly
    )


def metric_in_prose(summary: Summary) -> str:
    """Name the metric that chose the winner, as it is written within a sentence."""
    metric = summary["validation"]["metric"]
    return (
        METRIC_NAMES[metric].lower() if metric in ("log_loss", "accuracy") else METRIC_NAMES[metric]
    )


def source(summary: Summary) -> str:
    named = summary["data"]["source"]
    return {"--demo": "the synthetic demo cohort", "DATA": "a data frame"}.get(
        named, Path(named).name
    )


def labs_note(summary: Summary) -> str:
    """Say whether tests that define diabetes are among the inputs."""
    labs = summary["data"]["diagnostic_labs"]
    if not labs:
        return "No input is named as a diagnostic lab (HbA1c or glucose)."
    return (
        f"Diagnostic labs are among the inputs: {', '.join(labs)}. Diabetes is diagnosed from "
        "them, so these figures overstate how well patients can be screened before a blood test."
    )


def headline(summary: Summary) -> str:
    """Name the model, and say what it is."""
    name = summary["selected"]
    if not summary["validation"]:
        return f"Evaluated, with nothing refitted: {name}."
    return f"Chosen by cross-validation: {name}, {summary['candidates'][name]['description']}."
