"""Common measurements: how they are named, their units, and the values that a living person has.

The ranges are wide on purpose. They catch a slipped decimal point or another unit, not illness.
"""

import re
from dataclasses import dataclass

import numpy as np

from diabgpu.data.names import SEX, says, words
from diabgpu.numerics.counts import quantiles

Range = tuple[float, float]

MAX_USUAL_DOSE = 70
"""Daily units of insulin have a lower median; serum levels in whole numbers, a higher one."""


@dataclass(frozen=True)
class Unit:
    """One unit of a measurement."""

    name: str
    typical: Range
    """Where the median of an adult cohort lies. This is how a column's unit is recognised."""
    valid: Range

    def scaled(self, name: str, factor: float) -> "Unit":
        def scale(limits: Range) -> Range:
            return float(f"{limits[0] * factor:.4g}"), float(f"{limits[1] * factor:.4g}")

        return Unit(name, scale(self.typical), scale(self.valid))


@dataclass(frozen=True)
class Measurement:
    """A quantity that a column's name can announce."""

    name: str
    pattern: str
    units: tuple[Unit, ...]
    zero_is_missing: bool = True
    mix_up: float | None = None
    """The ratio of two units that are too close for a single value to tell apart."""

    def unit_of(self, median: float) -> Unit | None:
        """Return the unit in which `median` is an ordinary value."""
        return next((u for u in self.units if u.typical[0] <= median <= u.typical[1]), None)

    def explains(self, values: np.ndarray, counts: np.ndarray) -> bool:
        """Say whether most `values` are possible in some unit, or else the name is misleading."""
        possible = [(values >= u.valid[0]) & (values <= u.valid[1]) for u in self.units]
        if len(self.units) == 1:
            # Errors lie far out. Values that run on through the limit are in another unit, as is
            # a child's age in months.
            high = self.units[0].valid[1]
            runs_on = np.histogram(values, [0.9 * high, high, 1.1 * high])[0].all()
            if runs_on and counts[values > high].sum() > counts.sum() / 200:
                return False
        return bool(counts[np.any(possible, axis=0)].sum() >= 0.8 * counts.sum())

    def starts_at_zero(self, name: str, values: np.ndarray, counts: np.ndarray) -> bool:
        """Say whether a column, whose `values` omit 0, holds an amount and not this measurement."""
        low, median = quantiles(values, counts, np.array([0.05, 0.5]))
        if words(name) == "insulin":
            return bool(median < MAX_USUAL_DOSE and not (values % 1).any())
        # The other words of `years_with_high_bp` may change its meaning, so the values decide.
        has_other_words = re.sub(rf"\b({self.pattern})\d?\b", "", words(name)).strip()
        step = np.median(np.diff(values)) if len(values) > 1 else 0
        reaches_zero = 0 < values[0] <= max(min(step, 1), median / 200)
        return bool(has_other_words and reaches_zero and low < median / 4)


def _units(name: str, typical: Range, valid: Range, **others: float) -> tuple[Unit, ...]:
    unit = Unit(name, typical, valid)
    return unit, *(unit.scaled(other.replace("_", "/"), by) for other, by in others.items())


# Any other word beside "insulin" likely names a drug or a dose, for which zero is real.
_SERUM_INSULIN = (
    r"^((serum|plasma|fasting|random|post\w*|two|\d+ ?h?|hours?|hr) ?)*insu(lin)?"
    r"( (levels?|serum|fasting|result|value|\d+h?))*( [\w ]{1,9}[ m]l)?$|lbxin"
)
MEASUREMENTS = (
    Measurement(
        "hba1c",
        r"(hb|hgb|hg)? ?a1c|glyhb|glyc\w+ ha?emoglobin|lbxgh|4548 4",
        (Unit("%", (4, 13), (2.5, 20)), Unit("mmol/mol", (25, 120), (15, 200))),
    ),
    Measurement(
        "glucose",
        r"(blood|plasma|fasting)?gluc?(ose)?|plas|[fr]b[sg]|fpg|blood sugar|lbxgl[ut]"
        r"|glu[ck]os[ae]|gl[iyu]c(ae|e|é)mi[ae]|blutzucker",
        (Unit("mg/dl", (60, 400), (25, 2700)), Unit("mmol/l", (3.3, 22), (1.3, 66))),
    ),
    Measurement(
        "bmi", r"bmi|imc|body mass index|^mass$|bmxbmi", _units("kg/m2", (15, 55), (8, 150))
    ),
    Measurement(
        "blood pressure",
        r"blood ?pressure|^pres(sure)?$|[sd]?bp|(sys|dia) ?bp|systolic|diastolic|ap (hi|lo)"
        r"|bpxo?(sy|di)",
        _units("mmhg", (50, 180), (15, 300)),
    ),
    Measurement("insulin", _SERUM_INSULIN, ()),
    Measurement("skin fold", r"skin ?(fold|thickness)|^skin$|triceps", ()),
    Measurement("lipid", r"cholesterol|chol|hdl|ldl|triglycerides?|tg", ()),
    Measurement("creatinine", r"creatinine", ()),
    Measurement("waist", r"(bmx)?waist|^hip( circumference)?$", (), mix_up=2.54),
    Measurement("height", r"height", _units("cm", (140, 195), (40, 260), m=0.01, inch=1 / 2.54)),
    Measurement("weight", r"weight|bmxwt", (Unit("", (40, 260), (1, 1000)),), mix_up=2.2),
    Measurement(
        "pulse", r"pulse(?! (pressure|ox))|heart ?rate", _units("bpm", (50, 120), (15, 300))
    ),
    Measurement(
        "oxygen", r"s[pa] ?o2|o2 ?sat|oxygen saturation", _units("%", (85, 100), (30, 100))
    ),
    Measurement(
        "age",
        r"age|ridageyr|edad|âge|^alter$",
        _units("years", (15, 95), (0, 120)),
        zero_is_missing=False,
    ),
)

_DERIVED = re.compile(
    r"\b(doses?|dosage|units|daily|basal|bolus|meds?|medications?|drugs?|use|intake|dietary"
    r"|count|n|num|number|tests|days?|weeks?|months?|since|duration|times?|date|frequency"
    r"|change|diff|difference|delta|gain|loss|drop|slope|trend|sd|std|var|variability|range|cv"
    r"|z|log|target|goal|clearance|score|scaled|percentile|ratio|x|flag|group|band|category|class|code"
    r"|urine|urinary|birth|gestational|sample|sampling|survey)\b"
)


def measurement(name: str) -> Measurement | None:
    """Return what a column called `name` measures, unless it is a dose, a count or a change."""
    text = words(name)
    if _DERIVED.search(text):
        return None
    return next((m for m in MEASUREMENTS if re.search(rf"\b({m.pattern})\d?\b", text)), None)


def is_demographic(name: str) -> bool:
    """Say whether `name` is a sex or an age, by which performance is always reported."""
    known = measurement(name)
    return says(name, SEX) or (known is not None and known.name == "age")
