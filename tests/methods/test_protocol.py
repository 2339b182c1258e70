from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from diabgpu.cluster.runner import open_runner
from diabgpu.cluster.tasks import Workload
from diabgpu.device import Device
from diabgpu.errors import InputError
from diabgpu.options import ClusterOptions, parse
from diabgpu.progress import Progress
from diabgpu.recipe import Candidate, Classify, Recipe
from diabgpu.records import digest
from diabgpu.stages.classify.base import LEARNERS, list_settings
from diabgpu.stages.select.base import SELECTORS
from diabgpu.validation.curves import check_analyses, trace_curves
from diabgpu.validation.protocol import check_recipe, compare, pick_winner
from diabgpu.validation.tasks import FitTask, Fold, Job, Rows


def plan(candidates, **validation):
    values = {"validation": {"folds": 3, "repeats": 1} | validation, "candidates": candidates}
    return parse(Recipe, {"name": "test", **values}, "test")


def rows_of(sample, n_folds=3):
    return Rows(sample, sample.assign_folds(n_folds, 0)[None], sample.table, 0)


@contextmanager
def running(rows):
    with open_runner(
        ClusterOptions(), Device(), Workload(rows), None, Progress(quiet=True)
    ) as runner:
        yield runner


def run(sample, candidates, **validation):
    recipe = plan(candidates, **validation)
    with running(rows := rows_of(sample, recipe.validation.folds)) as runner:
        return compare(runner, rows, recipe)


def mean_auc(result):
    return np.mean([fold["roc_auc"] for fold in result.cv.folds])


@pytest.fixture
def fits(monkeypatch):
    """The rows and the number of settings of each fit of XGBoost."""
    seen, learner = [], LEARNERS["xgboost"]

    def fitter(training, settings):
        seen.append((len(training.labels), len(settings)))
        return learner.fitter(training, settings)

    monkeypatch.setitem(LEARNERS, "xgboost", replace(learner, fitter=fitter))
    return seen


def test_selecting_among_400_noise_columns_gives_chance(make_sample, prepare):
    noise = np.random.default_rng(0).normal(size=(400, 120))
    sample = make_sample({f"x{i}": x for i, x in enumerate(noise)}, np.arange(120) % 2)
    quick = {name: {"iterations": 3} for name in ("ga", "pso", "gwo", "boruta")}
    selects = {
        name: {"method": name, "folds": 1, "keep": 20, "settings": quick.get(name, {})}
        for name in SELECTORS
    }
    results, failures = run(sample, {name: {"select": spec} for name, spec in selects.items()})
    assert not failures
    assert {name: mean_auc(r) for name, r in results.items()} == pytest.approx(
        dict.fromkeys(SELECTORS, 0.5), abs=0.15
    )
    # The same selection made before the CV is the leak that this test must be able to see.
    narrowed = prepare(sample, select=selects["rfe"]).sample
    assert mean_auc(run(narrowed, {"leaky": {}})[0]["leaky"]) > 0.8


@pytest.mark.parametrize("method", ["oversample", "smote"])
def test_resampling_noise_gives_chance_and_true_risks(method, make_sample):
    noise = np.random.default_rng(0).normal(size=(5, 900))
    sample = make_sample({f"x{i}": x for i, x in enumerate(noise)}, np.arange(900) % 6 == 0)
    candidate = {"resample": {"method": method}, "classify": {"model": "knn"}}
    result = run(sample, {"a": candidate})[0]["a"]
    assert mean_auc(result) == pytest.approx(0.5, abs=0.08)
    assert result.cv.out_of_fold.n_rows == 900
    assert result.test.risk.mean() == pytest.approx(1 / 6, abs=0.03)


