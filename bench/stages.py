"""Each stage alone, against the fastest library found for it, on one fold of the main table."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, RandomizedSearchCV
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import diabgpu
from bench import peers
from bench.measure import Timing, timed, write_results
from bench.tables import MEASURED, Source, main_table
from diabgpu.budget import thread_budget
from diabgpu.data.table import Column, Table, count_codes
from diabgpu.device import Device
from diabgpu.numerics.kde import fit_kde
from diabgpu.numerics.mixture import fit_mixture
from diabgpu.recipe import load_recipe
from diabgpu.stages.classify.base import LEARNERS, list_settings
from diabgpu.stages.prepare import Preparer
from diabgpu.stages.sample import Sample

SEARCH_SPACE = {
    "max_depth": [2, 3, 4, 6],
    "learning_rate": [0.05, 0.1, 0.2],
    "subsample": [0.8, 1.0],
    "colsample_bytree": [0.8, 1.0],
}
TREES = [50, 100, 200, 300]


def main(size: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = main_table(Path(scratch))
        problem = peers.load_problem(source)
        with threadpool_limits(1):
            rows = list(_one_core_stages(problem, 60_000 if size == "full" else 10_000))
        rows.append(_search(source, problem, 20 if size == "full" else 4, Path(scratch)))
    write_results("stages", rows, out)


def _row(stage: str, peer_name: str, ours: Timing, peer: Timing, *aucs: float) -> dict[str, Any]:
    return {
        "stage": stage,
        "peer": peer_name,
        "diabgpu_s": ours.seconds,
        "peer_s": peer.seconds,
        "ratio": peer.seconds / ours.seconds,
        **dict(zip(("diabgpu_auc", "peer_auc"), aucs, strict=False)),
    }


def _one_core_stages(problem: peers.Problem, n_rows: int) -> Any:
    """Our mixtures and KDEs start from the coded column, and their time includes counting it."""
    table = Table(tuple(map(_coded, (column for _, column in problem.train.items()))))
    sample, rows = Sample(table, problem.train_labels), np.arange(len(table))
    fitted, held = sample.take(rows < n_rows), sample.take(rows >= n_rows)
    candidate = load_recipe("enrichment").candidates["enriched"]
    training = Preparer(fitted, 0, Device())(candidate)
    columns = [fitted.table[name].compact() for name in MEASURED]
    boxcoxes = [training.preparation.densities[name].boxcox for name in MEASURED]
    levels = [boxcox(column.levels) for boxcox, column in zip(boxcoxes, columns, strict=True)]
    points = [values[column.codes] for values, column in zip(levels, columns, strict=True)]

    def mixtures() -> None:
        for values, column in zip(levels, columns, strict=True):
            counts = count_codes(column.codes, len(values)).astype(float)
            fit_mixture(values, counts, 0 * values, range(1, 11), 3, np.random.default_rng(0))

    def kdes() -> None:
        for values, column, boxcox in zip(levels, columns, boxcoxes, strict=True):
            counts = count_codes(column.codes, len(values)).astype(float)
            fit_kde(values, counts, (boxcox.low, boxcox.high), peers.BANDWIDTHS)

    peer = timed(lambda: list(map(peers.best_mixture, points)), 1, warm_up=False)
    yield _row("mixtures, K 1-10, 3 starts", "scikit-learn", timed(mixtures, 9), peer)
    peer = timed(lambda: list(map(peers.best_kde, points)), 9)
    yield _row("KDE, 5 bandwidths", "KDEpy", timed(kdes, 9), peer)

    settings, matrix = list_settings(candidate.classify, 0), training.features.dense().astype(float)
    ours = timed(lambda: LEARNERS["logistic"].fit(training, settings), 9)
    peer = timed(lambda: peers.logistic_grid(matrix, fitted.labels))
    features = training.preparation(held.table)
    scores = (ours.result.classifier.scores(features), peer.result[:, 1:] @ features.dense().T)
    aucs = (max(roc_auc_score(held.labels, row) for row in rows) for rows in scores)
    yield _row("logistic grid, 8 settings", "glum", ours, peer, *aucs)


def _search(source: Source, problem: peers.Problem, n_draws: int, scratch: Path) -> dict[str, Any]:
    """Both draw from one space and use every core. Ours screens the draws on a sample of rows."""
    grid = SEARCH_SPACE | {"trees": TREES}
    classify = {
        "model": "xgboost",
        "grid": grid,
        "draws": n_draws,
        "keep": 1,
        "screen_rows": 10_000,
    }
    recipe = {"validation": {"repeats": 1}, "candidates": {"xgboost": {"classify": classify}}}
    (path := scratch / "search.toml").write_text(tomli_w.dumps(recipe))
    ours = timed(lambda: diabgpu.train(source.path, recipe=path), 1, warm_up=False)
    search = RandomizedSearchCV(
        XGBClassifier(n_jobs=1, enable_categorical=True),
        SEARCH_SPACE | {"n_estimators": TREES},
        n_iter=n_draws,
        scoring="neg_log_loss",
        cv=PredefinedSplit(problem.folds[0].astype(int)),
        n_jobs=thread_budget(),
        random_state=0,
    )
    peers.start_workers()
    peer = timed(lambda: search.fit(problem.train, problem.train_labels), 1, warm_up=False)
    aucs = (
        ours.result.metrics["candidates"]["xgboost"]["test"]["roc_auc"],
        roc_auc_score(problem.test_labels, search.predict_proba(problem.test)[:, 1]),
    )
    return _row(f"XGBoost search, {n_draws} draws", "RandomizedSearchCV", ours, peer, *aucs)


def _coded(column: pd.Series) -> Column:
    if column.dtype != "category":
        return Column.from_numbers(str(column.name), column.to_numpy())
    levels = np.array(column.cat.categories, str)
    return Column(str(column.name), levels, column.cat.codes.to_numpy(np.uint8))
