"""Work out, from a column's name and training rows, what it holds and whether it is a feature."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from diabgpu.data import names
from diabgpu.data.cells import Cells, is_date
from diabgpu.data.clinical import measurement
from diabgpu.data.dates import DATE_LIKE
from diabgpu.data.names import says
from diabgpu.data.parse import (
    BLANKS,
    NO,
    PRESSURES,
    UNKNOWNS,
    USUAL_UNIT,
    YES,
    State,
    is_among,
    quantities,
    read,
    tidy,
)
from diabgpu.data.schema import Field, Kind, Role
from diabgpu.numerics.counts import COMMON_ROWS, quantiles

SAMPLE_ROWS = 50_000
HEAD_ROWS = 2_000
FEW_VALUES = 10
NAMED_ID = "its name says it is an identifier"
NUMBERED = "its values look like record numbers"
NOTHING = ("nil", "never", "no", "neg", "negative", "absent")
SENTINELS = (-9999, -999, -99, -9, -1, 99, 777, 888, 999, 7777, 8888, 9999, 99999, 999999)


@dataclass(frozen=True)
class Sample:
    """The distinct spellings of a column's training rows, and the rows that have each."""

    spellings: pl.Series
    counts: np.ndarray
    head: pl.Series
    """The first rows, in order."""

    @classmethod
    def of(cls, cells: Cells, rows: np.ndarray | None) -> "Sample":
        """Count all `rows`, or a random part of them where the column has very many values."""
        cells = cells.take(rows)
        head = cells.spellings.gather(cells.codes[:HEAD_ROWS])
        if len(cells) > SAMPLE_ROWS and len(cells.spellings) > SAMPLE_ROWS // 5:
            drawn = np.random.default_rng(0).choice(len(cells), SAMPLE_ROWS, replace=False)
            part = _merged(cells.take(np.sort(drawn)).typed(), np.ones(SAMPLE_ROWS, np.int64))
            if len(part[0]) > SAMPLE_ROWS // 5:
                return cls(*part, head)
        return cls(*_merged(cells.spellings, cells.counts), head)

    @cached_property
    def text(self) -> pl.Series:
        return tidy(self.spellings)

    @cached_property
    def given(self) -> np.ndarray:
        """Which spellings hold a value."""
        numbers = self.spellings.cast(pl.Float64, strict=False).to_numpy()
        is_word = np.isnan(numbers)
        given = ~is_word
        if (is_word & self.spellings.is_not_null().to_numpy()).any():
            given[is_word] = ~is_among(self.text.filter(is_word), BLANKS)
        return given

    @cached_property
    def n_rows(self) -> int:
        return int(self.counts[self.given].sum())

    @cached_property
    def n_distinct(self) -> int:
        return int(self.given.sum())

    def share(self, pattern: str) -> float:
        """Return the share of the values whose tidy text matches `pattern`."""
        found = self.text.str.contains(pattern).to_numpy() & self.given
        return float(self.counts[found].sum() / max(self.n_rows, 1))


def _merged(spellings: pl.Series, counts: np.ndarray) -> tuple[pl.Series, np.ndarray]:
    """Return each spelling that has rows, once, with its count."""
    used = np.flatnonzero(counts)
    spellings, counts = spellings.gather(used), counts[used]
    if spellings.n_unique() == len(spellings):
        return spellings, counts
    frame = pl.DataFrame({"spelling": spellings, "n": counts}).group_by("spelling").sum()
    return frame["spelling"], frame["n"].to_numpy()


def infer_field(field: Field, sample: Sample, kind: Kind | None = None) -> Field:
    """Complete `field`, which has its name and decimal mark, and perhaps a given `kind`."""
    name, field = field.name, replace(field, kind="number", valid=None)
    if is_date(sample.spellings.dtype):
        return replace(field, kind=kind or "date", role="ignore", reason="it holds dates")
    reading = read(sample.spellings, field)
    if (reading.states == State.UNREADABLE).any():
        field = replace(field, unit=field.unit or _written_unit(sample))
        reading = read(sample.spellings, field) if field.unit else reading
    has_value = reading.states < State.MISSING
    values, inverse = np.unique(reading.values[has_value], return_inverse=True)
    counts = np.bincount(inverse, sample.counts[has_value], len(values))

    field = replace(field, kind=kind or _kind(name, sample, reading.states, values))
    if field.kind == "number" and len(values):
        field = _with_limits(field, values, counts)
        if not field.zero and "0" not in field.missing and sample.spellings.dtype == pl.String:
            # In a count that has no 0, `None` is the 0. Elsewhere it is Python's word for a gap.
            is_count = values[0] == 1 and not (values % 1).any()
            found = is_among(sample.text, (*NOTHING, "none") if is_count else NOTHING)
            field = replace(field, zero=tuple(sample.text.filter(found).unique().sort()))
    if field.kind in ("number", "flag"):
        field = replace(field, missing=field.missing + _own_markers(field, sample, reading.states))
    role, reason = _role(field, sample, values)
    return replace(field, role=role, reason=reason)


