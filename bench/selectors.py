"""Each selector, and the SMOTE-XGBoost search, against its usual form on the main table.

Ours do what a recipe does: five runs on a sample of rows, on one core. A usual form runs once, on
all training rows and all cores. One XGBoost model then judges each side's columns on the test rows.
"""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import xgboost
from boruta import BorutaPy
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFECV, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RandomizedSearchCV, cross_val_score
from threadpoolctl import threadpool_limits

from bench import peers
from bench.measure import timed, write_results
from bench.papers import held_out_metrics
from bench.tables import Source, main_table, synthetic
from diabgpu.budget import thread_budget
from diabgpu.data.cohort import Cohort
from diabgpu.data.load import load_cohort
from diabgpu.data.splits import HoldOut, hold_out
from diabgpu.device import Device
from diabgpu.options import ReadOptions
from diabgpu.recipe import Candidate, Select, load_recipe
from diabgpu.stages.prepare import Preparer
from diabgpu.stages.sample import Sample
from diabgpu.stages.select.base import RANKED_SHARE, SELECTORS, check_settings

PEERS = {
    "boruta": "BorutaPy",
    "rfe": "RFECV",
    "ga": "loop over cross_val_score",
    "pso": "loop over cross_val_score",
    "gwo": "loop over cross_val_score",
    "mutual_information": "mutual_info_classif",
    "shap": "XGBoost's SHAP values",
}
# The cheapest model in common use as a fitness, so that the usual forms are at their fastest.
FITNESS = LogisticRegression(class_weight="balanced")


@dataclass(frozen=True)
class Case:
    cohort: Cohort
    split: HoldOut
    matrix: np.ndarray
    """Standardised, with a category as its code, so that both sides have the same columns."""

    @classmethod
    def of(cls, source: Source) -> "Case":
        cohort = load_cohort(source.path, ReadOptions(**source.options))
        columns = [
            c.codes if c.is_category else np.append(c.levels, np.median(c.levels))[c.codes]
            for c in cohort.table.columns
        ]
        matrix = np.column_stack(columns)
        return cls(cohort, hold_out(cohort, 0.2, 0), (matrix - matrix.mean(0)) / matrix.std(0))

    @property
    def train(self) -> tuple[np.ndarray, np.ndarray]:
        return self.matrix[self.split.train], self.cohort.labels[self.split.train]

    def auc(self, model: Any, columns: Any = slice(None)) -> float:
        risks = model.predict_proba(self.matrix[self.split.test][:, columns])[:, 1]
        return roc_auc_score(self.cohort.labels[self.split.test], risks)

    def judge(self, chosen: np.ndarray) -> float:
        matrix, labels = self.train
        model = xgboost.XGBClassifier(max_depth=3, n_estimators=250, learning_rate=0.1)
        return self.auc(model.fit(matrix[:, chosen], labels), chosen)


def main(size: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        case = Case.of(main_table(folder) if size == "full" else synthetic(folder, 5000))
    rows = [selection(case, method) for method in PEERS]
    write_results("selectors", [*rows, search(case, 20 if size == "full" else 4)], out)


def selection(case: Case, method: str) -> dict[str, Any]:
    train, table = case.split.train, case.cohort.table
    sample = Sample(table.take(train), case.cohort.labels[train], case.split.units)
    candidate = Candidate(select=Select(method=method))
    with threadpool_limits(1):
        ours = timed(lambda: Preparer(sample, 0, Device())(candidate).selection.kept)
    peers.start_workers()
    start = time.perf_counter()
    chosen, end = _usual(method, *case.train)
    kept = np.isin(table.names, ours.result)
    row = _row(method, PEERS[method], ours.seconds, end - start, *map(case.judge, (kept, chosen)))
    return row | {"diabgpu_columns": int(kept.sum()), "peer_columns": int(chosen.sum())}


def search(case: Case, n_draws: int) -> dict[str, Any]:
    """Both draw from one space, use five folds and every core, and refit."""
    recipe = load_recipe("smote-xgboost").only(("smote",))
    candidate = recipe.candidates["smote"]
    classify = replace(candidate.classify, draws=n_draws)
    recipe = replace(recipe, candidates={"smote": replace(candidate, classify=classify)})
    ours = timed(lambda: held_out_metrics(case.cohort, case.split, recipe, 0), 1, warm_up=False)
    usual = RandomizedSearchCV(
        Pipeline([("smote", SMOTE(random_state=0)), ("model", xgboost.XGBClassifier(n_jobs=1))]),
        {f"model__{k.replace('trees', 'n_estimators')}": v for k, v in classify.grid.items()},
        n_iter=n_draws,
        scoring="roc_auc",
        n_jobs=thread_budget(),
        random_state=0,
    )
    peers.start_workers()
    peer = timed(lambda: usual.fit(*case.train), 1, warm_up=False)
    aucs = ours.result["smote"]["roc_auc"], case.auc(usual)
    return _row("SMOTE-XGBoost search", "RandomizedSearchCV", ours.seconds, peer.seconds, *aucs)


def _usual(method: str, matrix: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the columns that the usual form chooses, and the time at which it knew them."""
    cores = thread_budget()
    if method == "boruta":
        forest = RandomForestClassifier(max_depth=5, class_weight="balanced", n_jobs=cores)
        chosen = BorutaPy(forest, n_estimators="auto", random_state=0).fit(matrix, labels).support_
    elif method == "rfe":
        chosen = RFECV(FITNESS, scoring="roc_auc", n_jobs=cores).fit(matrix, labels).support_
    elif method == "mutual_information":
        chosen = _leading(mutual_info_classif(matrix, labels, n_jobs=cores, random_state=0))
    elif method == "shap":
        booster = xgboost.XGBClassifier().fit(matrix, labels).get_booster()
        values = booster.predict(xgboost.DMatrix(matrix), pred_contribs=True)[:, :-1]
        chosen = _leading(np.abs(values).mean(axis=0))
    else:
        return _plain_loop(method, matrix, labels)
    return chosen, time.perf_counter()


def _plain_loop(method: str, matrix: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Run our own search, but with a call of `cross_val_score` for each individual."""
    settings, times = check_settings(Select(method=method)), []
    n_calls = settings.population * (settings.iterations + 1)

    def fitness(subset: np.ndarray, _: str) -> float:
        # Later calls only score the columns for the report, which the usual form does without.
        if len(times) == n_calls:
            return 0.0
        scores = [0.0]
        if subset.any():
            scores = cross_val_score(
                FITNESS, matrix[:, subset], labels, scoring="roc_auc", n_jobs=thread_budget()
            )
        times.append(time.perf_counter())
        return float(np.mean(scores))

    evidence: Any = SimpleNamespace(columns=matrix[0], models=SimpleNamespace(fitness=fitness))
    return SELECTORS[method].run(evidence, settings, np.random.default_rng(0)).chosen, times[-1]


def _leading(scores: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-scores)) < RANKED_SHARE * len(scores)


def _row(
    step: str, peer: str, ours: float, theirs: float, our_auc: float, their_auc: float
) -> dict[str, Any]:
    times = {"diabgpu_s": ours, "peer_s": theirs, "ratio": theirs / ours}
    return {"step": step, "peer": peer, **times, "diabgpu_auc": our_auc, "peer_auc": their_auc}