@pytest.mark.parametrize(
    "stages",
    [
        *({"select": {"method": name, "folds": 2, "keep": 3}} for name in SELECTORS),
        {"cluster": {"max_clusters": 3}},
        {"resample": {"method": "smote"}},
        {"clean": {"outliers": "drop", "impute": "mean"}},
        {"clean": {"outliers": "replace"}},
    ],
    ids=lambda stages: "-".join(map(str, next(iter(stages.values())).values())),
)
def test_a_folds_held_out_rows_change_nothing_fitted_in_it(stages, clinic, make_sample):
    rows = rows_of(clinic)
    held = rows.folds[0] == 0
    columns = {
        c.name: c.levels[np.where(held, 0, c.codes)]
        if c.is_category
        else np.append(c.levels, np.nan)[c.codes] + 0.37 * held
        for c in clinic.table.columns
    }
    altered = replace(rows, training=make_sample(columns, clinic.labels ^ held))
    task = FitTask(Fold(0, 0), (Job(parse(Candidate, stages, "test"), ({},), True),))
    (first,), (second,) = task.run(rows, Device()), task.run(altered, Device())
    assert digest(first.tallies) != digest(second.tallies)
    assert digest((first.training_tallies, first.selection, first.clustering)) == digest(
        (second.training_tallies, second.selection, second.clustering)
    )


def test_selection_is_reported_for_the_final_fit_and_across_folds(clinic):
    result = run(clinic, {"a": {"select": {"method": "rfe", "keep": 2}}})[0]["a"]
    assert result.selection.kept == tuple(result.pipeline.preparation.rules) == ("glucose", "bmi")
    assert result.kept_in_cv == {"glucose": 1, "bmi": 1, "smoking": 0, "flag": 0, "visits": 0}


def test_a_failed_candidate_is_reported_and_loses_no_other(clinic):
    doomed = {"classify": {"model": "knn", "grid": {"neighbours": 5000}}}
    results, failures = run(clinic, {"doomed": doomed, "sound": {}})
    assert (list(results), list(failures)) == (["sound"], ["doomed"])
    assert "n_neighbors" in failures["doomed"]
    with pytest.raises(InputError, match="doomed"):
        pick_winner({}, failures)


@pytest.mark.parametrize(
    "unsaved",
    [
        {"classify": {"model": "svm"}},
        {"clean": {"outliers": "replace"}},
        {"decide": {"band": "flip"}},
    ],
)
def test_what_cannot_be_saved_may_lead_but_never_wins(unsaved, clinic):
    winner, (concern,) = pick_winner(
        *run(clinic, {"a": unsaved, "b": {"classify": {"model": "dummy"}}})
    )
    assert winner == "b"
    assert "'a' led" in concern
    with pytest.raises(InputError, match="No candidate could be saved"):
        check_recipe(plan({"a": unsaved}))


def test_a_sampled_classifier_says_so_and_still_scores_every_row(clinic):
    result = run(clinic, {"a": {"classify": {"model": "svm", "max_rows": 150}}})[0]["a"]
    assert result.notes == ("The classifier was fitted on 150 of 600 training rows.",)
    assert (result.device, result.pipeline, result.cv.out_of_fold.n_rows) == ("cpu", None, 600)
    assert roc_auc_score(clinic.labels, result.test.raw) > 0.8


def test_draws_are_whole_fits_with_all_their_tree_counts():
    grid = {"trees": [5, 10], "max_depth": [1, 2, 3, 4], "subsample": [0.5, 1]}
    spec = parse(
        Candidate, {"classify": {"model": "xgboost", "grid": grid, "draws": 3}}, ""
    ).classify
    drawn = list_settings(spec, 0)
    assert len(drawn) == 2 * len({(s["max_depth"], s["subsample"]) for s in drawn}) == 6
    assert list_settings(spec, 0) == drawn != list_settings(spec, 1)


def test_a_huge_grid_can_be_drawn_from_but_not_searched_whole():
    grid = {key: [*range(1, 101)] for key in ("max_depth", "gamma", "reg_alpha", "reg_lambda")}
    assert len(list_settings(Classify(model="xgboost", grid=grid, draws=7), 0)) == 7
    with pytest.raises(InputError, match=r"100,000,000 fits.*classify\.draws"):
        list_settings(Classify(model="xgboost", grid=grid), 0)


