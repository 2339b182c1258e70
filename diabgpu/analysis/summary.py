"""The summary of a run, which is saved as metrics.json."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from diabgpu import __version__
from diabgpu.analysis.bands import is_diagnostic_lab
from diabgpu.analysis.comparisons import baseline_of, compare_candidates
from diabgpu.analysis.concerns import find_concerns
from diabgpu.analysis.held_out import HeldOut
from diabgpu.metrics.performance import METRICS, undefined_reasons
from diabgpu.metrics.threshold import parse_goal
from diabgpu.options import ReadOptions, TrainOptions
from diabgpu.recipe import Candidate
from diabgpu.stages.decide import Decision
from diabgpu.validation.results import CandidateResult, Evaluation
from diabgpu.validation.search import CrossValidation

FORMAT = 1

_MODEL_WORDS = {
    "logistic": "logistic regression",
    "xgboost": "an ensemble of boosted trees (XGBoost)",
    "lightgbm": "an ensemble of boosted trees (LightGBM)",
    "stacking": "a stack of one-column logistic regressions",
    "mlp": "a neural network",
    "deep_mlp": "a deep neural network",
    "knn": "nearest neighbours",
    "svm": "a support vector machine",
    "lda": "linear discriminant analysis",
    "qda": "quadratic discriminant analysis",
    "voting": "a vote of one-column logistic regressions",
}


def summarise(evaluation: Evaluation) -> dict[str, Any]:
    """Return what metrics.json holds, but for the timings."""
    model, recipe = evaluation.model, evaluation.recipe
    held_out = HeldOut.of(evaluation, list(evaluation.candidates))
    summary = {
        "format": FORMAT,
        "version": __version__,
        "device": evaluation.device.kind,
        "device_reason": evaluation.device.reason,
        "selected": evaluation.selected,
        "baseline": baseline_of(evaluation),
        "threshold": model.decision.threshold.risk,
        "model": {"id": model.id, **asdict(model.provenance)},
        "data": _data(evaluation, held_out),
        "validation": recipe and asdict(recipe.validation),
        "candidates": {
            name: _candidate(result) | held_out.measure(name, result)
            for name, result in evaluation.candidates.items()
        },
        "failures": evaluation.failures,
        "comparisons": compare_candidates(evaluation, held_out),
        "command_without_labs": _command_without_labs(evaluation),
    }
    concerns = (
        *evaluation.cohort.concerns,
        *evaluation.concerns,
        model.decision.threshold.concern,
        *find_concerns(summary),
        *(f"The candidate '{name}' failed: {why}" for name, why in evaluation.failures.items()),
    )
    # Through JSON, so that a Python caller gets exactly what the file holds.
    return json.loads(json.dumps(summary | {"concerns": [text for text in concerns if text]}))


def _data(evaluation: Evaluation, held_out: HeldOut) -> dict[str, Any]:
    cohort, train_rows = evaluation.cohort, evaluation.train_rows
    schema = cohort.schema
    return {
        "source": evaluation.source,
        "rows_read": cohort.account.rows_read,
        "rows_used": cohort.account.rows_used,
        "positives": int(np.count_nonzero(cohort.labels)),
        "features": schema.features,
        "diagnostic_labs": _labs(evaluation.model.pipeline.preparation.rules),
        "target": schema.target,
        "positive": schema.positive,
        "split": evaluation.split,
        "train_rows": 0 if train_rows is None else int(np.count_nonzero(train_rows)),
        "test_rows": len(held_out.labels),
        "test_positives": int(np.count_nonzero(held_out.labels)),
        "group": None if cohort.groups is None else next(iter(schema.named("group")), "patient"),
        "intervals_by": held_out.unit,
        "decisions": cohort.decisions,
    }


def _candidate(result: CandidateResult) -> dict[str, Any]:
    candidate, goal = result.candidate, None
    if candidate and candidate.decide.raw_threshold is None:
        goal = str(parse_goal(candidate.decide.threshold))
    return {
        "description": candidate and _describe(candidate),
        "stages": candidate and asdict(candidate),
        "setting": result.cv and result.cv.setting,
        "device": result.device,
        "fit_seconds": round(result.seconds, 3),
        "notes": result.notes,
        "unsaved": result.unsaved,
        "goal": goal,
        "threshold": result.decision.threshold.risk,
        "band": _band(result.decision),
        **(_cross_validation(result.cv) if result.cv else {}),
    }


def _band(decision: Decision) -> dict[str, Any] | None:
    if (band := decision.band) is None:
        return None
    return {
        "risks": decision.sigmoid(np.array([band.low, band.high])).tolist(),
        "flips": band.flips,
    }


def _describe(candidate: Candidate) -> str:
    model = _MODEL_WORDS.get(candidate.classify.model, candidate.classify.model.replace("_", " "))
    outliers, band = candidate.clean.outliers, candidate.decide.band
    extras = (
        {"drop": "outliers dropped", "replace": "outliers replaced"}.get(outliers),
        candidate.select and f"columns selected by {candidate.select.method.replace('_', ' ')}",
        candidate.enrich and "density enrichment",
        candidate.cluster and "cluster features",
        candidate.resample
        and ("SMOTE" if candidate.resample.method == "smote" else "oversampling"),
        band and f"a borderline band ({band})",
    )
    *others, last = [words for words in extras if words] or [""]
    return model + (f" with {', '.join(others)}{' and ' * bool(others)}{last}" if last else "")


def _cross_validation(cv: CrossValidation) -> dict[str, Any]:
    spreads = {m: np.array([fold[m] for fold in cv.folds], float).std(ddof=1) for m in METRICS}
    reasons = undefined_reasons(cv.out_of_fold, cv.decision(cv.out_of_fold.scores).flag)
    return {
        "cv": cv.means,
        "cv_sd": {metric: None if np.isnan(sd) else float(sd) for metric, sd in spreads.items()},
        "cv_undefined": {m: reasons[m] for m, mean in cv.means.items() if mean is None},
    }


def _labs(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if is_diagnostic_lab(name)]


def _command_without_labs(evaluation: Evaluation) -> str | None:
    """Return the shell command that repeats this training with no diagnostic lab on offer."""
    features = evaluation.cohort.schema.features
    labs = _labs(features)
    if labs == list(features) or not _labs(evaluation.model.pipeline.preparation.rules):
        return None
    options, defaults = evaluation.options, TrainOptions()
    words = ["diabgpu", "train", evaluation.source if evaluation.recipe else "TRAINING_DATA"]
    repeated = (*vars(ReadOptions()), "recipe", "only", "threshold", "seed")
    for option in repeated if evaluation.recipe else ():
        if (given := getattr(options, option)) != getattr(defaults, option):
            for value in given if isinstance(given, tuple) else (given,):
                if not (option == "keep" and value in labs):
                    words += [f"--{option}", str(value)]
    return shlex.join(words + [word for lab in labs for word in ("--drop", lab)])
