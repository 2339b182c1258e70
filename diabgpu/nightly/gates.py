"""The gates between a challenger and use. All are measured on rows that no version trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from statistics import NormalDist

import numpy as np

from diabgpu.analysis.groups import Counted
from diabgpu.data.table import Table
from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.intervals import Estimate, Z, auc_difference, auc_influence
from diabgpu.metrics.performance import roc_auc
from diabgpu.metrics.reliability import calibration_intercept, calibration_slope
from diabgpu.metrics.scored import ScoredRows, standard_error
from diabgpu.nightly.config import Gates
from diabgpu.nightly.decision import Challenger, Finding, Verdict
from diabgpu.stages.decide import Scores

CALIBRATION_BAND = log(1.25)
"""How far the intercept, and the logarithm of the slope, may clearly lie from 0."""
MIN_SUBGROUP = 20
SLIP, COLLAPSE = 0.02, 0.1
"""Falls in the champion's AUC since its own night."""


@dataclass(frozen=True)
class Contender:
    """One version's scores of tonight's held-out rows."""

    name: str
    scores: Scores
    sigmoid: Sigmoid
    labels: np.ndarray
    patients: np.ndarray | None

    @cached_property
    def sample(self) -> ScoredRows:
        return ScoredRows.of(self.scores.raw, self.labels, self.patients)

    @cached_property
    def auc(self) -> Estimate:
        tally = self.sample.tally
        return Estimate(roc_auc(tally) or 0.0, self.sample.standard_error(auc_influence(tally)))

    @cached_property
    def cases(self) -> np.ndarray:
        return np.flatnonzero(self.labels)

    @property
    def sensitivity(self) -> float:
        return float(self.scores.flag[self.cases].mean())

    @property
    def flagged(self) -> float:
        return float(self.scores.flag.mean())

    def mean(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Estimate:
        """Return the mean of `values` over `rows`, with its error by patient."""
        values = values[rows].astype(np.float64)
        patients = None if self.patients is None else self.patients[rows]
        mean = float(values.mean())
        return Estimate(mean, standard_error((values - mean) / len(values), patients))

    def lead_over(self, other: "Contender") -> Estimate:
        lead = auc_difference(self.sample, other.sample)
        assert lead, "the hold-out has rows of both outcomes"
        return lead


def beats_chance(contender: Contender, limits: Gates) -> Finding:
    return _shown_above("chance", "AUC", contender.auc, limits.least_auc, ".3f")


def decline(champion: Contender, record: Challenger, grown: bool) -> float:
    """Return how far the champion's AUC has fallen since its own night; 0 unless that is clear."""
    fall = record.auc.value - champion.auc.value
    then, now = record.auc.error**2, champion.auc.error**2
    old = min(record.test_rows / len(champion.labels), 1)
    # Where the old rows all remain, only the added ones can move the AUC by chance.
    variance = max(now - then * old**2, then * (1 - old)) if grown else then + now
    return fall if fall > max(3 * variance**0.5, SLIP) else 0.0


def explains_decline(new: Contender, champion: Contender, fall: float) -> Finding:
    """When the world changes, a new model wins some AUC back. When labels are damaged, none does.

    Without this, a model of noise would pass for being no worse than the champion on that noise.
    """
    if not fall:
        return Finding("labels", "pass", f"the AUC of {champion.name} has not clearly fallen")
    recovers = new.lead_over(champion).interval[0] > fall / 10
    return Finding(
        "labels",
        "pass" if recovers else "fail" if fall > COLLAPSE else "inconclusive",
        f"the AUC of {champion.name} fell by {fall:.3f} to {champion.auc.value:.3f}, "
        + ("and" if recovers else "and the outcomes may not belong to their rows, since even")
        + f" a new model reaches {new.auc.value:.3f}",
    )


def compare(
    new: Contender,
    champion: Contender,
    record: Challenger,
    rivals: Sequence[Contender],
    subgroups: Table,
    limits: Gates,
) -> Iterator[Finding]:
    """Yield the gates that set `new` against the champion, whose own night is `record`."""
    best = max(rivals, key=lambda rival: rival.auc.value, default=None)
    for name, other in (("auc", champion), ("best earlier", best)):
        if other:
            lead, least = new.lead_over(other), -limits.auc_loss
            yield _shown_above(name, f"AUC minus that of {other.name} is", lead, least, "+z.4f")
    yield _calibration(new, champion, limits)
    yield _sensitivity(new, champion, record, limits)
    yield _alerts(new, champion, record, limits)
    yield _subgroups(new, champion, subgroups, limits)


def _shown_above(name: str, what: str, found: Estimate, least: float, style: str) -> Finding:
    low, high = found.interval
    # Equal rankings have no error, and pass even where no loss at all is allowed.
    passes = low > least or low == high == least == 0
    return Finding(
        name,
        "pass" if passes else "inconclusive" if high > least else "fail",
        f"{what} {found.value:{style}} (95% interval {low:{style}} to {high:{style}}); "
        f"the lower bound must be above {least:g}",
    )


def _verdict(shortfall: float, error: float) -> Verdict:
    """Block on any estimate past its limit, as a failure where chance cannot explain it."""
    return "pass" if shortfall <= 0 else "fail" if shortfall > Z * error else "inconclusive"


def _calibration(new: Contender, champion: Contender, limits: Gates) -> Finding:
    losses, before = ((c.scores.risk - c.labels) ** 2 for c in (new, champion))
    excess = new.mean(losses - limits.brier_factor * before)
    detail = f"Brier score {losses.mean():.4f} against {before.mean():.4f}"
    verdict = _verdict(excess.value, excess.error)
    bands = {
        "intercept": (calibration_intercept, -CALIBRATION_BAND, 0, CALIBRATION_BAND),
        "slope": (calibration_slope, np.exp(-CALIBRATION_BAND), 1, np.exp(CALIBRATION_BAND)),
    }
    for name, (measure, low, ideal, high) in bands.items():
        if (found := measure(new.sample, new.sigmoid)) is None:
            continue
        detail += f", {name} {found.value:.2f}"
        if found.interval[0] > high or found.interval[1] < low:
            old = measure(champion.sample, champion.sigmoid)
            if old is None or abs(found.value - ideal) > abs(old.value - ideal):
                verdict, detail = "fail", f"{detail} (clearly outside {low:.2f} to {high:.2f})"
    return Finding("calibration", verdict, detail)


def _sensitivity(new: Contender, champion: Contender, record: Challenger, limits: Gates) -> Finding:
    # A champion that drift has made flag everyone finds more cases than it was ever meant to.
    least = min(champion.sensitivity, record.sensitivity) - limits.sensitivity_loss
    error = new.mean(new.scores.flag.astype(np.int8) - champion.scores.flag, new.cases).error
    return Finding(
        "sensitivity",
        _verdict(least - new.sensitivity, error),
        f"finds {new.sensitivity:.1%} of cases against {champion.sensitivity:.1%}; "
        f"at least {least:.1%} is needed",
    )


def _alerts(new: Contender, champion: Contender, record: Challenger, limits: Gates) -> Finding:
    volumes = [champion.flagged, record.flagged]
    if new.lead_over(champion).interval[0] > 0:
        # A better model may flag as many as the champion would need to, to keep its promise.
        raw = champion.scores.raw
        volumes.append(np.mean(raw >= np.quantile(raw[new.cases], 1 - record.sensitivity)).item())
    most = limits.alert_factor * max(volumes)
    error = new.mean(new.scores.flag.astype(np.int8) - champion.scores.flag).error
    return Finding(
        "alerts",
        _verdict(new.flagged - most, error),
        f"flags {new.flagged:.1%} of patients against {champion.flagged:.1%}; "
        f"at most {min(most, 1):.1%} is allowed",
    )


def _subgroups(new: Contender, champion: Contender, columns: Table, limits: Gates) -> Finding:
    """Small groups are noisy and many, so only a loss that is clear over all of them blocks."""
    gained = new.scores.flag.astype(np.int8) - champion.scores.flag
    # A loss that everyone shares is the sensitivity gate's business.
    shared = min(new.sensitivity - champion.sensitivity, 0)
    changes: list[tuple[str, Estimate, float]] = []
    for name, rows in _groups(columns, new.labels):
        if lead := auc_difference(new.sample.take(rows), champion.sample.take(rows)):
            changes.append((f"{name}: AUC", lead, limits.subgroup_auc_loss))
        found = new.mean(gained, rows[new.labels[rows] > 0])
        found = Estimate(found.value - shared, found.error)
        changes.append((f"{name}: sensitivity", found, limits.subgroup_sensitivity_loss))
    if not changes:
        return Finding("subgroups", "pass", f"no group has {MIN_SUBGROUP} rows of each outcome")
    z = NormalDist().inv_cdf(1 - 0.025 / len(changes))
    harms = [
        f"{name} {change.value:+.3f}"
        for name, change, allowed in changes
        if -change.value > max(allowed, z * change.error)
    ]
    detail = "; ".join(harms) or f"no clear loss in any of {len(changes) // 2} groups"
    return Finding("subgroups", "fail" if harms else "pass", detail)


def _groups(columns: Table, labels: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and rows of each of the report's subgroups that is large enough to judge."""
    for column in columns.columns:
        counted = Counted.of(column, np.flatnonzero(labels))
        groups = counted.groups()
        of_row = groups.of_level.astype(np.uint8)[column.codes]
        for group in np.flatnonzero(groups.total(counted.counts).min(axis=0) >= MIN_SUBGROUP):
            yield f"{column.name} {groups.names[group]}", np.flatnonzero(of_row == group)
