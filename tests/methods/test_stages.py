import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from diabgpu.errors import InputError
from diabgpu.metrics.tally import tally
from diabgpu.numerics.neighbours import nearest_neighbours
from diabgpu.recipe import Decide, Resample
from diabgpu.stages.decide import fit_decision
from diabgpu.stages.resample import resample

LAB = np.array([*range(10, 30), 90, np.nan])


def values(column):
    return np.append(column.levels, np.nan)[column.codes]


def unscaled(training, table):
    rule = training.preparation.rules["lab"]
    return training.preparation(table).dense()[:, 0] * rule.scale + rule.centre


@pytest.mark.parametrize(("impute", "oracle"), [("mean", np.nanmean), ("median", np.nanmedian)])
def test_imputation(impute, oracle, make_sample, prepare):
    sample = make_sample({"lab": LAB}, np.arange(22) % 2)
    cleaned = unscaled(prepare(sample, clean={"impute": impute}), sample.table)
    np.testing.assert_allclose(cleaned, [*LAB[:-1], oracle(LAB)], rtol=1e-6)


def test_outliers_are_dropped_from_training_but_still_scored(make_sample, prepare):
    sample = make_sample({"lab": LAB, "rare_flag": np.arange(22) == 3}, np.arange(22) % 2)
    training = prepare(sample, clean={"outliers": "drop"})
    np.testing.assert_array_equal(values(training.sample.table["lab"]), np.delete(LAB, 20))
    assert unscaled(training, sample.table)[20] == pytest.approx(90)
    assert training.notes == ("Dropping outliers left 95% of the training rows.",)


def test_dropping_a_whole_class_names_the_remedy(make_sample, prepare):
    with pytest.raises(InputError, match=r'clean\.outliers = "keep"'):
        prepare(make_sample({"lab": LAB}, LAB == 90), clean={"outliers": "drop"})


def test_outliers_are_replaced_by_the_median(make_sample, prepare):
    sample = make_sample({"lab": LAB}, np.arange(22) % 2)
    cleaned = unscaled(prepare(sample, clean={"outliers": "replace"}), sample.table)
    np.testing.assert_allclose(cleaned, [*LAB[:20], 20, 20], rtol=1e-6)


@pytest.mark.parametrize("n_blobs", [2, 3, 5])
def test_clusters_are_the_planted_ones(n_blobs, make_sample, prepare):
    rng = np.random.default_rng(0)
    blobs = rng.integers(n_blobs, size=400)
    points = 12 * np.eye(n_blobs)[blobs] + rng.normal(size=(400, n_blobs))
    sample = make_sample({f"x{i}": x for i, x in enumerate(points.T)}, np.arange(400) % 2)
    training = prepare(sample, cluster={})
    assert training.preparation.clustering.elbow == n_blobs
    assert training.features.sources.count("(cluster)") == n_blobs
    assert adjusted_rand_score(blobs, training.features.blocks[-1].codes) == 1


def test_rows_join_the_nearest_centre_and_labels_play_no_part(clinic, prepare):
    training = prepare(clinic, enrich={"max_components": 2}, cluster={"clusters": 4})
    points = training.preparation.cleaned(clinic.table).dense().clip(-3, 3).astype(float)
    oracle = KMeans(4, n_init=1).fit(points)
    oracle.cluster_centers_ = centres = training.preparation.clustering.centres
    np.testing.assert_array_equal(training.features.blocks[-1].codes, oracle.predict(points))
    relabelled = prepare(type(clinic)(clinic.table, clinic.labels[::-1]), cluster={"clusters": 4})
    np.testing.assert_array_equal(relabelled.preparation.clustering.centres, centres)


def test_no_centre_stands_for_a_few_patients(make_sample, prepare):
    lab = np.append(np.linspace(0, 1, 200), [500] * 20)
    training = prepare(make_sample({"lab": lab}, np.arange(220) % 2), cluster={"clusters": 2})
    assert training.preparation.clustering is None
    assert "none was added" in training.notes[0]


def test_neighbours_are_scikit_learns():
    points = np.random.default_rng(0).normal(size=(700, 6))
    expected = NearestNeighbors(n_neighbors=5).fit(points).kneighbors(return_distance=False)
    np.testing.assert_array_equal(nearest_neighbours(points, 5), expected)


