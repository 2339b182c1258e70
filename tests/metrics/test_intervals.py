import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import average_precision_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.compare import corrected_t_test, holm, wilcoxon
from diabgpu.metrics.intervals import auc_difference, flag_intervals, score_intervals
from diabgpu.metrics.performance import performance
from diabgpu.metrics.reliability import calibration_intercept, calibration_slope
from diabgpu.metrics.scored import ScoredRows
from diabgpu.metrics.tally import tally

SIGMOID = Sigmoid(0.6, -0.9)


def metrics_of(raw, labels):
    counted = tally(raw, labels)
    return performance(counted, SIGMOID, counted.scores > 0)


def intervals_of(raw, labels, patients=None):
    return score_intervals(
        ScoredRows.of(raw, labels, patients), SIGMOID, metrics_of(raw, labels)
    ) | flag_intervals(ScoredRows.of(raw > 0, labels, patients))


def delong(scores, labels):
    """AUCs and their covariance from every case and non-case pair, as DeLong defines them."""
    wins = np.array([np.sign(s[labels == 1, None] - s[labels == 0]) / 2 + 0.5 for s in scores])
    _, n_cases, n_others = wins.shape
    covariance = np.cov(wins.mean(2)) / n_cases + np.cov(wins.mean(1)) / n_others
    return wins.mean((1, 2), dtype=float), covariance


def test_auc_intervals_are_delongs(scored):
    raw, labels = scored
    rival = raw + np.random.default_rng(1).normal(0, 0.5, len(raw))
    aucs, covariance = delong([raw, rival], labels)
    expected = stats.norm.interval(0.95, aucs[0], covariance[0, 0] ** 0.5)
    assert intervals_of(raw, labels)["roc_auc"] == pytest.approx(expected)
    error = ([1, -1] @ covariance @ [1, -1]) ** 0.5
    paired = auc_difference(ScoredRows.of(raw, labels), ScoredRows.of(rival, labels))
    assert (paired.value, paired.error) == pytest.approx((aucs[0] - aucs[1], error))
    assert paired.p_value == pytest.approx(2 * stats.norm.sf(abs(paired.value) / error))
    assert auc_difference(ScoredRows.of(raw, labels), ScoredRows.of(raw, labels)).p_value == 1


def test_proportions_have_wilson_intervals(scored):
    raw, labels = scored
    expected = proportion_confint((raw[labels == 1] > 0).sum(), labels.sum(), method="wilson")
    assert intervals_of(raw, labels)["sensitivity"] == pytest.approx(expected)


@pytest.mark.parametrize("n_visits", [1, 4])
def test_every_interval_agrees_with_a_bootstrap_of_patients(scored, n_visits):
    rng = np.random.default_rng(2)
    raw, labels = (np.repeat(values[:, None], n_visits, 1) for values in scored)
    raw = raw + rng.normal(0, 0.5, raw.shape)
    draws = rng.integers(len(raw), size=(600, len(raw)))
    resampled = [metrics_of(raw[draw].ravel(), labels[draw].ravel()) for draw in draws]
    patients = np.arange(raw.size) // n_visits if n_visits > 1 else None
    found = intervals_of(raw.ravel(), labels.ravel(), patients)
    assert found.keys() == resampled[0].keys()
    for name, (low, high) in found.items():
        spread = np.std([metrics[name] for metrics in resampled])
        assert high - low == pytest.approx(2 * 1.96 * spread, rel=0.1), name
    assert np.mean(found["pr_auc"]) == pytest.approx(
        average_precision_score(labels.ravel(), raw.ravel())
    )


@pytest.mark.parametrize("n_visits", [1, 5])
def test_three_cases_ranked_perfectly_are_not_certainty(n_visits):
    labels = np.repeat(np.arange(12) < 3, n_visits).astype(np.uint8)
    patients = np.arange(len(labels)) // n_visits if n_visits > 1 else None
    found = intervals_of(labels - 0.5, labels, patients)
    three_of_three = pytest.approx(proportion_confint(3, 3, method="wilson"))
    assert found["roc_auc"] == three_of_three
    assert found["sensitivity"] == three_of_three
    assert not found.keys() & {"pr_auc", "f1", "mcc"}


def test_long_samples_get_the_same_intervals_from_coarse_scores(scored, monkeypatch):
    exact = intervals_of(*scored)
    monkeypatch.setattr("diabgpu.metrics.scored.EXACT_ROWS", 0)
    for name, interval in intervals_of(*scored).items():
        assert interval == pytest.approx(exact[name], abs=1e-4)


@pytest.mark.parametrize("grouped", [False, True])
def test_calibration_agrees_with_statsmodels(scored, grouped):
    raw, labels = scored
    patients = np.argsort(np.argsort(raw)) // 5 if grouped else None
    errors = {"cov_type": "HC0"}
    if grouped:
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": patients, "use_correction": False}}
    log_odds, family = SIGMOID.log_odds(raw), sm.families.Binomial()
    oracles = {
        calibration_slope: sm.GLM(labels, sm.add_constant(log_odds), family),
        calibration_intercept: sm.GLM(labels, np.ones(len(raw)), family, offset=log_odds),
    }
    for measure, model in oracles.items():
        found, fit = measure(ScoredRows.of(raw, labels, patients), SIGMOID), model.fit(**errors)
        assert (found.value, found.error) == pytest.approx((fit.params[-1], fit.bse[-1]), abs=1e-6)


def test_separated_or_constant_scores_have_no_calibration_slope(scored):
    _, labels = scored
    for raw in (labels * 1.0, labels * 0.0):
        assert calibration_slope(ScoredRows.of(raw, labels), SIGMOID) is None


@pytest.mark.parametrize("decimals", [0, 8])
def test_wilcoxon_is_exact_with_and_without_ties(decimals):
    differences = np.round(np.random.default_rng(3).normal(1, 2, 9), decimals)
    method = stats.PermutationMethod() if decimals == 0 else "exact"
    expected = stats.wilcoxon(differences[differences != 0], method=method).pvalue
    assert wilcoxon(differences) == pytest.approx(expected)


def test_the_corrected_test_is_a_t_test_with_a_wider_variance():
    differences = np.random.default_rng(4).normal(0.5, 1, 15)
    statistic = stats.ttest_1samp(differences, 0).statistic / (1 + 15 * 0.2 / 0.8) ** 0.5
    assert corrected_t_test(differences, 5) == pytest.approx(2 * stats.t.sf(abs(statistic), 14))


def test_identical_candidates_do_not_differ():
    assert wilcoxon(np.zeros(15)) == corrected_t_test(np.zeros(15), 5) == 1


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.7, 0.02, 0.02, 0.5]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert holm([]) == []
