"""What is inferred about each column, and how a user overrides it."""

import re

import numpy as np
import polars as pl
import pytest

from diabgpu.data import delimited
from diabgpu.data.checks import auc_alone
from diabgpu.data.profile import common_levels, profile_table
from diabgpu.data.table import Column, count_codes
from diabgpu.errors import InputError
from diabgpu.workflows.inspect import inspect

RNG = np.random.default_rng(0)
N = 300


def cycle(*cells):
    return [cells[i % len(cells)] for i in range(N)]


def beside(sample, name, cells):
    return sample.select(pl.Series(name, cells), pl.all())


def test_types_hold_for_the_whole_file(load, values, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 4000)
    ages = [*map(str, RNG.integers(1, 90, 5000)), "0.5", ">89"]
    text = "age,diabetes\n" + "".join(f"{age},{i % 2}\n" for i, age in enumerate(ages))
    assert values(load(text).table["age"]) == [float(age.lstrip(">")) for age in ages]


@pytest.mark.parametrize(
    ("cell", "value", "told"),
    [
        (">14", 14, "given as a limit"),
        ("≤ 4.0", 4, "given as a limit"),
        ("NA", None, "Missing values"),
        ("#N/A", None, "Missing values"),
        ("not done", None, "Missing values"),
        ("see note", None, "not a number in %.*line 2"),
        ("48 mmol/mol", None, "not a number in %"),
        ("61", None, "outside the possible 2.5 to 20"),
        ("0", None, "cannot be a measurement"),
        ("999", None, "a code for no value"),
        ("7.2 H", 7.2, ""),
        ("6,1", 6.1, ""),
        ("6.1%", 6.1, ""),
    ],
)
def test_an_odd_cell_leaves_a_lab_a_number(cell, value, told, sample, load, values):
    cells = sample["HbA1c_level"].cast(pl.String).scatter(0, cell)
    cohort = load(sample.with_columns(cells).write_csv())
    assert values(cohort.table["HbA1c_level"]) == [value, *sample["HbA1c_level"][1:]]
    assert re.search(told, "\n".join(cohort.decisions))


def test_a_grouping_mark_is_settled_by_the_file_or_asked_about(load, values, tmp_path):
    def text(other, cell):
        return "x;steps;diabetes\n" + "".join(
            f"{other};{cell};{i % 2}\n1;7;{i % 2}\n" for i in range(9)
        )

    assert values(load(text("2.5", "1,234")).table["steps"])[0] == 1234
    assert values(load(text("2,5", "1,234")).table["steps"])[0] == 1.234
    assert values(load(text("2,5", "1.234")).table["steps"])[0] == 1234
    with pytest.raises(InputError, match=r"'1,234' \(line 2\).*decimals or thousands"):
        load(text("2", "1,234"))
    (schema := tmp_path / "schema.toml").write_text('[columns.steps]\ndecimal = ","')
    assert values(load(text("2", "1,234"), schema=schema).table["steps"])[0] == 1.234


