"""Read a column's spellings as numbers, yes or no, or categories, as its `Field` says.

Each spelling is read on its own, so a row means the same alone as in any batch. The one exception
is a number like `1,234`, which needs the decimal mark of its file.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

from diabgpu.data.cells import Cells
from diabgpu.data.distinct import rank
from diabgpu.data.names import SEX, says
from diabgpu.data.schema import Field
from diabgpu.data.table import Column

BLANKS = (
    *("", "na", "n/a", "n.a", "nan", "null", "nat", "<na>", "\\n", "?", "missing"),
    *("-", "--", "---", "\u2013", "\u2014"),
    *("#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
)
"""No value, in any column."""
UNKNOWNS = (
    *BLANKS,
    *("unknown", "unk", "not known", "don't know", "not recorded", "not available", "no data"),
    *("not done", "nd", "not measured", "not tested", "not applicable", "refused", "pending"),
)
"""No value in a column of numbers, flags, labels or ids. Among categories these are answers."""
YES = (
    *("1", "yes", "y", "true", "t", "positive", "pos", "present", "checked"),
    *("ja", "oui", "si", "sí", "sim", "wahr", "vrai", "verdadero", "positivo", "positiv"),
)
NO = (
    *("0", "no", "n", "false", "f", "negative", "neg", "absent", "unchecked"),
    *("nein", "nee", "non", "não", "falsch", "faux", "falso", "negativo", "negativ"),
)
_SEXES = {"m": "male", "man": "male", "f": "female", "woman": "female"}
MAX_CATEGORY_LENGTH = 100
PRESSURES = r"^(\d{2,3}) ?/ ?(\d{2,3})( ?mm ?hg)?$"

USUAL_UNIT = (
    r"%|[a-z\u03bc]+/[a-z]+2?|kg|lbs?|[cm]?m|in|inch|mm ?hg|bpm|y|y(?:ea)?rs?|days?|months?"
)
_QUANTITY = (
    r"^(?<limit>[<>\u2264\u2265]=?)? ?[$\u20ac\u00a3]?"
    r"(?<digits>[-+]?(?:\d[\d., ']*)?[.,]?\d(?:e[-+]?\d+)?)"
    rf"(?<over>\+)? ?(?<unit>{USUAL_UNIT})? ?(?:\(?(?:h|l|hi|lo|high|low)\)?|\*)?$"
)
_FEET = r"^(\d) ?(?:'|ft) ?(\d\d?(?:\.\d+)?)(?: ?in)?$"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_POINT = r"^[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?(e[-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?(e[-+]?\d+)?$"

_TIDY = (
    pl.first()
    .cast(pl.String)
    .fill_null("")
    .str.normalize("NFKC")
    .str.to_lowercase()
    .str.replace_all(r"[\s\p{C}]+", " ")
    .str.replace(r"^ ?b?'(.*)' ?$", "$1")
    .str.strip_chars(" \"'")
    .str.strip_chars_end(". ")
)
_KEY = _TIDY.str.replace(r"^(-?)0*(\d+)(?:\.0*|,00?|(\.\d*[1-9])0*)?$", "$1$2$3")


class State(IntEnum):
    """How a spelling was read. From `MISSING` on, it has no value."""

    OK = 0
    CENSORED = 1
    MISSING = 2
    UNREADABLE = 3
    AMBIGUOUS = 4
    IMPOSSIBLE = 5


@dataclass(frozen=True)
class Reading:
    """The value and the `State` of each spelling."""

    values: np.ndarray
    """float64, or `str_` for a category."""
    states: np.ndarray

    def coded(self, name: str, counts: np.ndarray) -> Column:
        """Return a column with a row for each spelling. Only those with `counts` give levels."""
        used = np.flatnonzero((self.states < State.MISSING) & (counts > 0))
        levels, ranks = rank(self.values[used])
        codes = np.full(len(self.values), len(levels), np.min_scalar_type(len(levels)))
        codes[used] = ranks
        return Column(name, levels, codes)

    def rows(self, cells: Cells) -> np.ndarray:
        """Return the number of rows in each `State`."""
        return np.bincount(self.states, cells.counts, len(State)).astype(np.int64)


def read(spellings: pl.Series, field: Field) -> Reading:
    """Read the spellings of a feature."""
    if field.kind == "category":
        text = keys(spellings).str.slice(0, MAX_CATEGORY_LENGTH)
        text = text.replace(_SEXES) if says(field.name, SEX) else text
        missing = is_among(text, BLANKS, field.missing)
        return Reading(text.to_numpy().astype(str), missing * np.uint8(State.MISSING))
    reading = _numbers(part_of(spellings, field), field)
    values, states = reading.values, reading.states
    low, high = field.valid or (-1e30, 1e30)
    states[(values < low) | (values > high)] = State.IMPOSSIBLE
    if field.kind == "flag":
        states[(states < State.MISSING) & (values != 0) & (values != 1)] = State.UNREADABLE
    for marker in _floats(pl.Series(field.missing, dtype=pl.String)):
        states[values == marker] = State.MISSING
    return reading


def part_of(spellings: pl.Series, field: Field) -> pl.Series:
    """Return the systolic or diastolic half of `120/80`, if `field` is one; else the whole."""
    if not field.part:
        return spellings
    return tidy(spellings).str.replace(PRESSURES, "$1" if field.part == "systolic" else "$2")


def tidy(spellings: pl.Series) -> pl.Series:
    """Return text without what differs between typists: case, spacing, quotes, a final stop."""
    return spellings.to_frame().select(_TIDY).to_series()


def keys(spellings: pl.Series) -> pl.Series:
    """Return tidy text in which `1`, `1.0` and `01` are the same, as a spreadsheet makes them."""
    return spellings.to_frame().select(_KEY).to_series()


def is_among(text: pl.Series, usual: Sequence[str], own: Sequence[str] = ()) -> np.ndarray:
    """Mark the tidy `text` that is one of the `usual` words, or a column's `own`."""
    extra = keys(pl.Series(own, dtype=pl.String)).to_list() if own else []
    return text.is_in([*usual, *extra]).to_numpy()


