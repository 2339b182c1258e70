"""The customary categories of a few clinical measurements (ADA's for the labs, WHO's for BMI)."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """The categories of one measurement in one unit, which the column's median reveals."""

    medians: tuple[float, float]
    cuts: tuple[float, ...]
    words: tuple[str, ...] = ()


_GLUCOSE = ("normal", "raised if fasting", "diabetic if fasting", "diabetic range")
_HBA1C = ("normal", "prediabetic range", "diabetic range")
SCALES = {
    "glucose": (
        Scale((60, 400), (100, 126, 200), _GLUCOSE),
        Scale((3, 22), (5.6, 7, 11.1), _GLUCOSE),
    ),
    "hba1c": (Scale((4, 14), (5.7, 6.5), _HBA1C), Scale((20, 130), (39, 48), _HBA1C)),
    "bmi": (Scale((15, 50), (18.5, 25, 30), ("underweight", "normal", "overweight", "obese")),),
    "age": (Scale((18, 100), (18, 45, 65)),),
}
DIAGNOSTIC_LABS = ("glucose", "hba1c")

_NAMES = {"glucose": r"glu", "hba1c": r"a1c|glyhb", "bmi": r"bmi", "age": r"^age"}


def measurement(name: str) -> str | None:
    """Return the key of `SCALES` that a column's name suggests."""
    return next((key for key, pattern in _NAMES.items() if re.search(pattern, name.lower())), None)


def clinical_scale(name: str, median: float) -> Scale | None:
    """Return the categories that fit a column, if it has any."""
    scales = SCALES.get(measurement(name) or "", ())
    return next((s for s in scales if s.medians[0] <= median <= s.medians[1]), None)
