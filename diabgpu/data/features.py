"""Turn a feature's cells into a coded column, and say what was done to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from diabgpu.data.cells import Cells
from diabgpu.data.clinical import measurement
from diabgpu.data.extract import Extract
from diabgpu.data.guard import MIN_BATCH, unit_error
from diabgpu.data.names import counted, listed
from diabgpu.data.parse import Reading, State, read
from diabgpu.data.profile import common_levels
from diabgpu.data.schema import Field
from diabgpu.data.table import Column
from diabgpu.errors import InputError

MAX_CATEGORIES = 200_000
POOLED_SHOWN = 5


@dataclass(frozen=True)
class Feature:
    """A coded column, with the decisions that were made in reading it."""

    column: Column
    counts: np.ndarray
    """The rows at each level, then the rows that are missing."""
    decisions: list[str]


def read_feature(field: Field, extract: Extract, is_trained: bool) -> Feature:
    """Read the rows in use. If `field` `is_trained`, a column that no longer fits it is refused."""
    cells = extract.columns[field.name].take(extract.kept)
    if field.kind == "category" and len(cells.spellings) > MAX_CATEGORIES:
        _check_categories(field, cells)
    reading = read(cells.spellings, field)
    rows = reading.rows(cells)

    def first(state: State) -> str:
        return extract.first_place(cells.spread(reading.states == state))

    if rows[State.AMBIGUOUS]:
        found = (reading.states == State.AMBIGUOUS) & (cells.counts > 0)
        example = cells.spellings.filter(found)[0]
        raise InputError(
            f"'{field.name}' has '{example}' ({first(State.AMBIGUOUS)}), and nothing in the file "
            "says whether that comma marks decimals or thousands. Set the column's "
            'decimal = "," or "." in a --schema file.'
        )
    n_bad = rows[State.UNREADABLE] + rows[State.IMPOSSIBLE]
    if is_trained and n_bad >= max(MIN_BATCH, (len(cells) - rows[State.MISSING]) / 2):
        raise unit_error(field.name, f"{n_bad:,} of its values are unreadable or impossible")

    low, high = field.valid or (-np.inf, np.inf)
    known = measurement(field.name)
    is_usual_range = known is not None and any(unit.valid == field.valid for unit in known.units)
    if is_usual_range and rows[State.IMPOSSIBLE] >= max(MIN_BATCH, rows[State.OK] / 4):
        raise InputError(
            f"'{field.name}' seems to mix units: {rows[State.IMPOSSIBLE]:,} values lie outside "
            f"{low:g} to {high:g} {field.unit} (first at {first(State.IMPOSSIBLE)}). Convert them, "
            "or set the column's `valid` range in a --schema file."
        )
    expected = (
        "yes or no" if field.kind == "flag" else f"a number in {field.unit}".removesuffix(" in ")
    )
    told = {
        State.CENSORED: "given as a limit, such as >14, read as the limit",
        State.UNREADABLE: f"not {expected}, read as missing",
        State.IMPOSSIBLE: f"outside the possible {low:g} to {high:g}, read as missing",
    }
    decisions = [
        f"'{field.name}': {counted(rows[state], 'value')} {text} (first at {first(state)})"
        for state, text in told.items()
        if rows[state]
    ]
    if field.zero:
        decisions.append(f"'{field.name}': {listed(field.zero)} read as 0")
    if field.kind != "category":
        decisions += _code_decisions(field, cells, reading)
    spelled = reading.coded(field.name, cells.counts)
    counts = np.bincount(spelled.codes, cells.counts, len(spelled.levels) + 1).astype(np.int64)
    column = Column(field.name, spelled.levels, cells.spread(spelled.codes))
    return Feature(column, counts, decisions)


def table_decisions(features: Sequence[Feature], is_trained: bool) -> list[str]:
    """Return what was done to each feature, then what is missing and what is pooled."""
    gaps, rare = [], {}
    for feature in features:
        column, counts = feature.column, feature.counts
        if counts[-1]:
            gaps.append(f"'{column.name}' {counts[-1]:,}")
        if column.is_category and not is_trained:
            n_rare = len(column.levels) - len(common_levels(column.levels, counts))
            if n_rare:
                rare[f"'{column.name}' {n_rare:,} of {len(column.levels):,}"] = n_rare
    pooled = sorted(rare, key=lambda text: -rare[text])
    if len(pooled) > POOLED_SHOWN:
        pooled[POOLED_SHOWN:] = [f"and in {counted(len(pooled) - POOLED_SHOWN, 'more column')}"]
    lists = {"Missing values, in all": gaps, "Rare categories, to be pooled": pooled}
    return [line for feature in features for line in feature.decisions] + [
        f"{heading}: {', '.join(items)}" for heading, items in lists.items() if items
    ]


def _code_decisions(field: Field, cells: Cells, reading: Reading) -> Iterator[str]:
    """Tell of the numbers that were read as missing."""
    missing = (reading.states == State.MISSING) & (cells.counts > 0)
    for code in np.unique(reading.values[missing & ~np.isnan(reading.values)]):
        count = counted(cells.counts[missing & (reading.values == code)].sum(), "value")
        why = "which cannot be a measurement" if code == 0 else "a code for no value"
        yield f"'{field.name}': {count} of {code:g}, {why}, read as missing"


def _check_categories(field: Field, cells: Cells) -> None:
    if (count := cells.spellings.n_unique()) > MAX_CATEGORIES:
        raise InputError(
            f"'{field.name}' has {count:,} categories, and the limit is {MAX_CATEGORIES:,}. "
            "Leave it out with --drop, or name it with --id."
        )
