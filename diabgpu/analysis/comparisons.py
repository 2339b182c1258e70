"""Paired comparisons of candidates, on the same test rows and the same folds."""

from typing import Any

import numpy as np

from diabgpu.analysis.held_out import HeldOut
from diabgpu.metrics.compare import corrected_t_test, holm, wilcoxon
from diabgpu.metrics.intervals import auc_difference
from diabgpu.metrics.performance import roc_auc
from diabgpu.validation.results import Evaluation


def baseline_of(evaluation: Evaluation) -> str:
    """Return the candidate named `baseline`, or else the recipe's first."""
    return "baseline" if "baseline" in evaluation.candidates else next(iter(evaluation.candidates))


def compare_candidates(evaluation: Evaluation, held_out: HeldOut) -> list[dict[str, Any]]:
    """Compare each of `_pairs`. Each kind of p-value is also adjusted over all of them."""
    if evaluation.recipe is None:
        return []
    plan = evaluation.recipe.validation
    folds = {
        name: np.array([fold[plan.metric] for fold in result.cv.folds], float)
        for name, result in evaluation.candidates.items()
        if result.cv
    }
    # Candidates that differ only in their threshold would repeat a test, and weaken all the others.
    distinct: dict[tuple[bytes, float | None], str] = {}
    for name in (evaluation.selected, *folds):
        distinct.setdefault((folds[name].tobytes(), roc_auc(held_out.samples[name].tally)), name)
    rows = []
    for name, reference in _pairs(evaluation, list(distinct.values())):
        auc = auc_difference(held_out.samples[name], held_out.samples[reference])
        gaps = folds[name] - folds[reference]
        defined = not np.isnan(gaps).any()
        rows.append(
            {
                "candidate": name,
                "reference": reference,
                "auc_difference": auc and auc.value,
                "auc_interval": auc and auc.interval,
                "auc_p": auc and auc.p_value,
                "cv_metric": plan.metric,
                "cv_difference": float(gaps.mean()) if defined else None,
                "corrected_p": corrected_t_test(gaps, plan.folds) if defined else None,
                "wilcoxon_p": wilcoxon(gaps) if defined else None,
            }
        )
    return _adjusted(rows)


def _pairs(evaluation: Evaluation, names: list[str]) -> list[tuple[str, str]]:
    """Pair the chosen model with every other, and each with the first that has its classifier.

    The second kind of pair differs only in the stages before the classifier, so it says whether
    enrichment, selection or resampling helped.
    """
    chosen, first_of_kind = evaluation.selected, dict[str, str]()
    pairs = [(chosen, name) for name in names if name != chosen]
    for name, result in evaluation.candidates.items():
        if result.candidate and name in names:
            first = first_of_kind.setdefault(result.candidate.classify.model, name)
            if name != first and chosen not in (name, first):
                pairs.append((name, first))
    return pairs


def _adjusted(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    for test in ("auc_p", "corrected_p", "wilcoxon_p"):
        adjusted = iter(holm([row[test] for row in rows if row[test] is not None]))
        for row in rows:
            row[f"{test}_holm"] = None if row[test] is None else next(adjusted)
    return rows
