"""Turn the fits that a round needs into tasks, so that nothing is fitted twice."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from diabgpu.cluster.runner import Runner
from diabgpu.recipe import Decide
from diabgpu.stages.prepare import STAGES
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
    # Warning filters are shared by all threads, so this cannot be done within a task. What
    # scikit-learn warns of, such as a fit that has not converged, is told in the notes.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module=r"sklearn\.")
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


def _as_fitted(job: Job) -> Job:
    """Candidates that differ only in how they decide are one fit."""
    return replace(job, candidate=replace(job.candidate, decide=Decide()))


def _shared_work(job: Job) -> str:
    """Name a job's first costly stage. Cleaning is cheap, so a job with no other runs alone."""
    clean, select, *costly = (getattr(job.candidate, stage) for stage in STAGES)
    # All selectors of the same rows share one fitness evaluator.
    return repr((clean, "select" if select else next((spec for spec in costly if spec), job)))
