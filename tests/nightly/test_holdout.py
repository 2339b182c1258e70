"""No version is ever judged on a row that it, or its opponent, trained on."""

import polars as pl
import pytest

from diabgpu.data.synth import synth_frame
from diabgpu.workflows import retrain


@pytest.fixture
def splits(monkeypatch):
    """The split of each night, as training received it."""
    seen, fitted = [], retrain.fitted

    def spy(cohort, split, *rest):
        seen.append(split)
        return fitted(cohort, split, *rest)

    monkeypatch.setattr(retrain, "fitted", spy)
    return seen


def sides(site, splits, tables, key):
    """Run a night on each table, reordered. Return all keys trained on, and each night's tested."""
    trained, tested = set(), []
    for seed, table in enumerate(tables):
        table = table.sample(fraction=1, shuffle=True, seed=seed)
        site.night(table)
        trained |= set(table.filter(splits[-1].train).select(key).rows())
        tested.append(set(table.filter(splits[-1].test).select(key).rows()))
    return trained, tested


def test_patients_stay_on_their_side_as_visits_are_added(site, splits, patients):
    visits = patients[:6000].sample(fraction=1, shuffle=True, seed=9)
    trained, tested = sides(site, splits, [visits[:n] for n in (3000, 4000, 6000)], "patient_id")
    assert not trained & set.union(*tested)
    assert len(tested[-1]) / len(trained | tested[-1]) == pytest.approx(0.25, abs=0.025)


@pytest.mark.parametrize("ids", [False, True])
def test_equal_rows_are_never_both_trained_on_and_tested(site, splits, ids):
    rows = synth_frame(3000, seed=1)
    table = pl.concat([rows, rows[:1000]])
    if ids:
        table = table.with_columns(patient_id=pl.format("P{}", pl.int_range(pl.len())))
    trained, tested = sides(site, splits, [table[:3500], table], rows.columns[:-1])
    assert not trained & tested[-1]


def test_few_distinct_rows_are_held_out_copy_by_copy(site, splits):
    table = synth_frame(9000, seed=1).select(
        "hypertension", "diabetes", high=(pl.col("HbA1c_level") > 6.4).cast(pl.Int8)
    )
    counts = []
    for seed, size in enumerate((8000, 9000)):
        rows = table[:size].sample(fraction=1, shuffle=True, seed=seed)
        site.night(rows)
        by_kind = rows.with_columns(test=splits[-1].test).group_by(table.columns)
        counts.append(
            by_kind.agg(pl.col("test").sum(), train=(~pl.col("test")).sum()).sort(table.columns)
        )
    for side in ("train", "test"):
        assert (counts[1][side] >= counts[0][side]).all() and counts[0][side].min() > 0


def test_dropping_a_column_moves_no_row(site, splits):
    table = synth_frame(5000, seed=1)
    site.configure(drop="HbA1c_level")
    site.night(table)
    site.configure(drop="bmi")
    assert site.night().outcome == "promoted"
    site.configure(drop=["HbA1c_level", "blood_glucose_level"])
    assert site.night().outcome == "kept"
    assert (splits[0].test == splits[1].test).all() and (splits[0].test == splits[2].test).all()


def test_another_share_seed_or_time_moves_no_row(site, splits):
    table = synth_frame(4000, seed=1, ids=True, dates=True)
    site.night(table)
    recipe = site.folder / "quick.toml"
    recipe.write_text(recipe.read_text().replace("folds = 3", "folds = 3, test_share = 0.5"))
    site.configure(seed=5, time="visit_date")
    assert "stays 0.25" in " ".join(site.night().notes)
    assert (splits[0].test == splits[1].test).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"group": "age"}, "tells patients apart"), ({"positive": "0"}, "new registry")],
)
def test_another_id_or_outcome_needs_a_new_registry(established, keys, message):
    established.configure(**keys)
    established.rejects(None, message)


def test_an_extract_without_its_ids_is_rejected(established, patients):
    established.rejects(
        patients[:10_600].drop("patient_id"), "tells patients apart by 'patient_id'"
    )


def test_too_few_held_out_cases_fix_no_rule(site, patients):
    site.rejects(patients[:150], "too few to judge")
    assert not (site.registry / "holdout.json").exists()
    assert site.night(patients[:3000]).outcome == "promoted"
