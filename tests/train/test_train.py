"""What a user of `train` relies on: true figures, no leak, and a model that scores as tested."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import diabgpu
from diabgpu.data.synth import synth_frame, true_risk
from diabgpu.records import digest

QUICK = """
validation = { folds = 3, repeats = 1 }
defaults.clean.mark_missing = true
[candidates]
baseline = {}
enriched = { enrich = {}, classify.grid.C = [0.1, 1] }
stacking = { enrich = {}, classify.model = "stacking" }
voting = { enrich = {}, classify.model = "voting" }
xgboost.classify = { model = "xgboost", keep = 1, grid = { max_depth = [1, 3], trees = [10, 30] } }
"""
CANDIDATES = ["baseline", "enriched", "stacking", "voting", "xgboost"]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipes") / "quick.toml"
    path.write_text(QUICK)
    return path


@pytest.fixture(scope="module")
def cohort():
    frame, rows = synth_frame(6000, seed=3), pl.int_range(pl.len())
    return frame.with_columns(
        bmi=pl.when(rows % 9 > 0).then("bmi"),
        part=pl.when(rows % 4 == 0).then(pl.lit("test")).otherwise(pl.lit("train")),
    )


def learned(run):
    return digest((run.model.pipeline, run.model.decision, run.model.profile))


def test_the_default_run_comes_close_to_the_true_risk():
    run, fresh = diabgpu.train(synth_frame(20_000, seed=1)), synth_frame(50_000, seed=2)
    scores, labels = run.predict(fresh), fresh["diabetes"].to_numpy()
    risk = scores["risk"].fill_null(0).to_numpy()
    assert run.selected != "baseline"
    assert (
        metrics.roc_auc_score(labels, risk) > metrics.roc_auc_score(labels, true_risk(fresh)) - 0.01
    )
    assert risk.mean() == pytest.approx(labels.mean(), rel=0.05)
    assert metrics.recall_score(labels, scores["flag"].fill_null(0)) == pytest.approx(
        0.9, abs=0.025
    )


@pytest.mark.parametrize("name", CANDIDATES)
def test_the_saved_model_is_the_tested_one(name, cohort, recipe, tmp_path):
    out = tmp_path / "run"
    diabgpu.train(cohort, recipe=recipe, only=name, split="part", out=out, report=False)
    test = cohort.filter(part="test")
    scorer, labels = diabgpu.load(out), test["diabetes"]
    scores = scorer.predict(test)
    reported = json.loads((out / "metrics.json").read_text())["candidates"][name]["test"]
    assert reported["roc_auc"] == pytest.approx(metrics.roc_auc_score(labels, scores["risk"]))
    assert reported["log_loss"] == pytest.approx(metrics.log_loss(labels, scores["risk"]), rel=1e-4)
    assert reported["mcc"] == pytest.approx(metrics.matthews_corrcoef(labels, scores["flag"]))
    assert scorer.predict(test[7])["risk"][0] == scores["risk"][7]
    external = diabgpu.evaluate(out, test).metrics["candidates"][name]["test"]
    assert external["roc_auc"] == reported["roc_auc"]


@pytest.mark.parametrize("name", CANDIDATES)
def test_contributions_sum_to_the_raw_score(name, cohort, recipe):
    from diabgpu.data.load import load_cohort
    from diabgpu.options import ReadOptions

    model = diabgpu.train(cohort, recipe=recipe, only=name, split="part").model
    table = load_cohort(cohort, ReadOptions(split="part")).table.take(slice(300))
    parts = model.explain(table)
    sources, values = parts.by_source()
    assert sources == table.names
    np.testing.assert_allclose(values.sum(axis=1) + parts.base, model.score(table).raw, atol=1e-4)


@pytest.mark.parametrize("name", CANDIDATES)
def test_test_rows_change_no_fitted_number(name, cohort, recipe):
    is_test, rng = pl.col("part") == "test", np.random.default_rng(0)
    changes = {
        "bmi": pl.Series(rng.uniform(12, 70, len(cohort))),
        "age": pl.col("age") + 0.37,
        "smoking_history": pl.lit("a pipe"),
        "hypertension": 1 - pl.col("hypertension"),
        "diabetes": pl.col("diabetes").reverse(),
    }
    altered = cohort.with_columns(
        pl.when(is_test).then(new).otherwise(column).alias(column)
        for column, new in changes.items()
    )
    first, second = (
        diabgpu.train(c, recipe=recipe, only=name, split="part") for c in (cohort, altered)
    )
    assert learned(first) == learned(second)
    assert first.metrics["candidates"][name]["cv"] == second.metrics["candidates"][name]["cv"]


def test_a_folds_held_out_values_change_nothing_fitted_in_it(cohort):
    from diabgpu.data.table import Column, Table
    from diabgpu.device import Device
    from diabgpu.recipe import Candidate, Enrich
    from diabgpu.stages.prepare import Preparer
    from diabgpu.stages.sample import Sample

    def fit(bmi):
        sample = Sample(Table((Column.from_numbers("bmi", bmi),)), cohort["diabetes"].to_numpy())
        prepare = Preparer(sample.take(np.arange(4000)), 0, Device())
        return prepare(replace(Candidate(), enrich=Enrich())).preparation

    bmi = cohort["bmi"].to_numpy()
    assert digest(fit(bmi)) == digest(fit(np.append(bmi[:4000], bmi[4000:] * 3.001)))


def test_shuffled_labels_give_chance(cohort, recipe):
    shuffled = cohort.drop("part").with_columns(pl.col("diabetes").shuffle(0))
    for result in diabgpu.train(shuffled, recipe=recipe).metrics["candidates"].values():
        assert result["test"]["roc_auc"] == pytest.approx(0.5, abs=0.07)
        assert result["cv"]["roc_auc"] == pytest.approx(0.5, abs=0.05)


def test_the_number_of_workers_changes_nothing(cohort, recipe):
    one, two = (diabgpu.train(cohort, recipe=recipe, split="part", workers=n) for n in (1, 2))
    assert learned(one) == learned(two)
    for name in CANDIDATES:
        assert one.metrics["candidates"][name]["test"] == two.metrics["candidates"][name]["test"]


@pytest.mark.parametrize("name", ["enriched", "xgboost"])
def test_rescaling_a_column_leaves_risks_unchanged(name, cohort, recipe):
    in_mmol = cohort.with_columns(pl.col("blood_glucose_level") / 18.016)
    first, second = (
        diabgpu.train(c, recipe=recipe, only=name, split="part").predict(c)["risk"]
        for c in (cohort, in_mmol)
    )
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_a_lab_that_is_empty_or_constant_in_some_fold_is_no_obstacle(cohort, recipe):
    rows = pl.int_range(pl.len())
    sparse = cohort.with_columns(rare=pl.when(rows < 3).then(rows + 0.5), same=(rows == 1) * 2.5)
    run = diabgpu.train(sparse, recipe=recipe, split="part", keep=["rare", "same"])
    assert set(run.metrics["candidates"]) == set(CANDIDATES)


def test_rows_drawn_with_replacement_do_not_inflate_auc(public_data):
    pima = pl.read_csv(public_data / "pima.csv")
    runs = [
        diabgpu.train(
            pima.sample(2000, with_replacement=True, seed=seed), only="xgboost", seed=seed
        )
        for seed in range(4)
    ]
    aucs = [run.metrics["candidates"]["xgboost"]["test"]["roc_auc"] for run in runs]
    assert np.mean(aucs) == pytest.approx(0.82, abs=0.04)


def test_enrichment_helps_on_the_ehr_table(public_data):
    run = diabgpu.train(
        public_data / "ehr100k.csv", recipe="enrichment", only=["baseline", "enriched"]
    )
    aucs = {name: c["test"]["roc_auc"] for name, c in run.metrics["candidates"].items()}
    assert aucs["baseline"] == pytest.approx(0.962, abs=0.004)
    assert 0.976 < aucs["enriched"] < 0.985


def test_a_value_between_recorded_ones_gets_a_risk_between_theirs():
    rng, recorded = np.random.default_rng(0), [80, 90, 100, 126, 140, 160, 200, 240, 300]
    glucose = rng.choice(recorded, 20_000, p=np.array([9, 9, 9, 8, 8, 8, 4, 1, 1]) / 57)
    risk = np.select([glucose < 126, glucose > 200], [0, 1], 0.1)
    columns = {"glucose": glucose, "age": rng.uniform(20, 80, 20_000)}
    frame = pl.DataFrame({**columns, "diabetes": rng.random(20_000) < risk})
    run = diabgpu.train(frame, recipe="enrichment", only="enriched")
    values = np.arange(74, 312)
    risks = run.predict(pl.DataFrame({"glucose": values, "age": 50}))["risk"].to_numpy()
    at_recorded = risks[np.searchsorted(values, recorded)]
    after = np.searchsorted(recorded, values)
    ends = np.log(at_recorded[[np.maximum(after - 1, 0), np.minimum(after, 8)],])
    assert (np.log(risks) > ends.min(axis=0) - 0.2).all()
    assert (np.log(risks) < ends.max(axis=0) + 0.2).all()
