"""Turn the fits that a round needs into tasks, so that nothing is fitted twice."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from diabgpu.cluster.runner import Runner
from diabgpu.recipe import Decide, Recipe
from diabgpu.stages.classify.base import LEARNERS
from diabgpu.stages.prepare import STAGE_LIBRARIES, STAGES
from diabgpu.stages.select.base import SELECTORS
from diabgpu.validation.tasks import FitTask, Fold, Job, Outcome

Fits = list[tuple[Job, Fold | None]]


def run_round(runner: Runner, wanted: dict[str, Fits], label: str) -> dict[str, list[Outcome]]:
    """Run each list of fits, and return their outcomes under the same names."""
    groups: dict[tuple[str, Fold | None], dict[str, Job]] = defaultdict(dict)
    for fits in wanted.values():
        for job, fold in fits:
            job = _as_fitted(job)
            groups[_shared_work(job), fold][repr(job)] = job
    tasks = [FitTask(fold, tuple(jobs.values())) for (_, fold), jobs in groups.items()]
    # Recipes list their slow candidates last, and a round ends soonest if those start first.
    tasks.reverse()
    finished = runner.run(tasks, label) if tasks else []
    outcomes = {
        (repr(job), task.fold): outcome
        for task, results in zip(tasks, finished, strict=True)
        for job, outcome in zip(task.jobs, results, strict=True)
    }
    return {
        name: [outcomes[repr(_as_fitted(job)), fold] for job, fold in fits]
        for name, fits in wanted.items()
    }


def first_failure(outcomes: Iterable[Outcome]) -> str | None:
    return next((outcome.failure for outcome in outcomes if outcome.failure), None)


def most_tasks(recipe: Recipe) -> int:
    """Return a bound on the tasks in any round of the recipe's cross-validation."""
    plan = recipe.validation
    return len(recipe.candidates) * plan.repeats * plan.folds * (plan.inner_folds or 1)


def libraries_of(recipe: Recipe) -> tuple[str, ...]:
    """Name the large modules that the recipe's tasks import on a CPU."""
    names: list[str | None] = []
    for candidate in recipe.candidates.values():
        names += [name for stage, name in STAGE_LIBRARIES.items() if getattr(candidate, stage)]
        names.append(LEARNERS[candidate.classify.model].library)
    return tuple(sorted(set(filter(None, names))))


def is_built_in(recipe: Recipe) -> bool:
    """Say whether every classifier and selector is one of diabgpu's own."""
    candidates = recipe.candidates.values()
    fitters = [LEARNERS[candidate.classify.model].fitter for candidate in candidates]
    selectors = [SELECTORS[c.select.method].run for c in candidates if c.select]
    return all(f.__module__.startswith("diabgpu.") for f in (*fitters, *selectors))


def _as_fitted(job: Job) -> Job:
    """Candidates that differ only in how they decide are one fit."""
    return replace(job, candidate=replace(job.candidate, decide=Decide()))


def _shared_work(job: Job) -> str:
    """Name a job's first costly stage. Cleaning is cheap, so a job with no other runs alone."""
    clean, select, *costly = (getattr(job.candidate, stage) for stage in STAGES)
    # All selectors of the same rows share one fitness evaluator.
    return repr((clean, "select" if select else next((spec for spec in costly if spec), job)))
