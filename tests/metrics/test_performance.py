import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as oracle
from sklearn.calibration import _sigmoid_calibration

from diabgpu.metrics.calibration import Sigmoid, fit_sigmoid
from diabgpu.metrics.curves import flagged_at, net_benefit, precision_curve, roc_curve
from diabgpu.metrics.performance import performance, roc_auc, undefined_reasons
from diabgpu.metrics.tally import coarse_bins, coarse_scores, coarse_tally, pool, tally

SIGMOID = Sigmoid(0.6, -0.9)


def test_every_metric_agrees_with_scikit_learn(scored):
    raw, labels = scored
    counted, risk = tally(raw, labels), SIGMOID(raw)
    flag = risk >= 0.2
    specificity = oracle.recall_score(labels, flag, pos_label=0)
    assert performance(counted, SIGMOID, SIGMOID(counted.scores) >= 0.2) == pytest.approx(
        {
            "roc_auc": oracle.roc_auc_score(labels, raw),
            "pr_auc": oracle.average_precision_score(labels, raw),
            "accuracy": oracle.accuracy_score(labels, flag),
            "precision": oracle.precision_score(labels, flag),
            "sensitivity": oracle.recall_score(labels, flag),
            "specificity": specificity,
            "f1": oracle.f1_score(labels, flag),
            "mcc": oracle.matthews_corrcoef(labels, flag),
            "brier": oracle.brier_score_loss(labels, risk),
            "log_loss": oracle.log_loss(labels, risk),
            "fpr": 1 - specificity,
            "flagged": flag.mean(),
        }
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-2, 2), st.booleans()), min_size=1), st.integers(-3, 3))
def test_a_metric_is_null_exactly_where_a_reason_is_given(rows, cut):
    counted = tally(*np.array(rows, float).T)
    values = performance(counted, SIGMOID, counted.scores > cut)
    undefined = {name for name, value in values.items() if value is None}
    assert undefined == set(undefined_reasons(counted, counted.scores > cut))


def test_coarse_scores_keep_their_order_and_nine_bits():
    magnitudes = np.geomspace(1e-4, 1e4, 20_000)
    scores = np.concatenate([-magnitudes[::-1], [-0.0, 0.0], magnitudes])
    bins = coarse_bins(scores)
    assert (np.diff(bins) >= 0).all()
    np.testing.assert_allclose(coarse_scores(bins), scores, rtol=2**-9)
    assert coarse_scores(coarse_bins(np.array([-np.inf, np.inf]))).tolist() == [-(2**16), 2**16]


def test_pooled_coarse_tallies_are_the_tally_of_all_rows(scored):
    raw, labels = scored
    pooled = pool(coarse_tally(raw[fold::3], labels[fold::3]) for fold in range(3))
    whole = coarse_tally(raw, labels)
    np.testing.assert_equal(vars(pooled), vars(whole))
    assert roc_auc(pooled) == pytest.approx(oracle.roc_auc_score(labels, raw), abs=1e-4)


def test_the_sigmoid_is_platts(scored):
    raw, labels = scored
    slope, intercept = _sigmoid_calibration(raw.astype(float), labels)
    fitted = fit_sigmoid(tally(raw, labels))
    assert (fitted.slope, fitted.intercept) == pytest.approx((-slope, -intercept), abs=1e-4)


def test_folds_that_agree_on_a_constant_give_no_extreme_risk_to_a_final_fit_that_varies():
    labels = np.arange(1000) % 2
    fitted = fit_sigmoid(tally(np.where(labels, -1e-4, 1e-4), labels))
    assert fitted(np.array([-1.0, 1.0])) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("kind", ["separated", "constant", "reversed", "huge"])
def test_hard_scores_still_get_an_increasing_sigmoid_at_the_prevalence(scored, kind):
    raw, labels = scored
    raw = {"separated": 1.0 * labels, "constant": 0 * raw + 0.1, "reversed": -raw}.get(
        kind, raw * 1e6
    )
    fitted = fit_sigmoid(tally(raw, labels))
    assert 0 < fitted.slope < np.inf
    assert fitted(raw).mean() == pytest.approx(labels.mean(), abs=2e-3)


def test_curves_agree_with_scikit_learn(scored):
    raw, labels = scored
    counted, grid = tally(raw, labels), np.linspace(0.013, 0.987, 40)
    rates, sensitivities, _ = oracle.roc_curve(labels, raw)
    np.testing.assert_allclose(roc_curve(counted, grid), np.interp(grid, rates, sensitivities))
    precisions, recalls, _ = oracle.precision_recall_curve(labels, raw)
    expected = [precisions[recalls >= wanted][-1] for wanted in grid]
    np.testing.assert_allclose(precision_curve(counted, grid), expected)


def test_net_benefit_is_the_mean_gain_of_each_flagged_patient(scored):
    raw, labels = scored
    risks = np.array([0.01, 0.2, 0.5, 0.9999])
    expected = [np.mean((SIGMOID(raw) >= p) * np.where(labels, 1, -p / (1 - p))) for p in risks]
    flagged = flagged_at(tally(raw, labels), SIGMOID, risks)
    np.testing.assert_allclose(net_benefit(*flagged, len(raw), risks), expected)