def quantities(text: pl.Series) -> pl.DataFrame:
    """Split tidy text such as `>14 %` into its `limit`, `digits` and `unit`."""
    return text.str.replace("\u2212", "-").str.extract_groups(_QUANTITY).struct.unnest()


def decimal_marks(columns: Iterable[pl.Series]) -> list[str]:
    """Return each column's decimal mark: the one it shows, else the file's, else ``."""
    votes = np.array([_votes(spellings) for spellings in columns]).reshape(-1, 2)
    of_file = (votes > 0).sum(axis=0)
    marks = [vote if vote.any() else of_file for vote in votes]
    return ["." if point > comma else "," if comma > point else "" for point, comma in marks]


def _votes(spellings: pl.Series) -> tuple[int, int]:
    """Count the spellings that can only have a decimal point, and only a decimal comma."""
    if spellings.dtype != pl.String:
        return int(spellings.dtype.is_float()), 0
    text = pl.first().head(2000).str.strip_chars(" <>=%")
    point, comma = text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)
    return spellings.to_frame().select(a=(point & ~comma).sum(), b=(comma & ~point).sum()).row(0)


def _numbers(spellings: pl.Series, field: Field) -> Reading:
    is_text = not spellings.dtype.is_numeric()
    if is_text or spellings.dtype == pl.Float32:
        # By way of text, the float32 nearest to 6.1 becomes the 6.1 that a CSV file would give.
        spellings = spellings.cast(pl.String)
    numbers = spellings.cast(pl.Float64, strict=False)
    values = numbers.to_numpy() + 0.0
    states = np.isnan(values) * np.uint8(State.MISSING)
    if not is_text:
        return Reading(values, states)
    odd = numbers.is_null() & spellings.is_not_null()
    if field.decimal == ",":
        odd |= spellings.str.contains(_EITHER_MARK).fill_null(False)
    if odd.any():
        rest, at = _written_numbers(tidy(spellings.filter(odd)), field), odd.to_numpy()
        values[at], states[at] = rest.values, rest.states
    return Reading(values, states)


def _written_numbers(text: pl.Series, field: Field) -> Reading:
    """Read what is more than plain digits: markers, words, limits, units and grouped digits."""
    bare = text.str.replace(rf"(\d) ?{pl.escape_regex(field.unit)}$", "$1") if field.unit else text
    parts = quantities(bare)
    digits = parts["digits"].fill_null("?")
    either = digits.str.contains(_EITHER_MARK).to_numpy()
    as_point = digits.str.replace_all("[, ']", "")
    as_comma = digits.str.replace_all("[. ']", "").str.replace(",", ".", literal=True)
    point, comma = (digits.str.contains(form).to_numpy() for form in (_WITH_POINT, _WITH_COMMA))
    point = point & ~(either & (field.decimal == ","))
    values = np.where(point, _floats(as_point), np.where(comma, _floats(as_comma), np.nan))
    unit = parts["unit"].fill_null(field.unit).str.replace(r"^y.*", "years")
    values[(unit != field.unit).to_numpy()] = np.nan
    if field.unit in ("", "inch") and (is_height := text.str.contains(_FEET).to_numpy()).any():
        feet, inches = (_floats(text.filter(is_height).str.extract(_FEET, i)) for i in (1, 2))
        values[is_height] = 12 * feet + inches
    if field.kind == "flag" and not says(field.name, SEX):
        values[is_among(text, YES)], values[is_among(text, NO)] = 1, 0

    censored = (parts["limit"].is_not_null() | parts["over"].is_not_null()).to_numpy()
    states = np.where(np.isnan(values), State.UNREADABLE, censored).astype(np.uint8)
    if not field.decimal:
        states[either & digits.str.contains(",").to_numpy()] = State.AMBIGUOUS
    states[is_among(text, (*UNKNOWNS, "none"), field.missing)] = State.MISSING
    is_zero = is_among(text, (), field.zero)
    values[is_zero], states[is_zero] = 0, State.OK
    return Reading(values, states)


def _floats(text: pl.Series) -> np.ndarray:
    return text.cast(pl.Float64, strict=False).to_numpy() + 0.0
