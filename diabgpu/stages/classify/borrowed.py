"""Classifiers from scikit-learn, or from cuML on a GPU where it has the same one."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from inspect import signature
from typing import Any

from diabgpu.device import Array, restore_memory_pool, to_host
from diabgpu.stages.classify.base import LEARNERS, Fit, Learner, Scorer, side_by_side
from diabgpu.stages.libraries import library
from diabgpu.stages.prepare import Training

IN_CUML = {
    "ensemble.RandomForestClassifier",
    "naive_bayes.GaussianNB",
    "neighbors.KNeighborsClassifier",
    "svm.LinearSVC",
    "svm.SVC",
}
GPU_ROWS_FACTOR = 10
"""How many times more rows cuML is given than scikit-learn."""
_RENAMED = {"trees": "n_estimators", "neighbours": "n_neighbors", "layers": "hidden_layer_sizes"}

Wrapper = Callable[[Any, Array, Array], Scorer]
"""Turns a fitted estimator, with the matrix and labels it was fitted on, into a classifier."""


def estimator(
    name: str,
    path: str,
    parameters: type,
    wrap: Wrapper,
    max_rows: int,
    unsaved: str | None = None,
    **fixed: Any,
) -> None:
    """Register the estimator at `path`, within either library, as the classifier `name`."""
    module, _, kind = path.partition(".")

    def fit(training: Training, settings: Sequence[Any]) -> Fit:
        on_gpu = training.device.kind == "gpu" and has_cuml()
        build = getattr(library(f"{'cuml' if on_gpu else 'sklearn'}.{module}"), kind)
        matrix, labels = training.features.dense(), training.labels.astype("int32")
        if on_gpu:
            restore_memory_pool()
        else:
            matrix, labels = to_host(matrix), to_host(labels)
        fits = [
            build(**_keywords(build, setting, training.seed), **fixed).fit(matrix, labels)
            for setting in settings
        ]
        classifier = side_by_side([wrap(fitted, matrix, labels) for fitted in fits])
        stopped = {limit for fitted in fits if (limit := _steps_if_stopped(fitted))}
        notes = tuple(f"{name} had not converged after {n} passes." for n in sorted(stopped))
        return Fit(classifier, "gpu" if on_gpu else "cpu", notes)

    def has_cuml() -> bool:
        return path in IN_CUML and find_spec("cuml") is not None

    def row_limit(device: str) -> int:
        return max_rows * (GPU_ROWS_FACTOR if device == "gpu" and has_cuml() else 1)

    LEARNERS[name] = Learner(
        name, fit, parameters, unsaved=unsaved, row_limit=row_limit, library=f"sklearn.{module}"
    )


def _keywords(build: type, setting: Any, seed: int) -> dict[str, Any]:
    """Name a setting's values as the estimator does."""
    known = signature(build).parameters
    names = _RENAMED | ({} if "max_leaves" in known else {"max_leaves": "max_leaf_nodes"})
    keywords = {names.get(k, k): None if v == "none" else v for k, v in asdict(setting).items()}
    return keywords | ({"random_state": seed} if "random_state" in known else {})


def _steps_if_stopped(fitted: Any) -> int:
    limit, steps = getattr(fitted, "max_iter", None), getattr(fitted, "n_iter_", None)
    return limit if limit and isinstance(steps, int) and 0 < limit <= steps else 0
