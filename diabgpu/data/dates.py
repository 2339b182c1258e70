"""Recognise dates, and put the rows of a time column in order."""

import numpy as np
import polars as pl

from diabgpu.data.cells import is_date
from diabgpu.data.parse import UNKNOWNS, is_among, tidy
from diabgpu.data.schema import Field
from diabgpu.errors import InputError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_LIKE = (
    rf"^(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- ]?{_MONTH}[- ,]*\d{{2,4}}|(19|20)\d\d[-/]\d\d"
    rf"|{_MONTH}[- ](\d\d?,? )?\d{{2,4}}|\d\d?:\d\d(:\d\d)?)($|[ t:]\d)"
)
_PACKED = r"^([0-3]?\d)([0-3]\d)((?:19|20)\d\d)(?:\.0)?$"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_CLOCK = r"[ t:](\d\d?)[:.](\d\d)(?:[:.](\d\d))?[.\d]* ?([ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?$"
_NAMED = ("%Y-%m-%d", "%d-%B-%y", "%d-%B-%Y", "%d%B%Y", "%B-%d-%Y")
_DAY_FIRST, _MONTH_FIRST = ("%d-%m-%y", "%d-%m-%Y"), ("%m-%d-%y", "%m-%d-%Y")


def read_times(spellings: pl.Series, field: Field) -> np.ndarray:
    """Return a number for each spelling that grows with time, and NaN where there is none."""
    if is_date(spellings.dtype) or (spellings.dtype.is_numeric() and not _may_be_packed(spellings)):
        return spellings.to_physical().cast(pl.Float64).to_numpy()
    if field.date_format:
        written = spellings.cast(pl.String).str.strip_chars()
        # Read as a number, 01022024 has lost its first digit.
        written = written.str.replace(r"^\d{7}$", "0$0")
        parsed = written.str.to_datetime(field.date_format, strict=False)
        return parsed.to_physical().cast(pl.Float64).to_numpy()
    text = tidy(spellings)
    # 01312024 is a date, and as a number it would sort by month.
    digits = text.filter(text.str.contains(r"\d"))
    if len(digits) and digits.str.contains(_PACKED).all():
        text = text.str.replace(_PACKED, "$1-$2-$3")
    # Years, serial numbers, and periods such as 2024-Q1 or 2017-2018.
    plain = text.str.replace(r"^(\d{4})[-/ ]?[qwh]?(\d\d|\d{4})$", "$1$2")
    plain = plain.str.replace(r"^(\d{4})[-/ ]?[-/qwh](\d)$", "${1}0$2")
    numbers = plain.cast(pl.Float64, strict=False).to_numpy()
    days = text.str.replace(_CLOCK, "").str.replace(_WEEKDAY, "").str.replace_all(r"[-/., ]+", "-")
    days = days.str.replace(rf"^({_MONTH})-(\d{{4}})$", "1-$1-$3")
    days = days.str.replace(r"^(\d\d?)-(\d{4})$", "$2-$1-1")
    day_first, month_first = (_days(days, _NAMED + forms) for forms in (_DAY_FIRST, _MONTH_FIRST))

    readings = (numbers, day_first + _time_of_day(text), month_first + _time_of_day(text))
    n_read = [np.count_nonzero(~np.isnan(reading)) for reading in readings]
    best = readings[int(np.argmax(n_read))]
    if n_read[1] == n_read[2] > n_read[0] and not _same_order(day_first, month_first):
        example = text[int(np.nanargmax(np.abs(day_first - month_first)))]
        raise InputError(
            f"'{field.name}' has dates such as {example} that could be day first or month first. "
            'Write them as 2024-01-31, or set date_format = "%d/%m/%Y" in a --schema file.'
        )
    if max(n_read[1:]) < np.count_nonzero(~np.isnan(np.fmax(day_first, month_first))):
        raise InputError(
            f"'{field.name}' mixes day-first and month-first dates. Write them all as 2024-01-31."
        )
    given = ~is_among(text, UNKNOWNS, field.missing)
    if max(n_read) <= np.count_nonzero(given) / 2:
        raise InputError(
            f"'{field.name}' does not hold dates or numbers that --time can put in order. "
            "Write them as 2024-01-31, or set its date_format in a --schema file."
        )
    return np.where(given, best, np.nan)


def _may_be_packed(numbers: pl.Series) -> bool:
    return bool(numbers.is_between(1_000_000, 31_129_999).all())


def _days(text: pl.Series, formats: tuple[str, ...]) -> np.ndarray:
    dates = [pl.first().str.to_date(form, strict=False) for form in formats]
    # A four-digit year format would take 01-02-24 for the year 1.
    sound = pl.coalesce(pl.when(date.dt.year() > 1800).then(date) for date in dates)
    return text.to_frame().select(sound.to_physical().cast(pl.Float64))[:, 0].to_numpy()


def _time_of_day(text: pl.Series) -> np.ndarray:
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second = (clock[:, i].cast(pl.Float64).fill_null(0).to_numpy() for i in range(3))
    half = clock[:, 3].fill_null("").to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    return (hour + minute / 60 + second / 3600) / 24


def _same_order(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(np.argsort(first, kind="stable"), np.argsort(second, kind="stable"))
