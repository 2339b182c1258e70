"""Count-table statistics against NumPy, SciPy, scikit-learn and the naive sum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.mixture import GaussianMixture

from diabgpu.numerics.boxcox import MAX_POWER, fit_boxcox
from diabgpu.numerics.counts import moments, quantiles, rounded_bounds
from diabgpu.numerics.density import fit_density
from diabgpu.numerics.kde import LOG_DENSITY_FLOOR, fit_kde
from diabgpu.numerics.mixture import fit_mixture

BANDWIDTHS = (0.1, 0.2, 0.5, 1, 2)
columns = st.lists(st.integers(-500, 5000), min_size=3, max_size=80).filter(
    lambda v: len(set(v)) > 1
)


def counted(rows):
    values, counts = np.unique(np.asarray(rows, float), return_counts=True)
    return values, counts.astype(float)


def density_of(rows, seed=0):
    return fit_density(*counted(rows), range(1, 11), 3, BANDWIDTHS, np.random.default_rng(seed))


def derived(density, values):
    return density.derive(density.boxcox(np.asarray(values, float)))


def mixture_of(rows, sizes, **options):
    points, counts = counted(rows)
    return fit_mixture(points, counts, 0 * points, sizes, 3, np.random.default_rng(0), **options)


def three_humps(n=6000):
    rng = np.random.default_rng(0)
    hump = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    return rng.normal(np.array([-1, 0.4, 1.9])[hump], np.array([0.3, 0.2, 0.35])[hump])


@given(columns)
def test_count_table_statistics_equal_those_of_the_rows(rows):
    table = counted(rows)
    assert moments(*table) == pytest.approx((np.mean(rows), np.std(rows)))
    assert quantiles(*table, [0.25, 0.5, 0.9]) == pytest.approx(np.quantile(rows, [0.25, 0.5, 0.9]))
    low, high = rounded_bounds(*table)
    assert low < min(rows) and max(rows) < high


@pytest.mark.parametrize("decimals", [0, 12])
@pytest.mark.parametrize("shape", [1.5, 4, 30])
def test_boxcox_matches_scipy(shape, decimals):
    rows = (1 + np.random.default_rng(0).gamma(shape, 10, 5000)).round(decimals)
    boxcox = fit_boxcox(*counted(rows))
    expected, power = stats.boxcox(rows)
    assert boxcox.power == pytest.approx(power, abs=0.003)
    assert boxcox(rows) == pytest.approx(stats.zscore(expected), abs=0.01)


def test_mixture_matches_scikit_learn():
    rows = three_humps()
    ours = mixture_of(rows, range(1, 8), tolerance=1e-8, max_steps=400)
    fits = [GaussianMixture(k, tol=1e-7, max_iter=500, random_state=0) for k in (1, 2, 3)]
    bics = [fit.fit(rows[:, None]).bic(rows[:, None]) for fit in fits]
    order = np.argsort(fits[2].means_[:, 0])
    assert ours.means == pytest.approx(fits[2].means_[order, 0], abs=2e-3)
    assert ours.weights == pytest.approx(fits[2].weights_[order], abs=2e-3)
    assert ours.variances == pytest.approx(fits[2].covariances_[order, 0, 0], abs=2e-3)
    assert ours.best_bic[[0, 2]] == pytest.approx([bics[0], bics[2]], rel=1e-3)
    expected = fits[2].predict_proba(rows[:, None])[:, order]
    assert ours.memberships(rows) == pytest.approx(expected, abs=0.01)
    assert (ours.mean_bic >= ours.best_bic - 1e-6).all()


def test_bic_finds_the_number_of_components_at_the_default_tolerance():
    assert len(mixture_of(three_humps(), range(1, 11)).means) == 3
    assert len(mixture_of(np.random.default_rng(1).normal(size=5000), range(1, 11)).means) == 1


@pytest.mark.parametrize("blur", [0.01, 0.07])
def test_the_resolution_widens_only_components_narrower_than_itself(blur):
    points, counts = counted(three_humps())
    exact = mixture_of(three_humps(), [1]).variances
    rng = np.random.default_rng(0)
    assert fit_mixture(points, counts, blur + 0 * points, [1], 3, rng).variances == pytest.approx(
        exact
    )
    humps = fit_mixture(points, counts, blur + 0 * points, [3], 3, rng, tolerance=1e-8)
    assert humps.variances.min() == pytest.approx(max(blur, 0.2**2), rel=0.1)


def test_likelihood_never_drops():
    bics = [mixture_of(three_humps(), [5], tolerance=0, max_steps=n).best_bic[0] for n in range(12)]
    assert (np.diff(bics) <= 1e-6).all() and bics[-1] < bics[0]


@pytest.mark.parametrize("decimals", [1, 12])
def test_kde_matches_the_naive_sum(decimals):
    rows = three_humps(700).round(decimals)
    kde = fit_kde(*counted(rows), (-3, 4), BANDWIDTHS)
    kernels = {h: stats.norm.pdf(rows[:, None], rows, h) for h in BANDWIDTHS}
    left_out = {h: np.log(k.sum(axis=1) - k.diagonal() + 1e-3).sum() for h, k in kernels.items()}
    assert kde.bandwidth == max(left_out, key=left_out.get)
    assert kde(rows) == pytest.approx(np.log(kernels[kde.bandwidth].mean(axis=1)), abs=0.002)


def test_bandwidth_is_chosen_on_held_out_rows():
    assert (
        fit_kde(*counted(stats.norm.ppf(np.arange(1, 100) / 100)), (-4, 4), BANDWIDTHS).bandwidth
        > 0.1
    )


@given(columns, st.floats(-1e6, 1e6))
def test_any_column_gives_finite_features_for_any_value(rows, value):
    density = density_of(rows)
    block = derived(density, [*rows, value])
    assert np.isfinite(block).all()
    assert block[:, 1:-1].sum(axis=1) == pytest.approx(1)
    assert len(density.mixture.means) <= len(set(rows))
    assert (np.diff(density.mixture.means) >= 0).all()


def test_tabulating_moves_a_value_by_at_most_its_stated_bound():
    values = np.sort(np.random.default_rng(0).lognormal(size=50_000))
    density = density_of(values)
    table, rows = density.tabulate(values)
    assert len(table) < 1500
    assert np.abs(table[rows, 0] - density.boxcox(values)).max() <= 1 / 256


def test_variances_do_not_collapse_onto_recorded_values():
    density = density_of([5.5] * 40 + [6.0] * 40 + [7.0] * 20)
    near, on = derived(density, [6.1, 6.0])
    assert density.mixture.variances.min() > 0.01
    assert near[-1] > -5
    assert near[1:-1] == pytest.approx(on[1:-1], abs=0.15)


def test_large_values_keep_their_variance():
    rows = (250_000 + np.random.default_rng(0).normal(0, 2, 4000)).astype(np.float32)
    points = density_of(rows).boxcox(rows.astype(float))
    assert points == pytest.approx(stats.zscore(rows.astype(float)), abs=1e-3)


def test_components_mean_the_same_under_any_seed():
    first, second = (density_of(three_humps() + 9, seed).mixture.means for seed in (1, 2))
    assert first == pytest.approx(second, abs=0.05)


def test_a_column_piled_at_its_ceiling_stays_bounded():
    density = density_of([99] * 900 + [100] * 50 + [98] * 30 + [95] * 15 + [88] * 5)
    assert density.boxcox.power == MAX_POWER
    assert np.abs(derived(density, [999, 0])).max() <= 16


def test_log_density_is_floored_far_from_the_training_values():
    rows = np.append(np.random.default_rng(0).normal(110, 5, 2000).round(), 900)
    assert derived(density_of(rows), [600])[0, -1] >= LOG_DENSITY_FLOOR


@pytest.mark.parametrize("lowest", [0, 60])
def test_a_change_of_unit_changes_nothing(lowest):
    rows = lowest + np.random.default_rng(0).gamma(2, 20, 3000).round()
    scored = np.append(rows, [0, 900])
    expected = derived(density_of(rows), scored)
    assert derived(density_of(rows / 18.016), scored / 18.016) == pytest.approx(expected, abs=1e-6)
