"""Thirty nights of a growing extract, some of them bad."""

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import diabgpu
from diabgpu.data.synth import true_risk
from diabgpu.workflows import registry


def changed_world(rows):
    """Heavier patients, among whom hypertension has come to matter far more."""
    rows = rows.with_columns((pl.col("bmi") + 5).round(2))
    risk = true_risk(rows)
    odds = risk / (1 - risk) * np.exp(4 * rows["hypertension"].to_numpy() - 0.7)
    labels = np.random.default_rng(0).random(len(rows)) < odds / (1 + odds)
    return rows.with_columns(diabetes=pl.Series(labels).cast(pl.Int8))


def test_a_month(site, patients):
    site.configure(only=[])
    table = pl.concat([patients[:17_000], changed_world(patients[17_000:])])
    sizes = {day: 12_000 + 250 * day + 12_000 * (day > 20) for day in range(1, 31)}
    nights = {}

    for day, size in sizes.items():
        extract = table[:size].sample(fraction=1, shuffle=True, seed=day)
        champion = site.state.champion if day > 1 else None
        if day == 4:
            whole = extract.write_csv().encode()
            site.rejects(whole[: len(whole) // 2], "usable rows|middle of a row|ends")
        elif day == 8:
            mmol_per_mol = ((pl.col("HbA1c_level") - 2.15) * 10.929).round()
            site.rejects(extract.with_columns(mmol_per_mol), "HbA1c_level")
        elif day == 12:
            site.rejects(extract.with_columns(pl.col("diabetes").shuffle(1)), "chance")
        elif day == 15:
            site.rejects(extract.drop("bmi"), "bmi")
        elif day == 17:
            nights[day] = site.night(table[: sizes[16]])
        else:
            nights[day] = site.night(extract)
        if day not in nights or nights[day].outcome != "promoted":
            assert site.state.champion == champion
        if day == 24:
            withdrawn = site.state.champion
            restored = registry.rollback(site.registry).champion
            assert restored != withdrawn
        if day == 27:
            assert site.state.champion == restored
            registry.unpin(site.registry)

    outcomes = {day: night.outcome for day, night in nights.items()}
    assert outcomes[1] == "promoted" and outcomes[17] == "unchanged"
    calm = [day for day in nights if 1 < day <= 20 and day != 17]
    assert {outcomes[day] for day in calm} <= {"promoted", "kept"}
    assert sum(outcomes[day] == "promoted" for day in calm) > len(calm) / 2
    assert not any(shift.drifted for day in calm for shift in nights[day].drift)
    assert [day for day in calm if nights[day].search] == [10, 20]

    drifted = nights[21]
    assert (drifted.drift[0].column, drifted.drift[0].drifted) == ("bmi", True)
    assert drifted.search and drifted.outcome == "promoted"
    # The winner is better on patients whom no night has seen.
    future = table[-10_000:]
    old, new = (
        roc_auc_score(future["diabetes"], diabgpu.load(folder).predict(future)["risk"].fill_null(0))
        for folder in (site.registry / "versions" / nights[day].champion for day in (20, 21))
    )
    assert new > old + 0.01

    assert "waiting" in {outcomes[day] for day in (25, 26, 27)}
    assert site.state.champion not in (restored, withdrawn)
    assert site.state.n_decisions == 32
    assert (site.registry / "history.html").read_text().count("decisions/0") == 32
