"""What a fitted stage keeps must not be one patient's value."""

import json
import re

import numpy as np
import pytest
import xgboost

from diabgpu.stages.classify.base import LEARNERS
from diabgpu.stages.clean import NumberRule


def test_xgboost_cuts_between_values_and_splits_training_rows_as_it_would_at_them(clinic, prepare):
    training = prepare(clinic)
    boosted = LEARNERS["xgboost"].fit(training, [{"trees": 10}]).classifier
    model = json.loads(xgboost.Booster(model_file=bytearray(boosted.boosters[0])).save_raw("json"))
    matrix, column = training.features.dense(), training.features.names.index("bmi")
    cuts = [
        cut
        for tree in model["learner"]["gradient_booster"]["model"]["trees"]
        for cut, split in zip(tree["split_conditions"], tree["split_indices"], strict=True)
        if split == column
    ]
    assert len(cuts) > 10
    assert np.abs(matrix[:, column, None] - cuts).min() > 1e-4
    rows = xgboost.QuantileDMatrix(matrix, training.labels)
    plain = {"objective": "binary:logistic", "base_score": training.labels.mean(), "nthread": 1}
    expected = xgboost.train(plain, rows, 10).inplace_predict(matrix, predict_type="margin")
    np.testing.assert_allclose(boosted.scores(training.features)[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["random_forest", "extra_trees", "decision_tree", "gradient_boosting", "rules"]
)
def test_no_leaf_holds_only_a_few_patients(name, clinic, prepare):
    text = LEARNERS[name].fit(prepare(clinic), [{}]).classifier.model.decode()
    assert min(map(int, " ".join(re.findall("leaf_count=(.*)", text)).split())) >= 5


def test_a_lab_that_two_patients_had_leaves_no_trace(make_sample, prepare):
    lab = np.append([3.21, 7.77], np.full(98, np.nan))
    training = prepare(make_sample({"lab": lab}, np.arange(100) % 2))
    assert training.preparation.rules["lab"] == NumberRule()


def test_no_mixture_component_sits_on_a_lone_outlier(make_sample, prepare):
    values = np.append(np.random.default_rng(0).normal(100, 10, 5000).round(1), 873.1)
    training = prepare(make_sample({"lab": values}, np.arange(5001) % 2), enrich={})
    mixture = training.preparation.densities["lab"].mixture
    assert mixture.sizes[mixture.best_bic.argmin()] > len(mixture.weights)
    assert mixture.weights.min() * len(values) > 4