def holds_pressures(field: Field, sample: Sample) -> bool:
    """Say whether a column is of blood pressures written as `120/80`."""
    is_text = field.kind in ("category", "text")
    return is_text and measurement(field.name) is not None and sample.share(PRESSURES) > 0.8


def pressure_fields(name: str, sample: Sample) -> Iterator[Field]:
    """Yield the two numbers of such a column."""
    for part in ("systolic", "diastolic"):
        yield infer_field(Field(f"{name} {part}", part=part), sample, "number")


def _kind(name: str, sample: Sample, states: np.ndarray, values: np.ndarray) -> Kind:
    is_word = states == State.UNREADABLE
    n_words = sample.counts[is_word].sum()
    n_plain = sample.counts[(states == State.OK) | (states == State.AMBIGUOUS)].sum()
    n_numbers = n_plain + sample.counts[states == State.CENSORED].sum()
    is_binary = n_plain == n_numbers and np.isin(values, (0, 1)).all()
    is_code = says(name, names.DIAGNOSIS) or (says(name, names.CODE) and not (values % 1).any())
    # Surveys answer 1, 2 or 3, and write 7, 8 and 9 for a refusal and the like.
    is_survey = 2 < len(values) < 7 and np.isin(values, (0, 1, 2, 3, 7, 8, 9)).all()
    is_survey = is_survey and 2 <= np.count_nonzero(values < 7) <= min(3, len(values) - 1)
    if (is_code and not is_binary) or is_survey:
        return "category"
    # A tick or a blank: imputing the blanks would tick them all.
    n_answers = len(values) + is_word.sum()
    n_blank = sample.counts[states == State.MISSING].sum()
    if is_binary and n_answers == 1 and n_blank > sample.counts.sum() / 20:
        return "category"
    if not n_words and is_binary:
        return "flag" if n_plain or not sample.n_rows else "category"
    if not n_words:
        # Bands such as <40 and >60, with no plain number among them, are categories.
        return "number" if n_plain or len(values) > FEW_VALUES else "category"

    answers = is_word & is_among(sample.text, YES + NO)
    n_strays = n_words - sample.counts[answers].sum()
    # One typing slip does not make a yes/no column a category, but No/Steady and F/M are such.
    has_both = answers.sum() + len(values) > 1 and not says(name, names.SEX)
    if is_binary and n_strays < (min(COMMON_ROWS, 0.1 * sample.n_rows) if has_both else 1):
        return "flag"
    if sample.share(DATE_LIKE) > 0.8:
        return "date"
    # Diagnosis codes are mostly digits, with some like V27.
    is_coded = sample.text.filter(is_word).str.contains(r"^[a-z]\d[\d.]*$").sum() > 2
    is_lab = len(values) > max(FEW_VALUES, is_word.sum()) or (measurement(name) and len(values) > 5)
    # Among a few grades, a word that recurs, such as stage 3a, is one more grade.
    recurs = sample.counts[is_word].max() >= max(COMMON_ROWS, sample.n_rows / 100)
    are_strays = n_numbers >= 9 * n_words and not (recurs and len(values) <= FEW_VALUES)
    if n_plain and not is_coded and (are_strays or is_lab):
        return "number"
    is_varied = sample.n_distinct > 3 * FEW_VALUES and not is_code
    if is_varied and (sample.n_distinct > sample.n_rows / 2 or sample.share(r"( \S+){7}") > 0.5):
        return "category" if sample.share(r"^[a-z]?\d{2,3}(\.\d+)?$") > 0.9 else "text"
    return "category"


def _role(field: Field, sample: Sample, values: np.ndarray) -> tuple[Role, str]:
    name, n_distinct, n_rows = field.name, sample.n_distinct, sample.n_rows
    if not n_rows:
        return "ignore", "it is empty"
    is_varied = n_distinct > min(FEW_VALUES, n_rows / 2) and field.kind != "flag"
    # A `patient` column may say no more than inpatient or outpatient.
    if says(name, names.PATIENT_ID, names.RECORD_ID) and (is_varied or n_distinct > 3):
        return "id", NAMED_ID
    if says(name, names.OTHER_ID) and n_distinct > min(3 * FEW_VALUES, max(n_rows / 2, 2)):
        role: Role = "id" if n_distinct > n_rows / 20 else "ignore"
        return role, NAMED_ID
    if says(name, names.ROW_NUMBER) and is_varied and not (values % 1).any():
        return "ignore", "it numbers the rows"
    if field.kind != "flag" and says(name, names.PERSONAL):
        return "ignore", "it holds names or contact details"
    if field.kind == "date" or (n_distinct > 2 and _are_days(name, values)):
        return "ignore", "it holds dates"
    if _looks_like_ids(field, sample, values):
        return "id", NUMBERED
    if field.kind == "text" or (field.kind == "category" and says(name, names.FREE_TEXT)):
        return "ignore", "it holds names or free text"
    if n_distinct == 1 and n_rows == sample.counts.sum():
        return "ignore", "it has the same value in every row"
    return "feature", ""


