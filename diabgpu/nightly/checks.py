"""Is the extract whole, and does it mean what the last one meant?"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from diabgpu.data.checks import LEAK_AUC, auc_alone
from diabgpu.data.cohort import Cohort
from diabgpu.data.guard import check_units
from diabgpu.data.names import match
from diabgpu.data.profile import Profile
from diabgpu.data.table import Table
from diabgpu.errors import InputError
from diabgpu.nightly.config import Checks
from diabgpu.nightly.decision import Extract, Finding, Shift, Sketch
from diabgpu.nightly.drift import effect_size
from diabgpu.nightly.holdout import share_crossed

RECODED_EFFECT = 2.0
"""Values that overlap this little with the old ones are in another unit or code."""
RECODED_FACTOR = 1.5
"""A number's mean must have moved this much too, or a calendar year would count as recoded."""
MIN_VARIED_ROWS = 30


def check_size(before: Extract, now: Extract, limits: Checks) -> Iterator[Finding]:
    """Compare with the last extract that was accepted."""
    yield _finding(
        "rows",
        now.rows_used >= (1 - limits.fewer_rows) * before.rows_used,
        f"{now.rows_used:,} usable rows, against {before.rows_used:,} in the last good extract",
    )
    lost, lost_before = (e.rows_read - e.rows_used for e in (now, before))
    is_cut = before.ends_in_newline and not now.ends_in_newline and lost > lost_before
    share, share_before = lost / now.rows_read, lost_before / before.rows_read
    yield _finding(
        "whole",
        not is_cut and share <= share_before + limits.more_set_aside,
        "the file ends in the middle of a row"
        if is_cut
        else f"{share:.1%} of rows are set aside, against {share_before:.1%}",
    )
    old, new = (np.array([e.cases, e.rows_used - e.cases]) for e in (before, now))
    factor = new[0] / new[1] / (old[0] / old[1])
    yield _finding(
        "prevalence",
        max(factor, 1 / factor) <= limits.prevalence_factor or not effect_size(old, new)[1],
        f"{now.cases / now.rows_used:.1%} of rows are cases, against {old[0] / old.sum():.1%}",
    )


def check_columns(
    table: Table, profile: Profile, drift: Sequence[Shift], limits: Checks
) -> Iterator[Finding]:
    """Compare with the champion's training rows."""
    emptied = (
        f"'{shift.column}' is missing in {shift.after:.0%} of {_scope(shift)}, "
        f"against {shift.before:.0%}"
        for shift in drift
        if shift.kind == "missing" and shift.drifted
        if (shift.after or 0) - (shift.before or 0) > limits.more_missing
    )
    filled_in = (
        f"'{column.name}' has the same value in every row"
        for column in profile.columns
        if (1 - max(column.shares)) * (1 - column.missing) * profile.rows >= MIN_VARIED_ROWS
        if np.count_nonzero(table[column.name].counts()[:-1]) == 1
    )
    yield _faults("completeness", [*emptied, *filled_in], "no column has lost its values")

    try:
        check_units(table, profile)
        recoded = [_recoding(shift) for shift in drift if _is_recoded(shift)]
    except InputError as error:
        recoded = [str(error).removesuffix(".")]
    yield _faults("units", recoded, "no column has changed its unit or its codes")


def check_leaks(cohort: Cohort, keep: Sequence[str]) -> Finding:
    """A column that has come to record the outcome would carry a challenger through every gate."""
    cases, kept = np.flatnonzero(cohort.labels), {match(name, cohort.table.names) for name in keep}
    leaks = (
        f"'{column.name}' alone now gives AUC {auc:.3f}, so it may record the outcome"
        for column in cohort.table.columns
        if column.name not in kept
        and (auc := auc_alone(column, column.counts(), cases)) >= LEAK_AUC
    )
    return _faults("leaks", leaks, "no column gives the outcome away")


def check_ids(before: Sketch, now: Sketch) -> Finding:
    """Ids that are dealt anew in each extract, as row numbers are, would defeat the hold-out."""
    share = share_crossed(before, now)
    return _finding(
        "ids",
        not share,
        f"about {share:.0%} of the held-out rows were the champion's training rows, so the ids no "
        "longer belong to the same patients. Export lasting ids, or export none and name a new "
        "registry"
        if share
        else "rows have stayed on their side of the hold-out",
    )


def _is_recoded(shift: Shift) -> bool:
    if shift.kind != "values" or not shift.drifted or shift.effect < RECODED_EFFECT:
        return False
    if shift.level or shift.before is None or shift.after is None:
        return True
    smaller, larger = sorted((abs(shift.before), abs(shift.after)))
    return larger >= RECODED_FACTOR * smaller


def _recoding(shift: Shift) -> str:
    has_means = shift.after is not None and not shift.level
    means = f" (mean {shift.after:.4g}, against {shift.before:.4g})" if has_means else ""
    return f"'{shift.column}' seems to be in another unit or code in {_scope(shift)}{means}"


def _scope(shift: Shift) -> str:
    return "the added rows" if shift.added_only else "the rows"


def _faults(name: str, faults: Iterable[str], otherwise: str) -> Finding:
    text = "; ".join(faults)
    return _finding(name, not text, text or otherwise)


def _finding(name: str, holds: bool, detail: str) -> Finding:
    return Finding(name, "pass" if holds else "fail", detail)
