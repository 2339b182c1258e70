import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diabgpu.data.profile import profile_table
from diabgpu.data.splits import assign_folds, hold_out
from diabgpu.data.synth import synth_frame, true_risk
from diabgpu.data.table import Column, Table
from diabgpu.data.units import find_units, first_equal, join_units
from diabgpu.errors import InputError

VISITS = synth_frame(3000, seed=1, ids=True, dates=True)


def is_divided(keys, parts):
    return pl.DataFrame({"k": keys, "p": parts}).unique()["k"].is_duplicated().any()


@pytest.mark.parametrize("options", [{}, {"drop": "patient_id"}, {"group": "PATIENT ID"}])
def test_a_patient_stays_on_one_side_and_classes_are_even(options, load):
    cohort = load(VISITS, **options)
    split = hold_out(cohort, 0.25, seed=0)
    labels = cohort.labels[split.train]
    folds = assign_folds(labels, split.units, 5, seed=1)
    assert not is_divided(VISITS["patient_id"], split.test)
    assert not is_divided(VISITS["patient_id"].filter(split.train), folds)
    assert cohort.labels[split.test].sum() == pytest.approx(cohort.labels.sum() / 4, abs=3)
    assert split.test.sum() == pytest.approx(750, abs=6)
    assert np.ptp(np.bincount(folds, labels)) <= 4
    assert not np.array_equal(folds, assign_folds(labels, split.units, 5, seed=2))
    assert np.array_equal(split.test, hold_out(cohort, 0.25, seed=0).test)


def test_equal_rows_stay_together_unless_they_are_coincidence(load, sample):
    drawn = np.random.default_rng(0).integers(0, 300, 1000)
    assert not is_divided(drawn, hold_out(load(sample[drawn]), 0.25, 0).test)
    flags = np.random.default_rng(0).integers(0, 2, (4, 1000)).astype(float)
    assert find_units(Table(tuple(Column.from_numbers("x", x) for x in flags)), None) is None


def test_chance_twins_do_not_merge_clinics(load, sample):
    frame = pl.concat([sample] * 2).with_columns(clinic=pl.int_range(600) % 13)
    split = hold_out(load(frame, group="clinic"), 0.25, 0)
    assert not is_divided(frame["clinic"], split.test)
    assert 0.15 < split.test.mean() < 0.35


