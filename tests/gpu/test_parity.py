"""The GPU code against the CPU's: in a simulation on the CPU, and on a GPU where there is one."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import diabgpu
from diabgpu.data import sources
from diabgpu.data.load import load_cohort
from diabgpu.data.synth import synth_frame
from diabgpu.device import to_host
from diabgpu.numerics import design, placement
from diabgpu.numerics.design import Block, Design
from diabgpu.numerics.logistic import fit_logistic
from diabgpu.options import ReadOptions
from diabgpu.recipe import BUILT_IN, load_recipe
from diabgpu.stages.classify import xgboost
from diabgpu.stages.libraries import library
from diabgpu.workflows import train as workflow
from diabgpu.workflows.doctor import AUC_TOLERANCE

ONLY = {
    "hybrid": ["both-svm", "both-qda", "plain-rules", "deployable-xgboost"],
    "selection": ["cleaned-lightgbm", "rfe-xgboost", "gwo-xgboost", "shap-lightgbm"],
    "smote-xgboost": ["logistic", "smote"],
}
OTHER_LIBRARY = ("xgboost", "smote", "random_forest", "svm", "knn", "naive_bayes")


def cohort(n_rows):
    """Gaps in a number and in a category, and a column of which no two values are equal."""
    rng = np.random.default_rng(0)
    gaps = pl.Series(rng.random(n_rows) < 0.1)
    return synth_frame(n_rows, seed=0).with_columns(
        pl.when(~gaps).then(pl.col("bmi", "smoking_history")).name.keep(),
        crp=rng.lognormal(size=n_rows),
    )


def shortened(name):
    recipe = load_recipe(name)
    candidates = {
        key: replace(c, classify=replace(c.classify, draws=c.classify.draws and 3))
        for key, c in recipe.candidates.items()
    }
    validation = replace(recipe.validation, folds=2, repeats=1)
    return replace(recipe, validation=validation, candidates=candidates)


@pytest.fixture(autouse=True)
def short_recipes(monkeypatch):
    monkeypatch.setattr(workflow, "load_recipe", shortened)


@pytest.mark.parametrize("recipe", sorted(path.stem for path in BUILT_IN.glob("*.toml")))
def test_a_recipe_gives_the_figures_of_the_cpu(either, recipe, tmp_path):
    is_simulated = "simulation" in either.reason
    frame = cohort(600 if is_simulated else 20_000)
    options = {"recipe": recipe, "only": ONLY.get(recipe, []), "report": False}
    expected = diabgpu.train(frame, device="cpu", **options).metrics
    found = diabgpu.train(frame, device="gpu", out=tmp_path / "run", **options).metrics
    assert found["device"] == "gpu"
    assert found["candidates"].keys() == expected["candidates"].keys()
    for name, result in expected["candidates"].items():
        differs = not is_simulated and any(word in name for word in OTHER_LIBRARY)
        for part in ("cv", "test"):
            assert found["candidates"][name][part]["roc_auc"] == pytest.approx(
                result[part]["roc_auc"], abs=AUC_TOLERANCE if differs else 0.002
            ), name
    assert diabgpu.load(tmp_path / "run").predict(frame)["risk"].is_between(0, 1).all()


@pytest.mark.parametrize("name", ["enriched", "stacking"])
def test_long_count_tables_and_many_batches_give_the_risks_of_the_cpu(either, name, monkeypatch):
    """Take, on a small table, the paths of a large one."""
    frame = cohort(4000)
    options = {
        "recipe": "enrichment",
        "only": name,
        "analysis": ["learning"] * (name == "enriched"),
    }
    expected = diabgpu.train(frame, device="cpu", **options).predict(frame)["risk"]
    monkeypatch.setattr(placement, "GPU_CELLS", 0)
    monkeypatch.setattr(design, "GPU_BATCH_ROWS", 700)
    found = diabgpu.train(frame, device="gpu", workers=1, **options).predict(frame)["risk"]
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_histograms_are_those_of_the_matrix(either):
    xp, rng = either.xp, np.random.default_rng(0)
    tables = [rng.normal(size=(n_levels, 2)) for n_levels in (2, 255, 300, 70_000)]
    codes = [rng.integers(len(t), size=3000).astype(np.min_scalar_type(len(t))) for t in tables]
    values, weights = rng.normal(size=(3000, 4)), rng.random(3000)
    wide = Design.of([Block(*map(xp.asarray, pair)) for pair in zip(tables, codes, strict=True)])
    found = wide.transposed_product(wide.histograms(xp.asarray(values), xp.asarray(weights)))
    matrix = np.column_stack([np.ones(3000), *map(np.ndarray.__getitem__, tables, codes)])
    np.testing.assert_allclose(to_host(found), (matrix.T * weights) @ values, atol=1e-9)


def test_a_fit_that_warms_up_on_thinned_rows_finds_the_optimum_of_the_cpu(either):
    rng, n_rows = np.random.default_rng(0), 2_200_000
    table, codes = rng.normal(size=(50, 2)), rng.integers(50, size=n_rows, dtype=np.uint8)
    labels = (rng.logistic(size=n_rows) < table[codes, 0] - 2).astype(np.uint8)

    def fit(xp):
        blocks, weights = [Block(xp.asarray(table), xp.asarray(codes))], xp.ones(n_rows, np.float32)
        return fit_logistic(blocks, xp.asarray(labels), weights, np.zeros(1), np.ones(1))

    np.testing.assert_allclose(fit(either.xp).coefficients, fit(np).coefficients, atol=1e-3)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("cause", ["small", "not installed"])
def test_polars_reads_for_a_gpu_where_cudf_should_not(
    simulated, suffix, cause, tmp_path, monkeypatch
):
    frame, path = cohort(600), tmp_path / f"cohort.{suffix}"
    getattr(frame, f"write_{suffix}")(path)
    monkeypatch.delitem(sys.modules, "cudf", raising=False)
    monkeypatch.setattr(sources, "find_spec", lambda name: name if cause == "small" else None)
    if cause != "small":
        monkeypatch.setattr(sources, "CUDF_BYTES", 0)
    assert len(load_cohort(path, ReadOptions(), device=simulated).table) == 600
    assert "cudf" not in sys.modules


@pytest.mark.filterwarnings("ignore:.*(GPU|CUDA):UserWarning")
def test_an_xgboost_that_cannot_use_the_gpu_runs_on_the_cpu_and_says_so(simulated, monkeypatch):
    monkeypatch.setattr(xgboost, "library", library)
    if xgboost._can_use_gpu():
        pytest.skip("this XGBoost can use a GPU")
    options = {"only": "xgboost", "report": False}
    found, expected = (diabgpu.train(cohort(600), device=d, **options) for d in ("gpu", "cpu"))
    assert "XGBoost could not use the GPU" in str(found.metrics)
    assert found.model.pipeline.classifier == expected.model.pipeline.classifier
