import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import diabgpu
from diabgpu.data.synth import synth_frame

PUBLIC = [getattr(diabgpu, name) for name in diabgpu.__all__]
ESTIMATORS = [
    kind() for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]


@parametrize_with_checks(ESTIMATORS)
def test_every_public_estimator_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_follow_the_columns_and_flags_pass_through(frame):
    rng = np.random.default_rng(0)
    bmi = np.append(rng.normal([22, 38], 1.5, (200, 2)).round(1), np.nan)
    columns = {"bmi": bmi, "flag": np.arange(401) % 2, "same": np.ones(401), "none": bmi * np.nan}
    result = diabgpu.DensityEnricher().set_output(transform="pandas").fit_transform(frame(columns))
    assert list(result) == ["bmi", "bmi_gmm_1", "bmi_gmm_2", "bmi_kde", "flag", "same", "none"]
    assert result["flag"].tolist() == columns["flag"].tolist()
    assert np.isfinite(result.to_numpy()).all()


def test_the_fused_classifier_equals_the_two_steps():
    cohort = synth_frame(4000, seed=0)
    X, y = cohort.select("age", "bmi", "HbA1c_level"), cohort["diabetes"]
    steps = make_pipeline(diabgpu.DensityEnricher(), LogisticRegression(tol=1e-8, max_iter=2000))
    fused = diabgpu.EnrichedLogisticRegression().fit(X, y)
    assert fused.converged_
    np.testing.assert_allclose(fused.predict_proba(X), steps.fit(X, y).predict_proba(X), atol=0.01)


@pytest.mark.parametrize("decimals", [1, 12])
def test_a_row_is_enriched_alike_in_a_long_table_and_alone(decimals):
    rng = np.random.default_rng(0)
    X = rng.lognormal(3, 0.3, (300_000, 2)).round(decimals)
    X[::7, 0] = np.nan
    enricher, rows = diabgpu.DensityEnricher().fit(X[:5000]), [0, 1, 2**18 - 1, 2**18, -1]
    alone = np.vstack([enricher.transform(X[[row]]) for row in rows])
    np.testing.assert_allclose(enricher.transform(X)[rows], alone, atol=1e-9)


def test_the_estimators_work_in_a_forked_child():
    script = """
import multiprocessing, numpy, diabgpu
X = numpy.random.default_rng(0).normal(size=(70_000, 2))
enricher = diabgpu.DensityEnricher().fit(X)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print((pool.apply_async(enricher.transform, [X]).get(30) == enricher.transform(X)).all())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"
