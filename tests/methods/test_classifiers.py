from itertools import combinations
from math import comb

import lightgbm
import numpy as np
import pytest
import treelite
from scipy.special import expit
from sklearn import discriminant_analysis, ensemble, linear_model, svm, tree
from sklearn.metrics import roc_auc_score

from diabgpu.records import decode, encode
from diabgpu.stages.classify.base import LEARNERS
from diabgpu.stages.classify.forests import from_treelite
from diabgpu.stages.classify.trees import SMALLEST_VOTE

SAVED = [name for name, learner in LEARNERS.items() if not learner.unsaved]
LEAVES = {"min_samples_leaf": 5, "random_state": 0}
FORESTS = {"n_estimators": 10, "max_leaf_nodes": 256, **LEAVES}


@pytest.fixture(scope="module")
def training(clinic, prepare):
    return prepare(clinic.take(np.arange(600) < 400))


@pytest.fixture(scope="module")
def held(clinic, training):
    return training.preparation(clinic.table.take(slice(400, None)))


def fit(name, training, **setting):
    if "trees" in LEARNERS[name].parameters.__dataclass_fields__:
        setting = {"trees": 10} | setting
    return LEARNERS[name].fit(training, [setting]).classifier


def vote(raw):
    return (expit(raw.astype(float)) - SMALLEST_VOTE) / (1 - 2 * SMALLEST_VOTE)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", LEARNERS)
def test_every_classifier_learns(name, clinic, training, held):
    scores = fit(name, training).scores(held)
    assert (scores.shape, scores.dtype) == ((1, 200), np.float32)
    auc = roc_auc_score(clinic.labels[400:], scores[0])
    assert auc == 0.5 if name == "dummy" else auc > 0.68


@pytest.mark.parametrize("name", SAVED)
def test_a_stored_classifier_scores_the_same_and_explains_its_scores(name, training, held):
    classifier = fit(name, training)
    stored = decode(*encode(classifier))
    np.testing.assert_array_equal(stored.scores(held), classifier.scores(held))
    found = stored.explain(held)
    np.testing.assert_allclose(
        found.values.sum(axis=1) + found.base, stored.scores(held)[0], atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("random_forest", ensemble.RandomForestClassifier(**FORESTS)),
        ("extra_trees", ensemble.ExtraTreesClassifier(**FORESTS)),
        ("decision_tree", tree.DecisionTreeClassifier(max_leaf_nodes=256, **LEAVES)),
        ("adaboost", ensemble.AdaBoostClassifier(n_estimators=10, random_state=0)),
        ("gradient_boosting", ensemble.GradientBoostingClassifier(n_estimators=10, **LEAVES)),
        ("ridge", linear_model.RidgeClassifier()),
        ("linear_svm", svm.LinearSVC()),
        ("svm", svm.SVC()),
        ("qda", discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.01)),
    ],
)
def test_scores_are_scikit_learns(name, oracle, training, held):
    oracle.fit(training.features.dense(), training.labels)
    raw = fit(name, training).scores(held)[0]
    if hasattr(oracle, "decision_function"):
        np.testing.assert_allclose(raw, oracle.decision_function(held.dense()), atol=1e-5)
    else:
        np.testing.assert_allclose(vote(raw), oracle.predict_proba(held.dense())[:, 1], atol=1e-6)


def test_lightgbm_reads_every_tree_count_off_one_fit(training, held):
    settings = [{"trees": 5}, {"trees": 20}, {"trees": 5, "num_leaves": 4}]
    scores = LEARNERS["lightgbm"].fit(training, settings).classifier.scores(held)
    for row, setting in zip(scores, settings, strict=True):
        oracle = lightgbm.train(
            {
                "objective": "binary",
                "verbose": -1,
                "num_leaves": setting.get("num_leaves", 31),
                "num_threads": 1,
            },
            lightgbm.Dataset(training.features.dense(), training.labels),
            setting["trees"],
        )
        np.testing.assert_allclose(row, oracle.predict(held.dense(), raw_score=True), atol=1e-5)


def test_trees_explain_an_empty_batch(training, held):
    found = fit("random_forest", training).explain(held.take(slice(0)))
    assert found.values.shape == (0, len(held.names))


def test_a_stored_booster_holds_no_columns_extreme(training):
    highest = str(float(training.features.dense()[:, 0].max()))[:8]
    assert highest.encode() not in fit("lightgbm", training).model


def test_a_treelite_forest_converts_without_loss(training, held):
    """cuML hands over its forests in this format."""
    forest = ensemble.RandomForestClassifier(**FORESTS).fit(
        training.features.dense(), training.labels
    )
    converted = from_treelite(treelite.sklearn.import_model(forest))
    expected = forest.predict_proba(held.dense())[:, 1]
    np.testing.assert_allclose(vote(converted.scores(held)[0]), expected, atol=1e-6)


def test_tree_contributions_are_shapley_values(training, held):
    matrix, row = training.features.dense(), held.dense()[0]
    oracle = ensemble.GradientBoostingClassifier(n_estimators=3, random_state=0)
    trees = [member.tree_ for member in oracle.fit(matrix, training.labels).estimators_[:, 0]]

    def expected(nodes, known, node=0):
        sides = nodes.children_left[node], nodes.children_right[node]
        if sides[0] < 0:
            return 0.1 * nodes.value[node, 0, 0]
        if nodes.feature[node] in known:
            return expected(
                nodes, known, sides[int(row[nodes.feature[node]] > nodes.threshold[node])]
            )
        rows = nodes.n_node_samples
        return sum(rows[side] / rows[node] * expected(nodes, known, side) for side in sides)

    n_columns = matrix.shape[1]
    shapley = [
        sum(
            (expected(nodes, {*known, column}) - expected(nodes, known)) / comb(n_columns - 1, size)
            for size in range(n_columns)
            for known in combinations(set(range(n_columns)) - {column}, size)
            for nodes in trees
        )
        / n_columns
        for column in range(n_columns)
    ]
    found = fit("gradient_boosting", training, trees=3).explain(held).values[0]
    np.testing.assert_allclose(found, shapley, atol=1e-9)


@pytest.mark.parametrize("name", ["decision_tree", "random_forest", "lightgbm", "rules"])
def test_trees_with_no_split_can_be_stored(name, make_sample, prepare):
    training = prepare(make_sample({"constant": np.ones(60)}, np.arange(60) % 3 == 0))
    classifier = fit(name, training)
    assert np.ptp(classifier.scores(training.features)) == 0
    assert not classifier.explain(training.features).values.any()


@pytest.mark.parametrize("name", ["lightgbm", "random_forest", "linear_svm"])
def test_balanced_class_weights_raise_the_scores(name, training, held):
    shallow = {} if name == "linear_svm" else {"max_depth": 3}
    settings = [shallow, shallow | {"class_weight": "balanced"}]
    plain, weighted = LEARNERS[name].fit(training, settings).classifier.scores(held)
    assert weighted.mean() > plain.mean() + 0.1
