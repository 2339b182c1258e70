"""The costly analyses: learning curves, and sensitivity to one of a stage's choices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from diabgpu.cluster.runner import Runner
from diabgpu.errors import InputError
from diabgpu.metrics.performance import Metrics, mean_over_folds
from diabgpu.metrics.tally import Tally, pool
from diabgpu.recipe import Candidate, Recipe
from diabgpu.stages.decide import Decision, fit_decision
from diabgpu.validation.results import CandidateResult, CurvePoint
from diabgpu.validation.rounds import Fits, first_failure, run_round
from diabgpu.validation.tasks import Fold, Job

ANALYSES = {
    "learning": "clean",
    "components": "enrich",
    "bandwidth": "enrich",
    "clusters": "cluster",
}
"""Each analysis, and the stage that a candidate must have for it."""
SHARES = (0.1, 0.2, 0.4, 0.7, 1.0)
BANDWIDTHS = (0.1, 0.2, 0.5, 1.0, 1.5, 2.0)
MAX_COLUMNS = 8


@dataclass(frozen=True)
class _Variant:
    candidate: Candidate
    value: float = 0.0
    column: str | None = None
    share: float = 1.0


def check_analyses(analyses: Sequence[str], recipe: Recipe) -> None:
    for analysis in set(analyses) - {"all"}:
        if analysis not in ANALYSES:
            raise InputError(f"No analysis '{analysis}'. Choose from: {', '.join(ANALYSES)}, all.")
        if not any(getattr(c, ANALYSES[analysis]) for c in recipe.candidates.values()):
            raise InputError(
                f"The analysis '{analysis}' needs a candidate with the {ANALYSES[analysis]} stage, "
                f"and recipe '{recipe.name}' has none. Leave it out, or choose another recipe."
            )


def trace_curves(
    runner: Runner,
    recipe: Recipe,
    results: dict[str, CandidateResult],
    winner: str,
    analyses: Sequence[str],
) -> tuple[CurvePoint, ...]:
    """Run each analysis on one repeat of the CV, for the winner or the first candidate it suits."""
    points = []
    for analysis in ANALYSES if "all" in analyses else dict.fromkeys(analyses):
        suited = (
            n for n in (winner, *results) if getattr(recipe.candidates[n], ANALYSES[analysis])
        )
        if (name := next(suited, None)) is None or (cv := results[name].cv) is None:
            continue
        variants = list(_variants(analysis, recipe.candidates[name], results[name]))
        wanted: dict[str, Fits] = {
            repr(variant): [
                (
                    Job(variant.candidate, (cv.setting,), scores_training=analysis == "learning"),
                    Fold(0, index, share=variant.share),
                )
                for index in range(recipe.validation.folds)
            ]
            for variant in variants
        }
        found = run_round(runner, wanted, f"Analysis: {analysis}")
        for variant, outcomes in zip(variants, found.values(), strict=True):
            if first_failure(outcomes):
                continue
            held = [outcome.tallies[0] for outcome in outcomes]
            seen = [tally for outcome in outcomes for tally in outcome.training_tallies]
            decision = fit_decision(pool(held), variant.candidate.decide)
            value = round(np.mean([tally.n_rows for tally in seen])) if seen else variant.value
            means = _mean(decision, held), _mean(decision, seen) if seen else None
            points.append(CurvePoint(analysis, name, variant.column, value, *means))
    return tuple(points)


def _variants(analysis: str, candidate: Candidate, result: CandidateResult) -> Iterator[_Variant]:
    enrich = candidate.enrich
    if analysis == "learning":
        yield from (_Variant(candidate, share=share) for share in SHARES)
    elif analysis == "bandwidth" and enrich:
        for width in BANDWIDTHS:
            yield _Variant(replace(candidate, enrich=replace(enrich, bandwidths=(width,))), width)
    elif analysis == "clusters" and (cluster := candidate.cluster):
        for size in range(2, cluster.max_clusters + 1):
            yield _Variant(replace(candidate, cluster=replace(cluster, clusters=size)), size)
    elif analysis == "components" and enrich and result.pipeline:
        for column, density in list(result.pipeline.preparation.densities.items())[:MAX_COLUMNS]:
            for size in density.mixture.sizes.tolist():
                fixed = replace(enrich, components=enrich.components | {column: size})
                yield _Variant(replace(candidate, enrich=fixed), size, column)


def _mean(decision: Decision, tallies: Sequence[Tally]) -> Metrics:
    folds = [decision.performance(tally) for tally in tallies]
    return mean_over_folds(folds, decision.performance(pool(tallies)))
