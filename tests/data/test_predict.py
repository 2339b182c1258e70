import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import diabgpu
from diabgpu.data import delimited
from diabgpu.data.synth import synth_frame
from diabgpu.errors import InputError
from diabgpu.workflows.reasons import EXPLAIN_ROWS

NAMES = {"HbA1c_level": "HbA1c [%]", "blood_glucose_level": "glucose"}


def cohort(n_rows, seed):
    rng = np.random.default_rng(seed)
    extra = {"weight": rng.normal(78, 16, n_rows).round(), "LOINC:1-2": rng.normal(97, 1, n_rows)}
    return synth_frame(n_rows, seed, ids=True).rename(NAMES).with_columns(**extra)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "run"
    diabgpu.train(cohort(3000, 0), out=path, recipe="enrichment", only="enriched", report=False)
    return path


@pytest.fixture(scope="module")
def scorer(run):
    return diabgpu.load(run)


@pytest.fixture(scope="module")
def patients():
    return cohort(3000, 0).head(60).drop("diabetes")


def test_scores_are_the_models_in_order(scorer, load):
    frame = cohort(3000, 0)
    scores = scorer.predict(frame)
    assert scores.columns == ["patient_id", "risk", "flag", "status", "model"]
    assert scores["patient_id"].equals(frame["patient_id"])
    assert np.array_equal(scores["risk"], scorer.model.score(load(frame).table).risk)


def test_columns_are_bound_by_name(scorer, patients):
    shuffled = patients[:, ::-1].rename(str.upper).with_columns(extra=pl.lit("x"))
    assert scorer.predict(shuffled)["risk"].equals(scorer.predict(patients)["risk"])
    with pytest.raises(InputError, match="lacks 'age', 'bmi'"):
        scorer.predict(patients.drop("age", "bmi"))


@pytest.mark.parametrize(
    ("name", "cell", "status", "is_scored"),
    [
        ("smoking_history", "vape", "smoking_history is a new or rare category", True),
        ("glucose", "600", "glucose beyond the training range, clipped", True),
        ("glucose", "0", "glucose missing", True),
        ("glucose", ">150", "glucose given as a limit", True),
        ("bmi", None, "bmi missing", True),
        ("hypertension", "Yes", "ok", True),
        ("gender", " f", "ok", True),
        ("glucose", "5.5", "not scored: glucose impossible or in another unit", False),
        ("HbA1c [%]", "48", "not scored: HbA1c [%] impossible or in another unit", False),
        ("LOINC:1-2", "999", "not scored: LOINC:1-2 impossible or in another unit", False),
        ("age", "-4", "not scored: age impossible or in another unit", False),
        ("bmi", "inf", "not scored: bmi impossible or in another unit", False),
        ("bmi", "about 30", "not scored: bmi unreadable", False),
    ],
)
def test_one_odd_patient_gets_a_status_alone_or_not(
    name, cell, status, is_scored, scorer, patients
):
    frame = patients.with_columns(patients[name].cast(pl.String).scatter(0, cell))
    scores = scorer.predict(frame)
    assert scores["status"][0] == status
    assert (scores["risk"][0] is not None, scores["flag"][0] is not None) == (is_scored, is_scored)
    assert scores[1:].equals(scorer.predict(patients)[1:])
    assert scores[:1].equals(scorer.predict(frame[:1]))


def test_a_row_with_hardly_any_values_is_not_scored(scorer, patients):
    empty = pl.concat([patients[:1].select("patient_id", "age"), patients], how="diagonal")
    assert scorer.predict(empty)["status"][0].startswith("not scored: too few values")


@pytest.mark.parametrize(
    "change",
    [
        (pl.col("HbA1c [%]") - 2.15) * 10.929,
        pl.col("glucose") / 18,
        pl.col("weight") * 2.2046,
        pl.col("LOINC:1-2") * 2.5,
        pl.col("gender").replace_strict({"Male": 1, "Female": 2}),
    ],
)
@pytest.mark.parametrize("out", ["scores.csv", "scores.parquet"])
def test_a_change_of_unit_is_refused_and_nothing_is_written(change, out, run, patients, tmp_path):
    with pytest.raises(InputError, match="another unit or coding") as raised:
        diabgpu.predict(run, patients.with_columns(change), tmp_path / out)
    assert change.meta.output_name() in str(raised.value)
    assert not list(tmp_path.iterdir())


def test_a_sicker_batch_is_scored(scorer, patients):
    sick = patients.with_columns(pl.col("glucose") * 4, pl.col("HbA1c [%]") + 5, age=84)
    assert scorer.predict(sick)["flag"].to_list() == [1] * len(sick)


