import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import diabgpu
from diabgpu.data.synth import synth_frame
from diabgpu.errors import InputError
from diabgpu.recipe import BUILT_IN, load_recipe
from diabgpu.records import digest
from diabgpu.validation.protocol import check_recipe

COMBINED = """
[validation]
repeats = 1
folds = 3

[candidates.combined]
select = { method = "boruta", folds = 1, settings.iterations = 8 }
enrich.max_components = 3
cluster.clusters = 3
resample.method = "smote"
classify = { model = "%s", grid.trees = 15 }
"""


@pytest.fixture
def write(tmp_path):
    def recipe(text):
        (tmp_path / "mine.toml").write_text(text)
        return tmp_path / "mine.toml"

    return recipe


@pytest.mark.parametrize("name", sorted(path.stem for path in BUILT_IN.glob("*.toml")))
def test_built_in_recipes_are_sound(name):
    check_recipe(recipe := load_recipe(name))
    assert recipe.description


def test_candidates_inherit_switch_off_and_multiply(write):
    candidates = load_recipe(
        write("""
        defaults = { clean.impute = "mean", resample.method = "smote" }
        candidates.a = { clean.mark_missing = false, resample.ratio = 0.5 }
        candidates.b = { resample = false, classify.model = ["lda", "knn"] }
        """)
    ).candidates
    assert list(candidates) == ["a", "b-lda", "b-knn"]
    a, b = candidates["a"], candidates["b-knn"]
    assert (a.clean.impute, a.resample.method, a.resample.ratio) == ("mean", "smote", 0.5)
    assert (b.clean.impute, b.resample, b.classify.model) == ("mean", None, "knn")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("validation.fold = 3", "validation.fold"),
        ("defaults = 3", "defaults"),
        ("defaults.resampel.method = 'smote'", "resampel"),
        ("candidates.b.cluster.k = 2", "cluster.k"),
        ("candidates.b.resample.method = 'smite'", "resample.method"),
        ("candidates.b.select.method = 'baruta'", "baruta.*boruta"),
        ("candidates.b.select = { method = 'ga', settings.mutaton = 0.1 }", "mutaton"),
        ("candidates.b.select = { method = 'ga', keep = 2, share = 0.5 }", "'keep' or 'share'"),
        ("candidates.b.classify.model = 'forest'", "forest.*random_forest"),
        ("candidates.b.classify = { model = 'lightgbm', grid.leafs = 3 }", "leafs"),
        ("candidates.b.classify = { draws = 1, grid.C = [1, 2, 3, -4] }", "'C'"),
        ("candidates.b.classify.grid = { C = [] }", "empty"),
        ("candidates.b.classify.screen_rows = 500", "classify.keep"),
        ("candidates.b.enrich.components.bim = 2", "'bim'.*bmi"),
        ("candidates.b.classify.model = ['lda', 'lda']", "two candidates 'b-lda'"),
    ],
)
def test_a_mistake_is_named(line, named, write):
    with pytest.raises(InputError, match=named):
        diabgpu.train(synth_frame(400, seed=0), recipe=write(f"candidates.a = {{}}\n{line}"))


@pytest.mark.parametrize("model", ["xgboost", "lightgbm", "random_forest"])
def test_all_stages_combine_into_a_model_that_saves_and_scores(model, write, tmp_path):
    frame, new = synth_frame(1500, seed=0), synth_frame(300, seed=1)
    run = diabgpu.train(frame, recipe=write(COMBINED % model), out=tmp_path / "run")
    scored = diabgpu.load(run.path).predict(new, explain=True)
    np.testing.assert_array_equal(scored["risk"], run.predict(new)["risk"])
    assert roc_auc_score(new["diabetes"], scored["risk"]) > 0.75
    assert scored["risk"].mean() == pytest.approx(frame["diabetes"].mean(), abs=0.04)


def test_no_stage_learns_from_test_rows_or_depends_on_workers(write):
    part = pl.Series("part", np.where(np.arange(1500) < 1100, "train", "test"))
    frame = synth_frame(1500, seed=0).with_columns(part)
    other = pl.concat([frame[:1100], synth_frame(400, seed=1).with_columns(part[1100:])])
    recipe = write(COMBINED % "lightgbm" + 'clean = { impute = "mean", outliers = "drop" }')
    first, second = (
        diabgpu.train(rows, recipe=recipe, split="part", workers=workers).model
        for rows, workers in ((frame, 1), (other, 2))
    )
    assert digest((first.pipeline, first.decision)) == digest((second.pipeline, second.decision))


@pytest.mark.parametrize(
    ("recipe", "table", "candidate", "auc"),
    [
        ("selection", "pima", "rfe-lightgbm", 0.802),
        ("selection", "diahealth", "cleaned-lightgbm", 0.779),
        ("hybrid", "pima", "deployable-xgboost", 0.80),
        ("correction", "pima", "learned", 0.835),
        ("correction", "ehr100k", "learned", 0.962),
        ("smote-xgboost", "pima", "logistic", 0.835),
    ],
)
def test_public_tables_give_the_known_leak_free_figures(recipe, table, candidate, auc, public_data):
    run = diabgpu.train(public_data / f"{table}.csv", recipe=recipe, only=candidate)
    # Two and a half standard deviations between splits of the small tables.
    spread = 0.005 if table == "ehr100k" else 0.065
    assert run.metrics["candidates"][candidate]["test"]["roc_auc"] == pytest.approx(auc, abs=spread)