@pytest.mark.parametrize(
    ("name", "cells", "role", "kind"),
    [
        ("PatientID", RNG.permutation(N), "id", None),
        ("MRN", [f"{i:05}" for i in range(N)], "id", None),
        ("ref", np.r_[9000:9100, 1000:1200], "id", None),
        ("ref", [f"AB-{i // 2:05}" for i in range(N)], "id", None),
        ("ref", RNG.integers(10**8, 10**9, N), "id", None),
        ("ref", np.arange(N) // 2 + 4000, "id", None),
        ("hn", RNG.permutation(RNG.integers(10**6, 10**7, N // 4).repeat(4)), "id", None),
        ("Patienten-Nr", RNG.permutation(N) // 4, "id", None),
        ("studyno", RNG.permutation(N) // 4, "id", None),
        ("patient", cycle("inpatient", "outpatient"), "feature", "category"),
        ("node_number", cycle(*[0] * 20, *range(40, 0, -1)), "feature", "number"),
        ("index", RNG.normal(size=N).round(2), "feature", "number"),
        ("mobile", cycle("alone", "aided", "bedbound"), "feature", "category"),
        ("seen", cycle(*range(20240101, 20240129), *range(20240201, 20240229)), "ignore", None),
        ("pt_first_nm", cycle("aa", "bb", "cc"), "ignore", None),
        ("DIQ050", cycle(1, 2, 2, 2, 7, 9), "feature", "category"),
        ("stage", cycle(*["1", "2", "4"] * 15, "3a", "3b"), "feature", "category"),
        ("Raucher", cycle("WAHR", "FALSCH"), "feature", "flag"),
        ("index", range(N), "ignore", None),
        ("Last Name", cycle("aa", "bb", "cc"), "ignore", None),
        ("summary", [f"seen {i} days ago" for i in range(N)], "ignore", "text"),
        ("seen", cycle("31/01/2024", "01/02/2024", "2 Mar 2024"), "ignore", "date"),
        ("visit_date", RNG.integers(45000, 45400, N), "ignore", None),
        ("unit", cycle("A"), "ignore", None),
        ("income", RNG.integers(10_000, 900_000, N), "feature", "number"),
        ("time_in_hospital", RNG.integers(1, 14, N), "feature", "number"),
        ("admission_type_id", cycle(1, 2, 5), "feature", "category"),
        ("ethnicity", cycle(1, 2, 3), "feature", "category"),
        ("reason", cycle(*map(str, range(400, 460)), "V27", "V45", "E909"), "feature", "category"),
        ("band", cycle("<40", "40-50", ">50"), "feature", "category"),
        ("A1Cresult", cycle("None", ">7", ">8", "Norm"), "feature", "category"),
        ("smoker", cycle("Yes", "no", "Y", "unknown"), "feature", "flag"),
        ("smoker", cycle("Yes", "No", "Former"), "feature", "category"),
        ("asthma", cycle("Y", None, None), "feature", "category"),
        ("sex", cycle("F", "M"), "feature", "category"),
        ("crp", cycle(*map(str, range(20)), *["haemolysed"] * 15), "feature", "number"),
    ],
)
def test_roles_and_kinds(name, cells, role, kind, sample, load):
    field = load(beside(sample, name, cells).write_csv()).schema[name]
    assert (field.role, kind and field.kind) == (role, kind)


@pytest.mark.parametrize(
    ("name", "is_missing"),
    [
        *((name, True) for name in ("Glucose", "plas", "SkinThickness", "diastolic_bp")),
        *((name, True) for name in ("Insulin", "Fasting insulin (µIU/mL)", "insu")),
        *((name, False) for name in ("insulin_dose", "Insulin (units/day)", "insulin glargine")),
        *((name, False) for name in ("Pregnancies", "urine_glucose", "num_glucose_tests")),
    ],
)
def test_zero_is_missing_only_where_it_is_impossible(name, is_missing, sample, load, values):
    column = load(beside(sample, name, cycle(0, *range(70, 110)))).table[name]
    assert values(column)[0] == (None if is_missing else 0)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("insulin", cycle(0, 1)),
        ("insulin", cycle(0, 0, *range(10, 80, 2))),
        ("years_with_high_bp", cycle(*range(30))),
        ("glucose_infusion_rate", cycle(*range(30))),
        ("age", cycle(*range(190))),
    ],
)
def test_a_misleading_name_costs_no_values(name, cells, sample, load, values):
    assert values(load(beside(sample.drop("age"), name, cells)).table[name]) == cells


def test_one_slip_does_not_hide_a_measurement(sample, load, values):
    column = load(beside(sample, "glucose_level", [0, 1, *cycle(*range(70, 200))[2:]])).table
    assert values(column["glucose_level"])[:3] == [None, None, 72]


def test_widely_spread_whole_numbers_are_not_ids(load):
    costs = np.random.default_rng(0).integers(0, 1_000_000, 10_000)
    assert load(pl.DataFrame({"cost": costs, "y": np.arange(10_000) % 2})).schema.features


@pytest.mark.parametrize(
    ("name", "cells", "numbers"),
    [
        ("temp", ["36.5 °C", "37 °C", ">41°C"], [36.5, 37, 41]),
        ("wbc", ["7.1 x10^9/L", "12 x10^9/L", "3.3 x10^9/L"], [7.1, 12, 3.3]),
        ("height", ["5'7\"", "6' 0\"", "5 ft 2.5 in"], [67, 72, 62.5]),
        ("drugs", ["None", *map(str, range(1, 15))], list(range(15))),
        ("crp", ["None", *map(str, range(5, 19))], [None, *range(5, 19)]),
        ("albumin", ["neg", *map(str, range(5, 19))], [0, *range(5, 19)]),
    ],
)
def test_written_quantities_are_numbers(name, cells, numbers, sample, load, values, tmp_path):
    frame = beside(sample, name, cycle(*cells))
    inspect(frame, write_schema=(path := tmp_path / "schema.toml"))
    for cohort in (first := load(frame), load(frame, schema=path)):
        assert values(cohort.table[name]) == cycle(*numbers)
    assert values(load(frame, trained=first.schema).table[name]) == cycle(*numbers)


def test_a_named_outcome_outranks_the_last_column(sample, load):
    frame = sample.rename({"diabetes": "diabetes_at_5_years"}).with_columns(smoker="hypertension")
    assert load(frame).schema.target == "diabetes_at_5_years"


def test_blood_pressure_pairs_become_two_numbers(sample, load, values):
    frame = beside(sample, "BP", cycle("120/80", "145 / 95", None))
    for cohort in (first := load(frame), load(frame, trained=first.schema)):
        assert values(cohort.table["BP systolic"])[:3] == [120, 145, None]
        assert values(cohort.table["BP diastolic"])[:3] == [80, 95, None]


def test_mixed_units_stop_the_run(sample, load):
    glucose = pl.col("blood_glucose_level")
    mixed = pl.when(pl.int_range(N) % 3 == 0).then(glucose / 18).otherwise(glucose)
    with pytest.raises(InputError, match="'blood_glucose_level' seems to mix units"):
        load(sample.with_columns(mixed))


@pytest.mark.parametrize(
    ("case", "control"),
    [
        ("Y ", "n"),
        ("tested_positive", "tested_negative"),
        ("b'tested_positive'", "b'tested_negative'"),
        ("Diabetes", "No diabetes"),
        ("diabetic", "healthy"),
        ("Diabetic", "Non-diabetic"),
        ("pos", "neg"),
        ("TRUE", "FALSE"),
        ("1", "-1"),
    ],
)
def test_labels_map_by_meaning(case, control, sample, load):
    labels = pl.col("diabetes").replace_strict({1: case, 0: control}).alias("found at follow-up")
    cohort = load(sample.with_columns(labels).drop("diabetes"))
    assert cohort.labels.tolist() == sample["diabetes"].to_list()


@pytest.mark.parametrize("labels", [(1, 2), (0, 1, 2), ("a", "b"), ("N", "P", "Y")])
def test_other_labels_ask_for_the_positive(labels, sample, load):
    frame = sample.with_columns(diabetes=pl.Series(cycle(*labels)))
    with pytest.raises(InputError, match="--positive"):
        load(frame)
    assert load(frame, positive=labels[-1]).labels.sum() == N // len(labels)
    with pytest.raises(InputError, match="--positive is 'z'"):
        load(frame, positive="z")


def test_several_labels_can_be_positive(sample, load):
    frame = sample.with_columns(diabetes=pl.Series(cycle(0.0, 1.0, 2.0)))
    assert load(frame, positive="1,2").labels.sum() == 200


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop("diabetes"), "No target"),
        (lambda f: f.with_columns(outcome=pl.col("hypertension")), "any of 'diabetes', 'outcome'"),
        (lambda f: f.with_columns(diabetes=0), "only one class"),
        (lambda f: f.with_columns(pl.col("diabetes").replace(0, None)), "a blank is neither"),
        (lambda f: f.select("diabetes"), "No column is left"),
    ],
)
def test_a_table_that_cannot_be_trained_on(change, message, sample, load):
    with pytest.raises(InputError, match=message):
        load(change(sample))


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("diabetes") * -5 + pl.col("age") / 100,
        pl.when(pl.col("diabetes") == 1).then(pl.col("age")),
        pl.col("diabetes").replace_strict({1: "metformin", 0: "nothing"}),
    ],
)
def test_a_column_that_gives_the_outcome_away_stops_the_run(leak, sample, load):
    frame = sample.with_columns(care=leak)
    with pytest.raises(InputError, match=r"'care' alone gives AUC.*--drop 'care'.*--keep 'care'"):
        load(frame)
    assert "care" not in load(frame, drop="care").schema.features
    assert "care" in load(frame, keep="care").schema.features