def test_screening_on_a_sample_rescores_every_fold_with_all_rows(clinic, fits):
    grid = {"trees": [2, 20], "max_depth": 2, "learning_rate": [0.2, 1e-4, 1e-5]}
    screened = {"model": "xgboost", "grid": grid, "keep": 1, "screen_rows": 100}
    cv = run(clinic, {"a": {"classify": screened}})[0]["a"].cv
    assert [(round(rows, -1), n) for rows, n in fits] == [(100, 6)] * 3 + [(400, 2)] * 3 + [
        (600, 1)
    ]
    full = run(clinic, {"a": {"classify": {"model": "xgboost", "grid": grid}}})[0]["a"].cv
    assert (cv.setting, cv.folds) == (full.setting, full.folds)


def test_screening_finishes_with_the_best_settings_only(clinic, fits, monkeypatch):
    monkeypatch.setattr("diabgpu.validation.search.SCREENING_CASES", 1)
    grid = {"trees": 20, "max_depth": 2, "learning_rate": [1e-5, 0.2, 1e-4]}
    cv = run(clinic, {"a": {"classify": {"model": "xgboost", "grid": grid, "keep": 1}}})[0]["a"].cv
    assert [n_settings for _, n_settings in fits] == [3, 1, 1, 1]
    assert (cv.setting["learning_rate"], cv.out_of_fold.n_rows) == (0.2, 600)


def test_candidates_that_differ_only_in_deciding_are_fitted_once(clinic, fits):
    classify = {"model": "xgboost", "grid": {"trees": 5}}
    candidates = {
        str(cut): {"classify": classify, "decide": {"raw_threshold": cut}} for cut in (0.2, 0.5)
    }
    low, high = run(clinic, candidates)[0].values()
    assert len(fits) == 4
    assert low.test.flag.sum() > high.test.flag.sum()


def test_nested_cv_removes_the_optimism_of_choosing_a_setting(make_sample):
    noise = np.random.default_rng(0).normal(size=(4, 150))
    sample = make_sample({f"x{i}": x for i, x in enumerate(noise)}, np.arange(150) % 2)
    candidates = {"a": {"classify": {"model": "knn", "grid": {"neighbours": [*range(1, 40, 3)]}}}}
    plain, nested = (
        run(sample, candidates, metric="roc_auc", inner_folds=inner)[0]["a"] for inner in (None, 3)
    )
    assert mean_auc(nested) < mean_auc(plain) - 0.01
    np.testing.assert_array_equal(nested.test.raw, plain.test.raw)


def test_each_analysis_traces_its_curve(clinic):
    recipe = plan(
        {"a": {"enrich": {"max_components": 2}, "cluster": {"max_clusters": 3, "starts": 1}}}
    )
    with running(rows := rows_of(clinic)) as runner:
        points = trace_curves(runner, recipe, compare(runner, rows, recipe)[0], "a", ["all"])

    def along(analysis, column=None):
        return [p.value for p in points if (p.analysis, p.column) == (analysis, column)]

    assert along("clusters") == [2, 3]
    assert along("components", "glucose") == [1, 2]
    assert along("bandwidth") == [0.1, 0.2, 0.5, 1, 1.5, 2]
    assert along("learning") == pytest.approx([40, 80, 160, 280, 400], abs=2)
    first, *_, last = (p for p in points if p.analysis == "learning")
    assert first.training["roc_auc"] > last.training["roc_auc"]
    assert first.held_out["roc_auc"] < last.held_out["roc_auc"]
    with pytest.raises(InputError, match="needs a candidate with the cluster stage"):
        check_analyses(["clusters"], plan({"a": {}}))


def test_selectors_that_keep_the_same_columns_share_one_fit(clinic, fits):
    def selecting(method, keep):
        return {"select": {"method": method, "keep": keep}, "classify": {"model": "xgboost"}}

    candidates = {
        "shap": selecting("shap", 1),
        "information": selecting("mutual_information", 1),
        "more": selecting("shap", 2),
    }
    together, _ = run(clinic, candidates)
    assert len(fits) == 2 * (3 + 1)
    for name, candidate in candidates.items():
        alone = run(clinic, {name: candidate})[0][name]
        assert digest(together[name].selection) == digest(alone.selection)
        np.testing.assert_array_equal(together[name].test.raw, alone.test.raw)
