import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, mutual_info_score

from diabgpu.device import Device
from diabgpu.numerics.additive import SubsetModels
from diabgpu.recipe import Candidate, Select
from diabgpu.stages.prepare import Preparer
from diabgpu.stages.select.base import SELECTORS
from diabgpu.stages.select.ranking import mutual_information

PLANTED = {"straight", "u_shaped", "category"}


@pytest.fixture(scope="module")
def planted(make_sample):
    rng, n_rows = np.random.default_rng(1), 1200
    columns = {f"noise{index}": rng.normal(size=n_rows) for index in range(8)}
    columns |= {name: rng.normal(size=n_rows) for name in ("straight", "u_shaped")}
    columns |= {name: rng.choice(list("abcd"), n_rows) for name in ("category", "noise_category")}
    log_odds = 1.5 * columns["straight"] + columns["u_shaped"] ** 2 - 2.5
    return make_sample(
        columns, rng.logistic(size=n_rows) < log_odds + 2 * (columns["category"] == "b")
    )


@pytest.mark.parametrize("method", SELECTORS)
def test_planted_columns_are_found_and_score_highest(method, planted, prepare):
    training = prepare(planted, select={"method": method, "folds": 3})
    found = training.selection
    assert PLANTED <= set(found.kept) < set(found.columns)
    assert {found.columns[place] for place in np.argsort(-found.scores)[:3]} == PLANTED
    assert found.frequency[np.isin(found.columns, list(PLANTED))].min() == 1
    if method not in ("shap", "mutual_information"):
        assert len(found.kept) <= 7
    assert set(training.features.sources) == set(found.kept)
    assert training.features.sources.count("category") == 4


@pytest.mark.parametrize("size", [{"keep": 3}, {"share": 0.25}])
@pytest.mark.parametrize("method", ["rfe", "mutual_information"])
def test_a_fixed_number_of_columns_is_kept(method, size, planted, prepare):
    found = prepare(planted, select={"method": method, **size}).selection
    assert (set(found.kept), found.agreement) == (PLANTED, 1)


def test_boruta_sees_an_interaction(make_sample, prepare):
    values = np.random.default_rng(0).normal(size=(5, 1000))
    sample = make_sample(dict(zip("abcde", values, strict=True)), values[0] * values[1] > 0)
    assert prepare(sample, select={"method": "boruta", "folds": 1}).selection.kept == ("a", "b")


@pytest.mark.parametrize("method", SELECTORS)
def test_a_table_with_nothing_to_choose_keeps_its_columns(method, make_sample, prepare):
    sample = make_sample({"constant": np.ones(100)}, np.arange(100) % 2)
    training = prepare(sample, select={"method": method, "folds": 1})
    assert training.selection.kept == ("constant",)
    assert f"Selection by {method} chose" in training.notes[0]


def test_boruta_says_when_it_confirms_nothing(make_sample, prepare):
    rows = np.arange(400)
    sample = make_sample({"a": rows // 2 % 10, "b": rows // 20}, rows % 2)
    training = prepare(sample, select={"method": "boruta", "folds": 1})
    assert training.selection.frequency.tolist() == [0, 0]
    assert training.notes == ("Selection by boruta chose no column, so all were kept.",)


def test_searches_share_an_evaluator_and_it_changes_no_result(planted, monkeypatch):
    built, build = [], SubsetModels.__init__
    monkeypatch.setattr(SubsetModels, "__init__", lambda *a: built.append(build(*a)))
    searches = [Candidate(select=Select(method=name, folds=1)) for name in ("ga", "pso", "gwo")]
    *_, shared = map(Preparer(planted, 0, Device()), searches)
    assert len(built) == 1
    alone = Preparer(planted, 0, Device())(searches[-1])
    np.testing.assert_array_equal(alone.selection.scores, shared.selection.scores)


def test_a_large_table_is_sampled_and_says_so(planted, prepare):
    training = prepare(planted, select={"method": "rfe", "max_rows": 500})
    assert "Selection used 500 of 1,200 rows." in training.notes
    assert len(training.labels) == 1200


def test_fitness_is_the_cross_validated_score_of_a_ridge_classifier():
    rng = np.random.default_rng(0)
    matrix, folds = (rng.random((300, 4)) < 0.5).astype(float), np.arange(300) % 3
    labels = (matrix[:, 0] + matrix[:, 3] + rng.normal(size=300) > 1.5).astype(np.uint8)
    models = SubsetModels(matrix, np.array([0, 1, 2, 2]), labels, folds)

    shares = matrix.mean(axis=0)
    basis = np.cos(np.pi * np.where(matrix, 1 - shares / 2, (1 - shares) / 2))[:, [0, 2, 3]]
    weights, targets = (150 / np.bincount(labels))[labels], 2.0 * labels - 1
    predicted = np.empty(300)
    for held in (folds == fold for fold in range(3)):
        ridge = Ridge(alpha=4).fit(basis[~held], targets[~held], weights[~held])
        predicted[held] = ridge.predict(basis[held])
    subset = np.array([True, False, True])
    explained = 1 - np.average((predicted - targets) ** 2, weights=weights)
    assert models.fitness(subset, "squared_error") == pytest.approx(explained, abs=1e-6)
    accuracy = balanced_accuracy_score(labels, predicted > 0)
    assert models.fitness(subset, "accuracy") == pytest.approx(accuracy)
    by_size, dropped = models.eliminate("squared_error")
    assert dropped[0] == 1
    assert by_size[1] == pytest.approx(explained, abs=1e-6)


def test_mutual_information_is_scikit_learns_less_its_bias():
    rng = np.random.default_rng(0)
    bins = rng.integers(6, size=5000)
    labels = (rng.random(5000) < (bins + 1) / 20).astype(np.uint8)
    expected = mutual_info_score(bins, labels) - 5 / (2 * 5000)
    assert mutual_information(bins, labels, labels.mean()) == pytest.approx(expected)
    favoured = (labels == 1) | (np.arange(5000) < 2000)
    sampled = mutual_information(bins[favoured], labels[favoured], labels.mean())
    assert sampled == pytest.approx(expected, rel=0.2)