def test_too_few_cases_or_groups_are_refused():
    with pytest.raises(InputError, match="3 positive training rows"):
        assign_folds((np.arange(60) < 3).astype(np.uint8), None, 5, 0)
    with pytest.raises(InputError, match="in 4 groups"):
        assign_folds(np.arange(400, dtype=np.uint8) % 2, np.arange(400) // 100, 5, 0)
    assert set(assign_folds(np.arange(500) % 2, np.arange(500) // 100, 5, 0)) == set(range(5))


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%d/%m/%Y", "%-m/%-d/%y", "%d.%m.%Y 09:30", "%d %b %Y", "%B %d, %Y", "%Y%m%d"],
)
def test_the_latest_period_is_tested_and_its_patients_leave_training(form, load):
    text = VISITS.with_columns(pl.col("visit_date").dt.strftime(form)).write_csv()
    split = hold_out(load(text, time="visit_date"), 0.25, 0)
    train, test = VISITS.filter(split.train), VISITS.filter(split.test)
    assert VISITS.filter(~split.test)["visit_date"].max() < test["visit_date"].min()
    assert not set(train["patient_id"]) & set(test["patient_id"])
    assert len(test) == pytest.approx(750, abs=5)
    assert f"{3000 - len(train) - len(test)} rows left training" in split.description


def test_dates_that_could_be_either_way_round_are_refused(load, sample, tmp_path):
    frame = sample.with_columns(seen=pl.Series(["01/02/2024", "02/01/2024", "03/01/2024"] * 100))
    with pytest.raises(InputError, match="day first or month first"):
        load(frame, time="seen")
    (schema := tmp_path / "s.toml").write_text('columns.seen.date_format = "%d/%m/%Y"')
    assert load(frame, time="seen", schema=schema).times[:3].tolist() == [2, 0, 1]


def test_the_values_of_given_test_rows_change_nothing_about_training(load, values):
    frame = VISITS.with_columns(
        part=pl.Series(["train", "TRAIN", "Test"] * 1000),
        site=pl.lit("a"),
        hypertension="heart_disease",
    ).drop("patient_id")
    is_test = pl.col("part") == "Test"
    odd = {"bmi": "abc", "age": "0.123", "smoking_history": "aaa", "site": "b", "hypertension": "7"}
    changed = frame.with_columns(
        pl.when(is_test).then(pl.lit(cell)).otherwise(pl.col(name).cast(pl.String)).alias(name)
        for name, cell in odd.items()
    )

    def learned(frame):
        cohort = load(frame.write_csv(), split="part")
        split = hold_out(cohort, 0.25, 0)
        table = cohort.table.take(split.train)
        folds = assign_folds(cohort.labels[split.train], split.units, 5, 0).tolist()
        assert split.test.sum() == 1000
        return cohort.schema, [values(c) for c in table.columns], profile_table(table), folds

    assert learned(changed) == learned(frame)
    with pytest.raises(InputError, match="train and the rest test"):
        load(frame, split="gender")


def test_a_patient_hash_outlasts_order_growth_and_leading_zeros(load):
    numbered = VISITS.with_columns(pl.col("patient_id").str.strip_prefix("P"))
    later = numbered.cast({"patient_id": pl.Int64}).reverse()
    before = load(numbered[:2000].write_csv()).patient_hashes
    assert np.array_equal(load(later).patient_hashes[::-1][:2000], before)
    assert len(set(before)) == numbered[:2000]["patient_id"].n_unique()


@given(st.lists(st.integers(0, 40), min_size=1, max_size=60))
def test_first_equal_is_exact_when_hashes_nearly_collide(keys):
    found = first_equal(np.array(keys, np.uint64))
    expected = [keys.index(key) for key in keys]
    assert (list(range(len(keys))) if found is None else found.tolist()) == expected


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=40))
def test_joined_units_are_connected_components(pairs):
    from scipy.sparse.csgraph import connected_components

    a, b = (np.array([keys.index(key) for key in keys]) for keys in zip(*pairs, strict=True))
    _, component = connected_components((a[:, None] == a) | (b[:, None] == b))
    assert join_units(a, b).tolist() == [component.tolist().index(c) for c in component]


def test_synthetic_labels_follow_the_known_risk():
    frame = synth_frame(300_000, seed=2)
    risk, labels = true_risk(frame), frame["diabetes"].to_numpy()
    assert labels.mean() == pytest.approx(0.085, abs=0.004)
    for rows in np.array_split(np.argsort(risk), 10):
        assert labels[rows].mean() == pytest.approx(risk[rows].mean(), abs=0.008)
    assert frame.head(5).equals(synth_frame(300_000, seed=2).head(5))


@pytest.mark.parametrize(
    "form", ["%m%d%Y", "%d%m%Y", "%Y%m%d", "%m/%Y", "%A, %B %d, %Y", "%d-%b-%y %I.%M.%S %p"]
)
def test_dates_from_databases_keep_their_order(form, sample, load):
    days = pl.datetime(2019, 11, 1) + pl.duration(days=3 * pl.int_range(len(sample)))
    frame = sample.with_columns(seen=days.dt.strftime(form))
    sources = [frame.write_csv()]
    if frame["seen"][0].isdigit():
        sources.append(frame.cast({"seen": pl.Int64}))
    for source in sources:
        times = load(source, time="seen").times.tolist()
        assert times == sorted(times)
        assert len(set(times)) == frame["seen"].n_unique()
