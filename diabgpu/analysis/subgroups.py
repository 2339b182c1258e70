"""Test performance within subgroups, the baseline beside the chosen model."""

from collections.abc import Iterator, Sequence

import numpy as np

from diabgpu.analysis.bands import measures
from diabgpu.analysis.describe import Row
from diabgpu.analysis.disclosure import HIDDEN, cover
from diabgpu.analysis.groups import Counted
from diabgpu.analysis.held_out import HeldOut
from diabgpu.data.table import Column
from diabgpu.metrics.intervals import auc_interval
from diabgpu.metrics.performance import Confusion, Metrics, roc_auc
from diabgpu.metrics.reliability import mean_risk
from diabgpu.metrics.scored import ScoredRows
from diabgpu.validation.results import CandidateResult

MAX_SUBGROUPS = 60
"""For one column; with its four cells of outcome and flag, a group must fit in a byte."""
TOGETHER = f"those marked {HIDDEN}, together"


def subgroup_rows(
    column: Column, is_named: bool, held_out: HeldOut, results: dict[str, CandidateResult]
) -> Iterator[Row]:
    """Measure each of `results` in the safe groups of one column of the test rows.

    Age is cut into its bands, and any other number into quartiles. A category that was not named
    as a subgroup gets its four commonest values.
    """
    counted = Counted.of(column, np.flatnonzero(held_out.labels))
    groups = counted.groups(measures(column.name, "age"), MAX_SUBGROUPS if is_named else 4)
    non_cases, cases = groups.total(counted.counts)
    shown = np.flatnonzero(non_cases + cases).tolist()
    if len(shown) < 2:
        return
    of_row = groups.of_level.astype(np.uint8)[column.codes]
    of_flags = {
        name: _flag_metrics(of_row, held_out.labels, result.test.flag, len(groups.names))
        for name, result in results.items()
    }
    for group in shown:
        rows = np.flatnonzero(of_row == group)
        for name, result in results.items():
            sample = held_out.samples[name].take(rows)
            yield {
                "column": column.name,
                "group": groups.names[group],
                "candidate": name,
                "rows": len(rows),
                "cases": int(cases[group]),
                "case_share": cases[group] / len(rows),
                "mean_risk": mean_risk(sample.tally, result.decision.sigmoid),
                **_auc(sample),
                **of_flags[name][group],
            }
    if any(rate is not None for rates in of_flags.values() for rate in rates[-1].values()):
        for name, rates in of_flags.items():
            yield {"column": column.name, "group": TOGETHER, "candidate": name, **rates[-1]}


def _auc(sample: ScoredRows) -> Row:
    auc = roc_auc(sample.tally)
    low, high = auc_interval(sample, auc) or (None, None)
    return {"roc_auc": auc, "auc_low": low, "auc_high": high}


def _flag_metrics(
    groups: np.ndarray, labels: np.ndarray, flags: np.ndarray, n_groups: int
) -> Sequence[Row]:
    """Return each group's rates, but for those from which a small count could be worked out.

    A last row gives the rates of the hidden groups together, if they are not all the groups.
    """
    cells = np.bincount(4 * groups + 2 * labels + flags, minlength=4 * n_groups).reshape(-1, 4)
    is_used = cells.any(axis=1)
    hides_others, hides_cases = cover(cells.T[:2]), cover(cells.T[2:])
    hides_either = hides_others | hides_cases
    hidden = {
        "sensitivity": hides_cases,
        "specificity": hides_others,
        "precision": hides_either,
        "f1": hides_either,
    }
    rows = []
    for group, counts in enumerate(cells):
        found = _metrics(counts)
        rows.append(
            {name: HIDDEN if hides[group] else found[name] for name, hides in hidden.items()}
        )
    together = _metrics(np.append(hides_others @ cells[:, :2], hides_cases @ cells[:, 2:]))
    rates = ("sensitivity", "specificity")
    return [*rows, {name: together[name] for name in rates if not hidden[name][is_used].all()}]


def _metrics(cells: np.ndarray) -> Metrics:
    true_negatives, false_positives, false_negatives, true_positives = cells.tolist()
    return Confusion(true_positives, false_positives, false_negatives, true_negatives).metrics()
