"""Small tables, clashing names and recipes that could be read two ways."""

import numpy as np
import polars as pl
import pytest

import diabgpu
from diabgpu.errors import InputError
from diabgpu.recipe import load_recipe
from diabgpu.validation.protocol import check_recipe


def test_seven_cases_are_enough_for_selectors_and_a_learning_curve(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(200) < 7
    frame = pl.DataFrame({"a": rng.normal(size=200) + labels, "b": rng.normal(size=200)})
    (recipe := tmp_path / "recipe.toml").write_text(
        'validation.repeats = 1\ncandidates.rfe.select.method = "rfe"'
    )
    run = diabgpu.train(
        frame.with_columns(diabetes=labels), recipe=recipe, analysis="learning", out=tmp_path / "r"
    )
    assert not run.metrics["failures"]
    assert pl.read_csv(run.path / "tables" / "analyses.csv")["value"].n_unique() > 1


def test_the_winner_has_the_best_stated_figure_when_a_fold_lacks_the_metric(tmp_path):
    rng = np.random.default_rng(0)
    lab = rng.normal(size=400)
    frame = pl.DataFrame({"lab": lab, "diabetes": rng.logistic(size=400) < lab - 2})
    (recipe := tmp_path / "recipe.toml").write_text(
        """
        validation = { metric = "mcc", folds = 10, repeats = 1 }
        candidates.never.decide.raw_threshold = 0.999
        candidates.seldom.decide.threshold = "flagged=0.03"
        """
    )
    metrics = diabgpu.train(frame, recipe=recipe).metrics
    assert metrics["candidates"]["seldom"]["cv_sd"]["mcc"] is None
    assert metrics["selected"] == "seldom"


def test_a_heavy_penalty_leaves_the_final_fit_calibrated(tmp_path):
    rng = np.random.default_rng(0)
    lab = rng.normal(size=5400)
    frame = pl.DataFrame({"lab": lab, "diabetes": rng.logistic(size=5400) < 2 * lab})
    (recipe := tmp_path / "recipe.toml").write_text(
        'candidates.lasso.classify.grid = { penalty = "l1", C = 0.012 }'
    )
    parts = pl.Series("part", np.repeat(["train", "test"], [400, 5000]))
    metrics = diabgpu.train(frame.with_columns(parts), recipe=recipe, split="part").metrics
    assert metrics["candidates"]["lasso"]["calibration"]["slope"] == pytest.approx(1, abs=0.2)


def test_derived_columns_are_told_from_clinical_ones_of_the_same_name(make_sample, prepare):
    a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    columns = {"a": np.where(c > 1, np.nan, a), "a_gmm_1": b, "a_missing": 1.0 * (c > 0)}
    training = prepare(make_sample(columns, b > 0), clean={"mark_missing": True}, enrich={})
    names, sources = training.features.names, training.features.sources
    assert len(set(names)) == len(names)
    assert all(sources[names.index(name)] == name for name in columns)
    enricher = diabgpu.DensityEnricher().set_output(transform="polars")
    assert "a_gmm_1 (from a)" in enricher.fit_transform(pl.DataFrame(columns)).columns


def test_a_candidates_own_threshold_displaces_an_inherited_raw_one(tmp_path):
    (path := tmp_path / "recipe.toml").write_text(
        """
        defaults.decide.raw_threshold = 0.5
        candidates.own.decide.threshold = "youden"
        candidates.both.decide = { threshold = "youden", raw_threshold = 0.2 }
        """
    )
    recipe = load_recipe(path)
    assert recipe.candidates["own"].decide.raw_threshold is None
    with pytest.raises(InputError, match=r"'both'.*not both"):
        check_recipe(recipe)
