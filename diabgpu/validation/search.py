"""Cross-validate every candidate on the same folds, and choose each one's setting."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from diabgpu.cluster.runner import Runner
from diabgpu.metrics.calibration import fit_sigmoid
from diabgpu.metrics.performance import LOWER_IS_BETTER, Metrics, log_loss, mean_over_folds
from diabgpu.metrics.tally import Tally, pool
from diabgpu.recipe import Candidate, Recipe, Setting
from diabgpu.stages.classify.base import LEARNERS, list_settings
from diabgpu.stages.decide import Decision, fit_decision
from diabgpu.validation.rounds import first_failure, run_round
from diabgpu.validation.tasks import Fold, Job, Outcome, Rows

SCREENING_CASES = 2500
"""Settings are screened on as many folds as hold this many rows of the rarer class."""


@dataclass(frozen=True)
class CrossValidation:
    """One candidate's CV, at its chosen setting."""

    setting: Setting
    decision: Decision
    out_of_fold: Tally
    """Pooled over folds and repeats."""
    folds: tuple[Metrics, ...]
    means: Metrics
    loss: float
    """The mean of the recipe's metric, signed so that less is better. It chooses the winner."""
    outcomes: tuple[Outcome, ...]


@dataclass
class _Search:
    """A candidate's settings that are still in the running, and their scores so far."""

    candidate: Candidate
    settings: tuple[Setting, ...]
    metric: str
    tallies: list[Sequence[Tally]] = field(default_factory=list)
    """By fold, then by setting."""
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def n_kept(self) -> int:
        """How many settings a screening would keep, or 0 if it could drop none."""
        keep = self.candidate.classify.keep
        return keep if keep and keep < len(self.settings) else 0

    def add(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes += outcomes
        self.tallies += [outcome.tallies for outcome in outcomes]

    def loss(self, tally: Tally) -> float:
        if self.metric == "log_loss":
            return log_loss(tally, fit_sigmoid(tally))
        return self.signed(fit_decision(tally, self.candidate.decide).performance(tally))

    def signed(self, metrics: Metrics) -> float:
        value = metrics[self.metric]
        return math.inf if value is None else value if self.metric in LOWER_IS_BETTER else -value

    def ranked(self, tallies: Sequence[Sequence[Tally]]) -> list[tuple[int, Tally]]:
        """Return each setting's index and pooled tally, the best first."""
        pooled = enumerate(map(pool, zip(*tallies, strict=True)))
        return sorted(pooled, key=lambda entry: self.loss(entry[1]))

    def narrow(self, keep: int, is_sampled: bool) -> None:
        """Keep the best settings, and those that come free with their fits.

        Fits on a sample of rows only rank the families: more rows bear more trees, and the
        screened folds are scored afresh.
        """
        learner = LEARNERS[self.candidate.classify.model]
        ranked = [self.settings[index] for index, _ in self.ranked(self.tallies)]
        if is_sampled:
            families = list(dict.fromkeys(map(learner.family, ranked)))[:keep]
            self.settings = tuple(s for s in self.settings if learner.family(s) in families)
            self.tallies = []
            return
        best, path = ranked[:keep], learner.path or ""
        kept = [
            index
            for index, setting in enumerate(self.settings)
            if any(
                learner.family(setting) == learner.family(good)
                and setting.get(path, 0) <= good.get(path, 0)
                for good in best
            )
        ]
        self.settings = tuple(self.settings[index] for index in kept)
        self.tallies = [[fold[index] for index in kept] for fold in self.tallies]

    def conclude(self, inner: Sequence[Outcome]) -> CrossValidation:
        best, pooled = self.ranked(self.tallies)[0]
        decision = fit_decision(pooled, self.candidate.decide)
        if inner:
            size = len(inner) // len(self.tallies)
            folds = []
            for start, tallies in zip(range(0, len(inner), size), self.tallies, strict=True):
                chosen, seen = self.ranked([o.tallies for o in inner[start : start + size]])[0]
                folds.append(fit_decision(seen, self.candidate.decide).performance(tallies[chosen]))
        else:
            folds = [decision.performance(tallies[best]) for tallies in self.tallies]
        means = mean_over_folds(folds, decision.performance(pooled))
        return CrossValidation(
            setting=self.settings[best],
            decision=decision,
            out_of_fold=pooled,
            folds=tuple(folds),
            means=means,
            loss=self.signed(means),
            outcomes=(*self.outcomes, *inner),
        )


def cross_validate(
    runner: Runner, rows: Rows, recipe: Recipe
) -> tuple[dict[str, CrossValidation], dict[str, str]]:
    """Return the CV of each candidate that could be fitted, and why each other one failed."""
    plan = recipe.validation
    folds = [Fold(repeat, index) for repeat in range(plan.repeats) for index in range(plan.folds)]
    searches = {
        name: _Search(candidate, list_settings(candidate.classify, rows.seed), plan.metric)
        for name, candidate in recipe.candidates.items()
    }
    failures: dict[str, str] = {}

    def run(
        label: str, wanted: dict[str, list[Fold]], stand_ins: dict[str, Candidate]
    ) -> dict[str, list[Outcome]]:
        jobs = {n: Job(stand_ins.get(n, s.candidate), s.settings) for n, s in searches.items()}
        found = run_round(runner, {n: [(jobs[n], f) for f in wanted[n]] for n in jobs}, label)
        for name, outcomes in found.items():
            if failure := first_failure(outcomes):
                failures[name] = failure
                del searches[name]
        return {name: found[name] for name in searches}

    # Screening would show an outer fold to the choice of setting, so nested CV does without.
    keeps = {n: 0 if plan.inner_folds else s.n_kept for n, s in searches.items()}
    n_first = {n: _n_screening(rows, plan.folds) if keeps[n] else len(folds) for n in searches}
    sampled = {
        name: replace(c, classify=replace(c.classify, max_rows=limit))
        for name, c in recipe.candidates.items()
        if keeps[name] and (limit := c.classify.screen_rows) and limit < len(rows.training)
    }
    first = {name: folds[: n_first[name]] for name in searches}
    for name, outcomes in run("Cross-validation", first, sampled).items():
        searches[name].add(outcomes)
        if name in sampled or n_first[name] < len(folds):
            searches[name].narrow(keeps[name], name in sampled)
    rest = {name: folds[len(search.tallies) :] for name, search in searches.items()}
    for name, outcomes in run("Cross-validation of the best settings", rest, {}).items():
        searches[name].add(outcomes)

    size = plan.inner_folds or 0
    nested = [Fold(f.repeat, f.index, (index, size)) for f in folds for index in range(size)]
    inner = run("Inner cross-validation", dict.fromkeys(searches, nested), {})
    return {name: search.conclude(inner[name]) for name, search in searches.items()}, failures


def _n_screening(rows: Rows, n_folds: int) -> int:
    """One repeat is enough for any table, since the next only scores the same rows again."""
    n_positive = np.count_nonzero(rows.training.labels)
    per_fold = min(n_positive, len(rows.training) - n_positive) / n_folds
    return min(math.ceil(SCREENING_CASES / per_fold), n_folds)