def _are_days(name: str, values: np.ndarray) -> bool:
    """Tell serial dates, such as 45322 or 20240131, from an `age_at_index_date`."""
    if says(name, names.DATE):
        return not len(values) or bool(np.median(values) > 1000)
    if len(values) <= FEW_VALUES or values[0] < 19e6 or values[-1] > 21e6:
        return False
    return bool(np.all((values % 100 <= 31) & (values % 10_000 <= 1231) & (values % 10_000 > 100)))


def _looks_like_ids(field: Field, sample: Sample, values: np.ndarray) -> bool:
    n_distinct, n_rows = sample.n_distinct, sample.n_rows
    if n_distinct <= 3 * FEW_VALUES or n_distinct < n_rows / 20 or measurement(field.name):
        return False
    is_even = sample.counts[sample.given].max() < n_rows / 20  # As a count is not.
    if says(field.name, names.SERIAL) and is_even and not (values % 1).any():
        return True
    if field.kind != "number":
        is_unique = n_distinct > 0.95 * n_rows and sample.share(r"^[^ /]*\d[^ /]*$") > 0.9
        is_serial = sample.share(r"^[a-z]+[-_ ]?\d{4,}$|^[\da-f-]{16,}$") > 0.9
        return (is_unique or is_serial) and not says(field.name, names.CODE, names.DIAGNOSIS)
    if len(values) < 2 or (values % 1).any() or values[0] < 0:
        return False
    # Of measurements that lie `gap` apart, about one in 3 * gap equals another by chance.
    gap, n_equal = np.median(np.diff(values)), n_rows - len(values)
    never_collide = gap < n_rows / 20 and n_equal <= n_rows / max(20 * gap, 100)
    are_long = values[0] >= 1e6 and np.mean(values % 10 > 0) > 0.5
    # Patients numbered one after the other, each with a run of visits.
    steps = np.diff(sample.head.cast(pl.Float64, strict=False).to_numpy())
    counts_up = np.count_nonzero(steps == 1) > 100 and np.isin(steps, (0, 1)).mean() > 0.98
    has_zeros = sample.spellings.dtype == pl.String and sample.share(r"^0\d{3,}$") > 0.05
    return bool(never_collide or are_long or counts_up or has_zeros)


def _written_unit(sample: Sample) -> str:
    """Return what is most often written after the numbers: a usual unit, or any that all have."""
    other = sample.text.str.extract(r"^[<>=]* ?-?[\d.,]*\d ?([\p{L}°×]\S{0,15})$")  # noqa: RUF001
    units = quantities(sample.text)["unit"].str.replace(r"^y.*", "years").fill_null(other)
    rows = pl.DataFrame({"unit": units, "n": sample.counts}).drop_nulls().group_by("unit").sum()
    if rows.is_empty():
        return ""
    unit, n_rows = rows.sort("n", "unit").row(-1)
    return (
        unit if n_rows > sample.n_rows * (0.05 if re.fullmatch(USUAL_UNIT, unit) else 0.9) else ""
    )


def _with_limits(field: Field, values: np.ndarray, counts: np.ndarray) -> Field:
    """Add the numbers that stand for no value, and the range that a measurement can have."""
    markers = _sentinels(values)
    is_graded = values[-1] <= FEW_VALUES and len(values) <= FEW_VALUES and not (values % 1).any()
    known = None if is_graded else measurement(field.name)
    real = ~np.isin(values, [0, *markers])
    if known and real.any() and counts[values < 0].sum() <= counts[~real].sum() + counts.sum() / 20:
        values, counts = values[real], counts[real]
        unit = known.unit_of(float(quantiles(values, counts, np.array([0.5]))[0]))
        if known.zero_is_missing and known.starts_at_zero(field.name, values, counts):
            unit = None
        elif known.zero_is_missing and (unit or len(values) > FEW_VALUES or (values % 1).any()):
            markers.append(0)
        if unit and known.explains(values, counts):
            field = replace(field, valid=unit.valid, unit=field.unit or unit.name)
    return replace(field, missing=tuple(str(marker) for marker in markers))


def _sentinels(values: np.ndarray) -> list[int]:
    """Return codes such as 999 or -9 that lie far from all the other values."""
    is_code = np.isin(values, SENTINELS)
    rest = values[~is_code]
    if len(rest) < 2:
        return []
    below = (values < 0) & (rest[0] >= 0) & ((values < -1) | (len(rest) > FEW_VALUES))
    return values[is_code & (below | (values > 3 * np.abs(rest).max()))].astype(int).tolist()


def _own_markers(field: Field, sample: Sample, states: np.ndarray) -> tuple[str, ...]:
    """Return the words, such as `haemolysed`, that often stand in place of a number."""
    common = (states == State.UNREADABLE) & (sample.counts >= COMMON_ROWS)
    if not common.any():
        return ()
    known = UNKNOWNS + (YES + NO if field.kind == "flag" else ())
    found = sample.text.filter(common & ~is_among(sample.text, known))
    found = found.filter(~found.is_in(field.zero))
    return tuple(found.filter(~found.str.contains(r"\d")).unique().sort().head(20))