def test_auc_alone_agrees_with_scikit_learn_and_ignores_rare_codes():
    from sklearn.metrics import roc_auc_score

    labels = RNG.random(4000) < 0.01
    x = (RNG.normal(size=4000) - labels).round(1)
    column = Column.from_numbers("x", x)
    assert auc_alone(column, column.counts(), np.flatnonzero(labels)) == pytest.approx(
        roc_auc_score(labels, -x)
    )
    codes = Column("dx", np.arange(2000).astype(str), np.arange(4000) // 2)
    assert auc_alone(codes, codes.counts(), np.flatnonzero(labels)) < 0.6


def test_a_lab_that_few_patients_had_leaves_no_value_in_the_profile(sample, load):
    frame = beside(sample, "lab", [41.37, 52.1, *[None] * (N - 2)])
    lab = profile_table(load(frame).table)["lab"]
    assert (lab.mean, lab.spread, lab.bounds, lab.edges) == (0, 0, None, ())


def test_inspect_counts_the_ids_of_a_large_table():
    frame = pl.select(mrn=pl.format("P{}", pl.int_range(60_000) // 2), y=pl.int_range(60_000) % 2)
    assert inspect(frame).columns[0].distinct == 30_000


def test_many_codes_become_few_columns():
    counts = np.arange(700)
    assert common_levels(counts.astype(str), counts) == tuple(map(str, range(670, 700)))
    assert common_levels(np.array(["a", "b"]), np.array([50, 4])) == ("a",)


def test_the_written_schema_reads_alike_and_can_be_edited(sample, load, content, values, tmp_path):
    frame, path = beside(sample, "HbA1c [%] b", cycle(0.0, 5.5, 6.5)), tmp_path / "schema.toml"
    found = inspect(frame, write_schema=path)
    assert found.columns[0].missing == pytest.approx(1 / 3)
    assert content(load(frame, schema=path)) == content(load(frame))
    with pytest.raises(InputError, match="exists"):
        inspect(frame, write_schema=path)

    path.write_text(
        'positive = 0\n[columns]\nage = {valid = [0, 80]}\nbmi = {role = "ignore"}\n'
        'smoking_history = {missing = ["No Info"]}\ngender = {role = "ignore"}'
    )
    cohort = load(frame, schema=path, keep="gender")
    assert cohort.labels.sum() == (sample["diabetes"] == 0).sum()
    assert values(cohort.table["age"]) == [age if age <= 80 else None for age in sample["age"]]
    assert "no info" not in cohort.table["smoking_history"].levels
    assert {"gender", "bmi"} & set(cohort.schema.features) == {"gender"}
    for text, message in (("[columns.agee]", "Did you mean 'age'"), ("rol = 1", "unknown key")):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            load(frame, schema=path)


def test_inspect_says_what_would_stop_training(sample):
    assert "No target" in inspect(sample.drop("diabetes")).obstacles[0]
    assert "'copy' alone" in inspect(sample.with_columns(copy="diabetes")).obstacles[0]
    assert "Training would stop\n- No target" in repr(inspect(sample.drop("diabetes")))


def test_a_saved_schema_reads_another_file_as_training_did(sample, load, content):
    first = load(sample)
    words = pl.col("diabetes").replace_strict({1: "Yes", 0: "No"})
    other = sample.with_columns(words, extra=1)[:, ::-1].rename(str.upper)
    text = other.write_csv(separator=";", decimal_comma=True)
    again = load(text, trained=first.schema)
    assert content(again) == content(first)
    assert again.schema == first.schema
    assert again.patient_hashes.tolist() == first.patient_hashes.tolist()
    renamed = sample.with_columns(pl.col("diabetes") + 1).rename({"diabetes": "dm"})
    assert content(load(renamed, trained=first.schema, target="dm", positive=2)) == content(first)
    with pytest.raises(InputError, match="'diabetes' has '2'"):
        load(sample.with_columns(pl.col("diabetes") + 1), trained=first.schema)


def test_sex_and_age_are_subgroups_even_when_dropped(sample, load):
    cohort = load(sample, drop="gender", subgroup="smoking_history")
    assert set(cohort.subgroups.names) == {"gender", "age", "smoking_history"}
    assert "gender" not in cohort.table.names


def test_full_precision_is_kept(load):
    x = np.r_[RNG.normal(size=99_000), 1 + np.arange(500) * 1e-15, [0.0, -0.0] * 250]
    column = load(pl.DataFrame({"x": x, "y": np.arange(len(x)) % 2}).write_csv()).table["x"]
    assert np.array_equal(column.levels, np.unique(x))
    assert np.array_equal(column.levels[column.codes], x)


@pytest.mark.parametrize("n_codes", [1, 3, 256, 300])
@pytest.mark.parametrize("step", [1, 2])
def test_long_columns_are_counted_as_numpy_counts_them(n_codes, step):
    codes = np.random.default_rng(0).integers(min(n_codes, 256), size=400_001, dtype=np.uint8)[
        ::step
    ]
    assert count_codes(codes, n_codes).tolist() == np.bincount(codes, minlength=n_codes).tolist()


@pytest.mark.parametrize("decimals", [0, 2, 12])
@pytest.mark.parametrize("missing", [0, 0.2, 1])
def test_numbers_are_coded_without_loss(decimals, missing):
    rng = np.random.default_rng(0)
    values = np.where(
        rng.random(90_000) < missing, np.nan, rng.normal(0, 20, 90_000).round(decimals)
    )
    column = Column.from_numbers("x", values)
    np.testing.assert_array_equal(column.levels, np.unique(values[~np.isnan(values)]))
    np.testing.assert_array_equal(np.append(column.levels, np.nan)[column.codes], values)
