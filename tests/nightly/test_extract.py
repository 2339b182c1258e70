"""What is done with an extract before any challenger counts."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from diabgpu.nightly import extract
from diabgpu.nightly.drift import effect_size
from diabgpu.nightly.history import word_shift
from tests.nightly.site import verdicts

ROW = pl.int_range(pl.len())


def only_added(change, name):
    return pl.when(ROW >= 10_300).then(change).otherwise(pl.col(name)).alias(name)


GLUCOSE = pl.col("blood_glucose_level")
FAULTS = {
    "a unit in added rows": (only_added((GLUCOSE / 18).round(1), "blood_glucose_level"), "glucose"),
    "weight for BMI": (pl.col("bmi") * 2.9, "bmi"),
    "recoded category": (pl.col("smoking_history").replace_strict({}, default="x"), "smoking"),
    "emptied column": (pl.when(ROW % 2 == 0).then(pl.col("bmi")), "'bmi' is missing in 50%"),
    "feed stopped": (only_added(None, "bmi"), "'bmi' is missing in 100% of the added rows"),
    "default filled in": (pl.col("hypertension") * 0, "'hypertension' has the same value"),
    "cases lost": (pl.col("diabetes") * (ROW % 3 == 0), "are cases"),
    "outcomes swapped": (pl.col("diabetes") * -1 + 1, "are cases"),
    "outcomes blank": (pl.when(ROW < 10_300).then(pl.col("diabetes")), "set aside"),
    "outcome leaked": (pl.col("diabetes").alias("heart_disease"), "may record the outcome"),
    "ids dealt anew": (pl.col("patient_id").shuffle(0), "no longer belong"),
    "half the outcomes shuffled": (
        pl.when(ROW % 2 == 0).then(pl.col("diabetes").shuffle(0)).otherwise(pl.col("diabetes")),
        "may not belong to their rows",
    ),
}


@pytest.mark.parametrize(("change", "message"), FAULTS.values(), ids=FAULTS)
def test_a_bad_extract_is_rejected_every_time(established, patients, change, message):
    established.rejects(patients[:11_000].with_columns(change), message)
    established.rejects(None, message)
    assert established.night(patients[:11_000]).outcome in ("promoted", "kept")


def test_noise_in_the_added_outcomes_is_not_promoted(established, patients):
    noisy = patients[:12_500].with_columns(only_added(pl.col("diabetes").shuffle(0), "diabetes"))
    assert established.night(noisy).outcome == "kept"


def test_a_file_cut_beyond_the_old_rows_is_rejected(established, patients):
    established.rejects(patients[:11_000].write_csv().encode()[:-12], "middle of a row|cut")


def test_a_file_that_changes_during_the_read_is_rejected(established, patients, monkeypatch):
    load = extract.load_cohort

    def load_while_exporting(*arguments, **keywords):
        cohort = load(*arguments, **keywords)
        patients[:12_000].write_csv(established.extract)
        return cohort

    monkeypatch.setattr(extract, "load_cohort", load_while_exporting)
    established.rejects(patients[:11_000], "changed while it was being read")


def test_accept_overrides_a_check_and_sets_the_new_baseline(established, patients):
    established.rejects(patients[:8_000], "--accept")
    assert verdicts(established.night(accept=True))["rows"] == "accepted"
    assert verdicts(established.night(patients[:8_100]))["rows"] == "pass"


def test_the_same_file_is_not_even_read(established, monkeypatch):
    monkeypatch.delattr(extract, "load_cohort")
    assert established.night().outcome == "unchanged"
    assert len(established.state.versions) == 2


def test_a_corrected_outcome_is_a_change(established, patients):
    corrected = patients[:10_300].with_columns(pl.col("diabetes") | (ROW < 20).cast(pl.Int8))
    assert established.night(corrected).outcome != "unchanged"


def test_drift_in_added_rows_is_not_drowned_by_old_ones(established, patients):
    gaps = only_added(pl.when(ROW % 5 > 0).then(pl.col("HbA1c_level")), "HbA1c_level")
    table = patients[:11_000].with_columns(only_added(pl.col("bmi") + 6, "bmi"), gaps)
    night = established.night(table)
    found = {(shift.column, shift.kind): shift for shift in night.drift if shift.drifted}
    assert {("bmi", "values"), ("HbA1c_level", "missing")} <= set(found)
    assert ("age", "values") not in found
    assert found["bmi", "values"].after == pytest.approx(table[10_300:]["bmi"].mean(), abs=0.5)
    assert found["HbA1c_level", "missing"].after == pytest.approx(0.2, abs=0.03)
    effects = [shift.effect for shift in night.drift]
    assert effects == sorted(effects, reverse=True)
    assert night.search == "the data have drifted"


def test_a_fresh_sample_is_compared_whole(established, patients):
    night = established.night(patients[20_000:33_000])
    assert not any(shift.added_only or shift.drifted for shift in night.drift)


def test_drift_in_a_category_names_the_level_that_moved(established, patients):
    smokers = patients[10_300:10_600].with_columns(smoking_history=pl.lit("current"))
    added = pl.concat([smokers, patients[10_600:11_200]])
    shift = established.night(pl.concat([patients[:10_300], added])).drift[0]
    assert (shift.column, shift.level) == ("smoking_history", "current")
    assert shift.after == pytest.approx((added["smoking_history"] == "current").mean(), abs=0.05)
    assert word_shift(shift).startswith("'current' from ")


def test_a_new_threshold_that_the_gates_block_says_how_to_insist(established):
    established.configure(threshold="flagged=0.02")
    night = established.night()
    assert night.outcome == "kept" and "v0003 --force" in night.notes[-1]


def test_scores_drift_with_the_labs(established, patients):
    night = established.night(patients[:10_300].with_columns(pl.col("HbA1c_level") + 0.5))
    assert {s.kind for s in night.drift if s.drifted} == {"values", "scores"}


def test_the_effect_is_cohens_h_and_about_a_shift_in_deviations():
    from statsmodels.stats.proportion import proportion_effectsize

    shares = effect_size(np.array([9e8, 1e8]), np.array([7e8, 3e8]))[0]
    assert shares == pytest.approx(proportion_effectsize(0.3, 0.1))
    edges = stats.norm.ppf(np.linspace(0, 1, 11))
    bins = [1e9 * np.diff(stats.norm.cdf(edges, mean)) for mean in (0, 0.5)]
    assert effect_size(*bins)[0] == pytest.approx(0.5, abs=0.02)


def test_chance_alone_is_rarely_drift():
    rng, shares = np.random.default_rng(0), np.full(10, 0.1)
    draws = [(rng.multinomial(5000, shares), rng.multinomial(100, shares)) for _ in range(2000)]
    assert sum(effect_size(*pair)[1] for pair in draws) <= 6
