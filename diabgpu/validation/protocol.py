"""The protocol after the split: cross-validate, refit on all training rows, pick the winner."""

from functools import partial

import numpy as np

from diabgpu.cluster.runner import Runner
from diabgpu.data.cohort import Cohort
from diabgpu.data.splits import HoldOut
from diabgpu.data.table import Column, Table
from diabgpu.errors import InputError
from diabgpu.metrics.threshold import parse_goal
from diabgpu.recipe import Decide, Recipe, Validation
from diabgpu.stages.classify.base import list_settings
from diabgpu.stages.pipeline import why_unsaved
from diabgpu.stages.sample import Sample, derive_seed
from diabgpu.stages.select.base import check_settings
from diabgpu.threads import in_threads
from diabgpu.validation.results import CandidateResult
from diabgpu.validation.rounds import Fits, run_round
from diabgpu.validation.search import cross_validate
from diabgpu.validation.tasks import Job, Rows


def check_recipe(recipe: Recipe) -> None:
    """Refuse what is wrong with a recipe before any data is read."""
    for name, candidate in recipe.candidates.items():
        parse_goal(candidate.decide.threshold)
        try:
            if candidate.decide.raw_threshold and candidate.decide.threshold != Decide().threshold:
                raise InputError("decide: give either 'threshold' or 'raw_threshold', not both.")
            if candidate.select:
                check_settings(candidate.select)
            list_settings(candidate.classify, 0)
        except InputError as error:
            raise InputError(f"Recipe '{recipe.name}', candidate '{name}': {error}") from None
    reasons = {name: why_unsaved(candidate) for name, candidate in recipe.candidates.items()}
    if all(reasons.values()):
        name, reason = next(iter(reasons.items()))
        raise InputError(
            f"No candidate could be saved as a model ('{name}': {reason}). "
            "Add one that can, to compare it with."
        )


def prepare_rows(cohort: Cohort, split: HoldOut, plan: Validation, seed: int) -> Rows:
    """Part the training rows from the test rows, and deal the training rows into folds."""
    n_rows, train, test = len(cohort.labels), *map(np.flatnonzero, (split.train, split.test))

    def part(column: Column) -> tuple[Column, Column]:
        return column.take(train).compact(), column.take(test)

    seen, unseen = zip(*in_threads(part, cohort.table.columns, n_rows), strict=True)
    training = Sample(Table(seen), cohort.labels[train], split.units)
    seeds = [derive_seed(seed, repeat) for repeat in range(plan.repeats)]
    folds = in_threads(partial(training.assign_folds, plan.folds), seeds, n_rows)
    return Rows(training, np.stack(folds), Table(unseen), seed)


def compare(
    runner: Runner, rows: Rows, recipe: Recipe
) -> tuple[dict[str, CandidateResult], dict[str, str]]:
    """Return the result of each candidate that could be fitted, and why each other one failed."""
    _check_columns(recipe, rows.training.table.names)
    searched, failures = cross_validate(runner, rows, recipe)
    finals: dict[str, Fits] = {
        name: [(Job(recipe.candidates[name], (cv.setting,)), None)] for name, cv in searched.items()
    }
    results = {}
    for name, (final,) in run_round(runner, finals, "Final fits").items():
        cv, candidate = searched[name], recipe.candidates[name]
        if final.test_scores is None:
            failures[name] = str(final.failure)
            continue
        outcomes = (final, *cv.outcomes)
        results[name] = CandidateResult(
            decision=cv.decision,
            test=cv.decision(final.test_scores),
            pipeline=final.pipeline,
            device=final.device,
            cv=cv,
            candidate=candidate,
            seconds=sum(outcome.seconds for outcome in outcomes),
            notes=final.notes or next((o.notes for o in outcomes if o.notes), ()),
            unsaved=why_unsaved(candidate),
            selection=final.selection,
            clustering=final.clustering,
        )
    return results, failures


def _check_columns(recipe: Recipe, columns: tuple[str, ...]) -> None:
    for name, candidate in recipe.candidates.items():
        for column in candidate.enrich.components if candidate.enrich else ():
            if column not in columns:
                raise InputError(
                    f"Recipe '{recipe.name}', candidate '{name}': enrich.components names "
                    f"'{column}', which is not a feature. The features are: {', '.join(columns)}."
                )


def pick_winner(
    results: dict[str, CandidateResult], failures: dict[str, str]
) -> tuple[str, tuple[str, ...]]:
    """Return the best candidate by CV that can be saved, and a concern if another one leads."""
    losses = {name: result.cv.loss for name, result in results.items() if result.cv}
    ranked = sorted(losses, key=losses.__getitem__)
    winner = next((name for name in ranked if not results[name].unsaved), None)
    if winner is None:
        causes = "; ".join(f"{name}: {cause}" for name, cause in failures.items())
        raise InputError(f"No candidate that can be saved could be fitted. {causes}")
    if losses[winner] == losses[ranked[0]]:
        return winner, ()
    return winner, (
        f"'{ranked[0]}' led in cross-validation but cannot be saved: {results[ranked[0]].unsaved}. "
        f"'{winner}' is the best of the rest.",
    )
