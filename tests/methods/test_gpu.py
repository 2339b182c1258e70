"""Run only where a GPU is found."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from diabgpu.device import pick_device, to_host
from diabgpu.options import parse
from diabgpu.recipe import Candidate
from diabgpu.stages.classify.base import LEARNERS
from diabgpu.stages.prepare import Preparer

DEVICE = pick_device()
pytestmark = pytest.mark.skipif(DEVICE.kind != "gpu", reason=DEVICE.reason)


def on_gpu(sample, **stages):
    return Preparer(sample.to(DEVICE.xp), 0, DEVICE)(parse(Candidate, stages, "test"))


def test_the_stages_give_the_rows_that_the_cpu_gives(clinic, prepare):
    stages = {
        "clean": {"outliers": "drop"},
        "select": {"method": "rfe", "max_rows": 400},
        "cluster": {},
        "resample": {"method": "smote"},
    }
    gpu, cpu = on_gpu(clinic, **stages), prepare(clinic, **stages)
    assert gpu.selection.kept == cpu.selection.kept
    # Rounding may order two neighbours at equal distances differently.
    assert np.isclose(to_host(gpu.features.dense()), cpu.features.dense()).all(axis=1).mean() > 0.95


@pytest.mark.parametrize("name", sorted(set(LEARNERS) - {"dummy"}))
def test_every_classifier_learns_and_says_where(name, clinic):
    training = on_gpu(clinic)
    fit = LEARNERS[name].fit(training, [{}])
    assert roc_auc_score(clinic.labels, fit.classifier.scores(training.features).get()[0]) > 0.7
    if name in ("random_forest", "naive_bayes", "knn", "linear_svm", "svm"):
        pytest.importorskip("cuml")
        assert fit.device == "gpu"
    if not LEARNERS[name].unsaved:
        features = training.preparation(clinic.table)
        found = fit.classifier.explain(features)
        raw = to_host(fit.classifier.scores(training.features))[0]
        np.testing.assert_allclose(found.values.sum(axis=1) + found.base, raw, atol=1e-3)