@pytest.mark.parametrize("method", ["oversample", "smote"])
def test_resampling_balances_the_classes_and_fits_nothing_on_new_rows(method, clinic, prepare):
    plain, balanced = prepare(clinic), prepare(clinic, resample={"method": method})
    assert balanced.labels.mean() == 0.5
    assert balanced.sample is clinic
    assert balanced.preparation == plain.preparation
    real, rows = plain.features.dense(), balanced.features.dense()
    np.testing.assert_array_equal(rows[:600], real)
    is_copy = (rows[600:, None] == real[clinic.labels == 1]).all(axis=2).any(axis=1)
    assert is_copy.all() if method == "oversample" else is_copy.mean() < 0.3
    half = prepare(clinic, resample={"method": method, "ratio": 0.5}).labels
    assert half.mean() == pytest.approx(1 / 3, abs=0.002)


def test_smote_stays_between_neighbours_and_keeps_each_type(make_sample, prepare):
    rng = np.random.default_rng(0)
    labels, far = np.arange(1000) < 60, np.arange(1000) % 2 == 1
    columns = {
        "lab": np.where(
            labels, 100 * far + rng.integers(10, size=1000), rng.integers(110, size=1000)
        ),
        "flag": far,
        "site": np.where(far, "north", "south"),
    }
    sample = make_sample(columns, labels)
    made = resample(sample, prepare(sample).preparation, Resample(method="smote"), 0).table
    lab, flag = (values(made[name])[1000:] for name in ("lab", "flag"))
    assert (lab % 100 <= 9).all() and (lab % 1 > 0).any()
    np.testing.assert_array_equal(flag, lab >= 100)
    np.testing.assert_array_equal(made["site"].codes[1000:] == 0, lab >= 100)


def test_smote_judges_a_flag_by_training_rows_and_keeps_missing_cells(make_sample, prepare):
    flag, lab = (
        np.append(np.arange(99) % 2, 7),
        np.where(np.arange(100) < 3, np.nan, np.arange(100)),
    )
    kept = make_sample({"flag": flag, "lab": lab}, np.arange(100) < 6).take(np.arange(99))
    made = resample(kept, prepare(kept).preparation, Resample(method="smote"), 0).table
    assert set(values(made["flag"])) == {0, 1}
    np.testing.assert_array_equal(values(made["lab"])[:99], lab[:99])
    new = values(made["lab"])[99:]
    assert (np.nanmin(new), np.nanmax(new)) == (3, 5)
    assert 0.3 < np.isnan(new).mean() < 0.7


@pytest.mark.parametrize("n_cases", [1, 2, 4])
def test_smote_copes_with_few_cases_and_only_categories(n_cases, make_sample, prepare):
    sample = make_sample({"site": np.array(list("abc") * 20)}, np.arange(60) < n_cases)
    training = prepare(sample, resample={"method": "smote"})
    assert training.labels.mean() == 0.5
    assert "fewer neighbours" in training.notes[0]


def test_smote_bounds_its_search_and_says_so(clinic, prepare):
    training = prepare(clinic, resample={"method": "smote", "max_rows": 100})
    assert training.labels.mean() == 0.5
    assert "at most 100 rows" in training.notes[0]


def test_an_inner_cv_splits_before_it_resamples(make_sample, prepare):
    sample = make_sample({"row": np.arange(200)}, np.arange(200) % 5 == 0)
    for inner, held in prepare(sample, resample={"method": "oversample"}).inner_folds(3):
        assert inner.labels.mean() == 0.5
        assert not held[inner.features.blocks[0].codes].any()


@pytest.mark.parametrize("band", ["flip", "refer"])
def test_a_fixed_band_acts_on_the_raw_probability_and_leaves_risk_alone(band):
    probabilities = np.array([0.1, 0.39, 0.45, 0.55, 0.61, 0.9])
    raw = np.log(probabilities / (1 - probabilities))
    seen = tally(raw, np.array([0, 0, 0, 0, 1, 1]))
    plain, banded = (
        fit_decision(seen, Decide(raw_threshold=0.5, band=b))(raw) for b in (None, band)
    )
    inside = np.array([0, 0, 1, 1, 0, 0], bool)
    np.testing.assert_array_equal(plain.flag, probabilities > 0.5)
    np.testing.assert_array_equal(banded.risk, plain.risk)
    np.testing.assert_array_equal(banded.flag != plain.flag, inside & (band == "flip"))
    assert banded.refer is None if band == "flip" else (banded.refer == inside).all()


def test_a_learned_band_flips_only_what_out_of_fold_scores_show_to_be_wrong():
    raw, spec = np.linspace(-2, 2, 400), Decide(raw_threshold=0.5, band="learned")
    assert fit_decision(tally(raw, raw > 0), spec).band is None
    labels = (raw > 0) ^ ((raw > -0.1) & (raw < 0.3))
    np.testing.assert_array_equal(fit_decision(tally(raw, labels), spec)(raw).flag, labels)
