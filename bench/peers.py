"""The enrichment protocol assembled from the fastest libraries found for each of its steps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from joblib import Parallel, delayed
from KDEpy import FFTKDE
from scipy import special, stats
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from bench.tables import Source
from diabgpu.budget import thread_budget
from diabgpu.data.load import load_cohort
from diabgpu.data.profile import common_levels
from diabgpu.data.splits import hold_out
from diabgpu.options import ReadOptions
from diabgpu.recipe import Validation
from diabgpu.validation.protocol import prepare_rows

BANDWIDTHS = (0.1, 0.2, 0.5, 1, 2)
C_VALUES = np.array([0.01, 0.1, 1, 10])


@dataclass(frozen=True)
class Problem:
    """A table as a peer takes it, on the same split and folds as diabgpu's. It is not timed."""

    train: pd.DataFrame
    train_labels: np.ndarray
    folds: np.ndarray
    test: pd.DataFrame
    test_labels: np.ndarray

    def held_out(self) -> list[np.ndarray]:
        return [repeat == fold for repeat in self.folds for fold in np.unique(repeat)]


def load_problem(source: Source, seed: int = 0) -> Problem:
    cohort = load_cohort(source.path, ReadOptions(**source.options))
    plan = Validation()
    split = hold_out(cohort, plan.test_share, seed)
    columns = {}
    for column in cohort.table.columns:
        if column.is_category:
            common = common_levels(column.levels, column.counts())
            levels = [level if level in common else "(other)" for level in column.levels.tolist()]
            columns[column.name] = pd.Categorical(np.array([*levels, "(missing)"])[column.codes])
        else:
            columns[column.name] = np.append(column.levels, np.nan)[column.codes]
    frame, folds = pd.DataFrame(columns), prepare_rows(cohort, split, plan, seed).folds
    labels = cohort.labels
    return Problem(
        frame[split.train], labels[split.train], folds, frame[split.test], labels[split.test]
    )


def best_mixture(points: np.ndarray) -> GaussianMixture:
    sizes = range(1, min(10, len(np.unique(points))) + 1)
    fits = [GaussianMixture(k, n_init=3, random_state=0).fit(points[:, None]) for k in sizes]
    return min(fits, key=lambda fit: fit.bic(points[:, None]))


def best_kde(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose the bandwidth on one held-out fifth, and return the log-density on a grid."""
    grid = np.linspace(points.min() - 1, points.max() + 1, 1024)

    def log_density(sample: np.ndarray, width: float) -> np.ndarray:
        return np.log(np.maximum(FFTKDE(bw=width).fit(sample).evaluate(grid), np.exp(-12)))

    held, rest = points[::5], np.delete(points, slice(None, None, 5))
    width = max(BANDWIDTHS, key=lambda w: np.interp(held, grid, log_density(rest, w)).sum())
    return grid, log_density(points, width)


def enrich(frame: pd.DataFrame, n_fitted: int) -> np.ndarray:
    """Return the wide matrix of `frame`, learned from its first `n_fitted` rows."""
    blocks = []
    for _, column in frame.items():
        if column.dtype == "category":
            blocks.append(np.eye(len(column.cat.categories))[column.cat.codes])
            continue
        values = column.fillna(column.iloc[:n_fitted].median()).to_numpy()
        if len(np.unique(values[:n_fitted])) <= 2:
            blocks.append(values[:, None])
            continue
        lowest = values[:n_fitted].min()
        values = np.maximum(values, lowest) + (0 if lowest > 0 else 1 - lowest)
        points = special.boxcox(values, stats.boxcox_normmax(values[:n_fitted], method="mle"))
        points = (points - points[:n_fitted].mean()) / points[:n_fitted].std()
        memberships = best_mixture(points[:n_fitted]).predict_proba(points[:, None])
        log_density = np.interp(points, *best_kde(points[:n_fitted]))
        blocks.append(np.column_stack([points, memberships, log_density]))
    return np.hstack(blocks)


def logistic_grid(matrix: np.ndarray, labels: np.ndarray, only: int | None = None) -> np.ndarray:
    """Return intercept and coefficients for L1 then L2, each a warm-started path over C."""
    weights = (len(labels) / 2 / np.bincount(labels))[labels]
    paths = [(ratio, C_VALUES) for ratio in (1.0, 0.0)]
    if only is not None:
        paths = [(paths[only // 4][0], C_VALUES[[only % 4]])]
    rows = []
    for ratio, values in paths:
        alphas = list(1 / (values * len(labels)))
        model = GeneralizedLinearRegressor(
            family="binomial", l1_ratio=ratio, alpha=alphas, alpha_search=True
        ).fit(matrix, labels, sample_weight=weights)
        rows.append(np.column_stack([model.intercept_path_, model.coef_path_]))
    return np.vstack(rows)


def fold_aucs(
    train: pd.DataFrame,
    labels: np.ndarray,
    held: pd.DataFrame,
    held_labels: np.ndarray,
    only: int | None = None,
) -> list[float]:
    matrix = enrich(pd.concat([train, held]), len(train))
    fits = logistic_grid(matrix[: len(train)], labels, only)
    return [roc_auc_score(held_labels, matrix[len(train) :] @ fit[1:]) for fit in fits]


def choose_setting(problem: Problem, n_folds: int) -> int:
    """Cross-validate on the first `n_folds` folds, one for each core at a time."""
    frame, labels = problem.train, problem.train_labels
    aucs = Parallel(thread_budget())(
        delayed(fold_aucs)(frame[~held], labels[~held], frame[held], labels[held])
        for held in problem.held_out()[:n_folds]
    )
    return int(np.mean(aucs, axis=0).argmax())


def refit_auc(problem: Problem, setting: int) -> float:
    return fold_aucs(
        problem.train, problem.train_labels, problem.test, problem.test_labels, setting
    )[0]


def start_workers() -> None:
    """Have joblib's workers running, with their imports done, before anything is timed."""
    Parallel(thread_budget())(delayed(best_kde)(np.arange(50.0)) for _ in range(8))
