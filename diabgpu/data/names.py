"""What a column's name says about it, and how a name that a user typed finds its column."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from diabgpu.errors import InputError

_PERSON = (
    r"patient(en)?|paciente|paziente|pation|pat|pt|subject|subj|person|participant|respondent"
    r"|member|case"
)
_CONTACT = r"encounter|enc|visit|admission|hadm|stay|episode|record|sample|claim|account|chart"
_NUMBER = r"id|identifier|no|nr|nbr|num|number|key|code|uuid|guid|hash"

PATIENT_ID = re.compile(
    rf"(.* )?(({_PERSON}|nhs|medical record) ?({_NUMBER})|({_NUMBER}) ?(pa[tcz]iente?|subject)"
    r"|mrn|seqn|ssn|empi|usubjid)|patient|subject|participant|[pesu]?id|identifier|uuid|guid"
)
RECORD_ID = re.compile(rf"(.* )?({_CONTACT}) ?(id|identifier|key|uuid|guid)|record ?({_NUMBER})")
OTHER_ID = re.compile(r".* (id|identifier|uuid|guid|key)|id .*")
SERIAL = re.compile(
    r".* (no|nr|nbr|num|number)|\w+nummer|(study|hosp\w*|unit|reg|file|seq)(id|no|nr|num)"
)
"""An id, if it has about as many values as there could be patients."""
ROW_NUMBER = re.compile(
    rf"unnamed[ \d]+|(row|line|serial|s|sl|sr) ?({_NUMBER}|names?)|index|idx|row|serial|no|nr|obs"
    r"|index level \d+|level 0"
)
PERSONAL = re.compile(
    rf"(({_PERSON}|first|last|full|given|family|middle|sur|fore|maiden) ?)*(name|initials)"
    r"|(.* )?((first|last) ?(name|nm)|nombre|apellidos?|(pr[eé])?nom|(vor|nach)name)"
    r"|(.* )?(address|street|phone|telephone|e ?mail)( (\d|no|number))?|mobile (no|number)"
)
FREE_TEXT = re.compile(r"(.* )?(notes?|comments?|remarks?|free ?text|narrative)")
DATE = re.compile(r"(.* )?(\w*date|datetime|timestamp|dob|dt|dttm)( \d)?|date .*")
DIAGNOSIS = re.compile(
    r"(.* )?(icd ?\d*|(diag|diagnosis|dx) ?(code|cd))( code)?( \d+)?"
    r"|((primary|secondary|principal|main) )?(diag|diagnosis|dx) ?\d*"
)
PLACE = re.compile(
    r"(study |home )?(region|state|county|site|clinic|hospital|cent(er|re)|ward|practice|facility)"
    r"( (id|code|name))?"
)
CODE = re.compile(
    r"(.* )?(id|code|cd|type|source|race|ethnicity|ridreth|occupation|marital( status)?|zip"
    rf"|zipcode|postcode|drg|cpt)( ?\d+)?|{PLACE.pattern}"
)
TARGET = re.compile(
    r"((has|is|diagnosed|incident|develop(ed|s)|future|new|onset|type ?2) ?)*"
    r"(diab[eè]tes?|diabetic[oa]?|diabetiker|diab|dm|t2dm?|dm2)"
    r"( ?(mellitus|binary|012|status|label|flag|dx|diagnosis|outcome|class|type ?2|yn|onset|event"
    r"|(at |in |within )?\d+ ?y(ea)?r?s?))*"
    r"|outcome|target|label|class( (variable|label))?|diq010"
)
WEAK_TARGET = re.compile(r"y|diagnosis|result|response")
SEX = re.compile(
    r"((patient|pt|birth|biological) ?)?(sex[eo]?|gender|geschlecht|riagendr)( at birth)?"
)


@lru_cache(maxsize=1 << 14)
def words(name: str) -> str:
    """Return `name` as lower-case words: `BloodPressure` and `blood_pressure` become the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def says(name: str, *patterns: re.Pattern[str]) -> bool:
    """Say whether the words of `name` match one of `patterns`."""
    return any(pattern.fullmatch(words(name)) for pattern in patterns)


def match(name: str, names: Sequence[str]) -> str | None:
    """Return `name` as `names` spell it, ignoring letter case, spaces and punctuation."""
    if name in names:
        return name
    found = [other for other in names if _letters(other) == _letters(name)]
    if len(found) > 1:
        raise InputError(f"'{name}' could be any of the columns {listed(found)}. Rename one.")
    return found[0] if found else None


def require(name: str, names: Sequence[str], source: str) -> str:
    """Return the column that `source`, an option or a file, calls `name`."""
    found = match(name, names)
    if found is None:
        near = difflib.get_close_matches(name, names, n=1)
        hint = f"Did you mean '{near[0]}'?" if near else f"The columns are {listed(names, 30)}."
        raise InputError(f"{source} names '{name}', which is not a column of the table. {hint}")
    return found


def listed(items: Iterable[str], most: int = 8) -> str:
    """Quote the first few `items` for a message."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(f"'{item}'" for item in items[:most]) + more


def counted(count: int, noun: str) -> str:
    """Return, for example, `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def _letters(name: str) -> str:
    return words(name).replace(" ", "") or name