def test_later_days_new_clinics_and_a_low_lab_are_scored(tmp_path):
    rng, n = np.random.default_rng(0), 600
    frame = synth_frame(n, 0, dates=True).with_columns(
        study_day=rng.integers(0, 100, n),
        clinic=rng.choice(["north", "south"], n),
        ferritin=rng.uniform(20, 400, n).round(),
    )
    options = {"recipe": "enrichment", "only": "baseline", "report": False}
    run = diabgpu.train(frame, out=tmp_path / "run", time="visit_date", **options)
    later = frame[:40].with_columns(
        pl.col("study_day") + 150, pl.col("clinic") + " annex", frame[:40, -1].scatter(0, 1)
    )
    scores = run.predict(later)
    assert scores["risk"].null_count() == 0
    assert scores["visit_date"].equals(later["visit_date"])


def test_columns_that_selection_left_out_are_not_needed(tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(
        '[candidates.few]\nselect = { method = "rfe", folds = 1, keep = 3 }\n'
        'classify.model = "logistic"'
    )
    frame = synth_frame(1000, 0)
    run = diabgpu.train(frame, out=tmp_path / "run", recipe=recipe, report=False)
    used = list(run.model.pipeline.preparation.rules)
    assert len(used) == 3
    assert run.predict(frame.select(used), explain=True).equals(run.predict(frame, explain=True))


def test_ids_come_back_as_typed_and_never_as_formulas(run, patients, tmp_path):
    ids = ["00123", "1e5", "NA", "-7", "=1+1", "@SUM(A1)", "+cmd", "-2+3"]
    patients[:8].with_columns(patient_id=pl.Series(ids)).write_csv(tmp_path / "in.csv")
    for out in ("out.csv", "out.parquet"):
        diabgpu.predict(run, tmp_path / "in.csv", tmp_path / out)
    written = pl.read_csv(tmp_path / "out.csv", infer_schema=False)["patient_id"].to_list()
    assert written == ids[:4] + [f"'{text}" for text in ids[4:]]
    assert pl.read_parquet(tmp_path / "out.parquet")["patient_id"].to_list() == ids
    with pytest.raises(InputError, match="the table being scored"):
        diabgpu.predict(run, tmp_path / "in.csv", tmp_path / "in.csv")


@pytest.mark.parametrize("out", ["out.csv", "out.csv.gz", "out.parquet"])
def test_batches_and_dialect_change_nothing(out, run, scorer, patients, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 900)
    lines = patients.write_csv(separator=";", decimal_comma=True).splitlines()
    lines[30] = lines[30][:20]
    (tmp_path / "in.csv").write_text("\r\n".join(lines))
    tally = diabgpu.predict(run, tmp_path / "in.csv", tmp_path / out)
    scores = (pl.read_parquet if "parquet" in out else pl.read_csv)(tmp_path / out)
    expected = scorer.predict(patients)
    assert scores["risk"].equals(expected["risk"].scatter(29, None))
    assert scores["patient_id"].equals(patients["patient_id"])
    assert scores["status"][29] == "not scored: fewer cells than the header (line 31)"
    assert (tally.rows, tally.scored) == (60, 59)


def test_pandas_in_gives_pandas_out(scorer, patients):
    frame = patients.to_pandas().set_index("patient_id")
    scores = scorer.predict(frame)
    assert scores.index.equals(frame.index)
    assert scores["risk"].tolist() == scorer.predict(patients)["risk"].to_list()


def test_reasons_name_what_drives_the_risk(scorer, patients):
    frame = patients[:1].with_columns(pl.lit(9.5).alias("HbA1c [%]"), glucose=100, bmi=24, age=45)
    row = scorer.predict(frame, explain=True).row(0, named=True)
    assert row["reason_1"] == "HbA1c [%] = 9.5"
    assert row["effect_1"] > abs(row["effect_2"]) >= abs(row["effect_3"])


def test_each_reason_quotes_its_own_row(scorer):
    frame = cohort(EXPLAIN_ROWS + 50, 1)
    scores = scorer.predict(frame, explain=True)
    assert scores.tail(100).equals(scorer.predict(frame.tail(100), explain=True))
    for patient, score in zip(frame.tail(100).to_dicts(), scores.tail(100).to_dicts(), strict=True):
        for rank in (1, 2, 3):
            name, value = score[f"reason_{rank}"].split(" = ")
            if isinstance(patient[name], str):
                assert value == patient[name].lower()
            else:
                assert float(value) == pytest.approx(patient[name], rel=1e-5)


def test_the_three_commands(tmp_path, run):
    def command(*arguments):
        line = [sys.executable, "-m", "diabgpu", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)

    assert command("synth", "--rows", 50, "--ids", "--out", "c.parquet").returncode == 0
    assert pl.read_parquet(tmp_path / "c.parquet").equals(synth_frame(50, ids=True))
    assert "identifier" in command("inspect", "c.parquet").stdout
    refused = command("predict", run, "c.parquet", "--out", "s.csv")
    assert (refused.returncode, "Traceback" in refused.stderr) == (2, False)
    assert "lacks 'HbA1c [%]'" in refused.stderr
