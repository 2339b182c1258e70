"""The five papers' experiments over many splits, with every step fitted on training rows alone."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bench import papers_leaks
from bench.measure import write_results
from bench.tables import public
from diabgpu.cluster.runner import driver_device, open_runner
from diabgpu.cluster.tasks import Workload
from diabgpu.data.cohort import Cohort
from diabgpu.data.load import load_cohort
from diabgpu.data.splits import HoldOut, hold_out
from diabgpu.metrics.tally import tally
from diabgpu.options import TrainOptions
from diabgpu.progress import Progress
from diabgpu.recipe import Recipe, load_recipe
from diabgpu.validation.protocol import compare, prepare_rows

METRICS = ("roc_auc", "accuracy", "sensitivity", "specificity", "mcc")

Arrangement = tuple[Cohort, HoldOut, Recipe]


def leak_free(cohort: Cohort, recipe: Recipe, seed: int) -> Arrangement:
    return cohort, hold_out(cohort, recipe.validation.test_share, seed), recipe


@dataclass(frozen=True)
class Study:
    """The candidates of one recipe that a paper gives figures for, on one table."""

    recipe: str
    table: str
    candidates: tuple[str, ...]
    splits: int = 20
    order: Callable[[Cohort, Recipe, int], Arrangement] = leak_free


ENRICHMENT = ("baseline", "enriched", "stacking", "voting")
STUDIES = (
    Study("enrichment", "EHR", ENRICHMENT, splits=3),
    Study("enrichment", "PIMA", ENRICHMENT),
    Study("selection", "PIMA", ("raw-lightgbm", "cleaned-lightgbm", "boruta-lightgbm")),
    Study("selection", "PIMA", ("boruta-lightgbm",), order=papers_leaks.oversampled_before_split),
    Study("selection", "DiaHealth", ("raw-lightgbm", "cleaned-lightgbm")),
    Study(
        "selection", "DiaHealth", ("cleaned-lightgbm",), order=papers_leaks.oversampled_before_split
    ),
    Study("hybrid", "PIMA", ("plain-random_forest", "both-random_forest", "both-xgboost")),
    Study("hybrid", "PIMA", ("both-random_forest",), order=papers_leaks.imputed_by_outcome),
    Study("correction", "PIMA", ("logistic", "flip", "learned")),
    Study("smote-xgboost", "PIMA", ("smote", "smote-at-20", "xgboost-at-20")),
)


def main(size: str, out: Path) -> None:
    studies = STUDIES if size == "full" else [replace(study, splits=2) for study in STUDIES]
    if rows := [row for study in studies for row in reproduce(study)]:
        write_results("papers", rows, out)


def reproduce(study: Study) -> list[dict[str, Any]]:
    """Return each candidate's test metrics, as a mean and a standard deviation over the splits."""
    recipe = load_recipe(study.recipe).only(study.candidates)
    # The spread comes from the splits, so repeating the CV within each would only cost time.
    recipe = replace(recipe, validation=replace(recipe.validation, repeats=1))
    found = defaultdict(list)
    for source in public(study.table):
        cohort = load_cohort(source.path, TrainOptions(**source.options))
        for seed in range(study.splits):
            for name, metrics in held_out_metrics(*study.order(cohort, recipe, seed), seed).items():
                found[name].append(metrics)
    return [
        {
            "recipe": study.recipe,
            "table": study.table,
            "order": study.order.__name__.replace("_", " "),
            "candidate": name,
            "splits": len(splits),
            **{
                f"{metric}{suffix}": float(summary([split[metric] or 0 for split in splits]))
                for metric in METRICS
                for suffix, summary in (("", np.mean), ("_sd", lambda v: np.std(v, ddof=1)))
            },
        }
        for name, splits in found.items()
    ]


def held_out_metrics(cohort: Cohort, split: HoldOut, recipe: Recipe, seed: int) -> dict[str, Any]:
    """Run the protocol as `train` does, but for candidates that need not be fit to save."""
    rows, options = prepare_rows(cohort, split, recipe.validation, seed), TrainOptions()
    with open_runner(
        options, driver_device(options), Workload(rows), None, Progress(True)
    ) as runner:
        results, failures = compare(runner, rows, recipe)
    if failures:
        raise RuntimeError(f"Candidates failed: {failures}")
    return {
        name: result.decision.performance(tally(result.test.raw, cohort.labels[split.test]))
        for name, result in results.items()
    }
