"""The customary bands of a few measurements: the ADA's for the labs, and the WHO's for BMI."""

import re
from dataclasses import dataclass

from diabgpu.data.clinical import measurement


@dataclass(frozen=True)
class Bands:
    """Where one band ends and the next begins, and what each is called."""

    cuts: tuple[float, ...]
    words: tuple[str, ...] = ()


_GLUCOSE = ("normal", "raised if fasting", "diabetic if fasting", "diabetic range")
_HBA1C = ("normal", "prediabetic range", "diabetic range")
_BANDS = {
    ("glucose", "mg/dl"): Bands((100, 126, 200), _GLUCOSE),
    ("glucose", "mmol/l"): Bands((5.6, 7, 11.1), _GLUCOSE),
    ("hba1c", "%"): Bands((5.7, 6.5), _HBA1C),
    ("hba1c", "mmol/mol"): Bands((39, 48), _HBA1C),
    ("bmi", "kg/m2"): Bands((18.5, 25, 30), ("underweight", "normal", "overweight", "obese")),
    ("age", "years"): Bands((18, 45, 65)),
}


def clinical_bands(column: str, median: float) -> Bands | None:
    """Return the bands that suit a column's name and, by its median, its unit."""
    found = measurement(column)
    unit = found and found.unit_of(median)
    return _BANDS.get((found.name, unit.name)) if found and unit else None


def measures(column: str, *kinds: str) -> bool:
    """Say whether a column's name announces one of the measurements `kinds`."""
    found = measurement(column)
    return found is not None and found.name in kinds


def is_diagnostic_lab(column: str) -> bool:
    """A column derived from a lab, such as `glucose_band`, gives the diagnosis away as well."""
    return measures(column, "glucose", "hba1c") or bool(re.search("a1c|glucose", column.lower()))
