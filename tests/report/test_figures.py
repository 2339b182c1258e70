"""The saved figures, against the same figures computed from the rows by other libraries."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import diabgpu
from diabgpu.analysis.concerns import find_concerns
from diabgpu.report.wording import PerThousand


@pytest.fixture(scope="module")
def tested(run, cohort):
    rows = cohort.filter(part="test")
    return rows.with_columns(run.predict(rows).select("risk", "flag")).to_pandas()


def pick(rows, **wanted):
    return [row for row in rows if wanted.items() <= row.items()]


def test_the_headline_figures_are_those_of_the_test_rows(run, tested):
    chosen = run.metrics["candidates"][run.selected]
    assert chosen["test"]["roc_auc"] == pytest.approx(roc_auc_score(tested.diabetes, tested.risk))
    assert chosen["confusion"]["true_positives"] == (tested.diabetes * tested.flag).sum()
    assert chosen["calibration"]["mean_risk"] == pytest.approx(tested.risk.mean(), abs=1e-5)
    assert run.metrics["data"]["intervals_by"] == "group"


def test_the_paired_difference_is_that_of_the_leaderboard(run):
    (pair,) = run.metrics["comparisons"]
    first, second = (run.metrics["candidates"][pair[key]] for key in ("candidate", "reference"))
    assert pair["candidate"] == run.selected
    assert pair["auc_difference"] == pytest.approx(
        first["test"]["roc_auc"] - second["test"]["roc_auc"]
    )
    assert pair["cv_difference"] == pytest.approx(
        first["cv"]["log_loss"] - second["cv"]["log_loss"]
    )


def test_subgroups_are_measured_on_their_own_test_rows(run, tables, tested):
    group = tested[tested["<script>alert(1)</script>"] == "[red]"]
    (row,) = pick(tables["subgroups"], group="[red]", candidate=run.selected)
    assert (row["rows"], row["cases"]) == (len(group), group.diabetes.sum())
    assert row["roc_auc"] == pytest.approx(roc_auc_score(group.diabetes, group.risk))
    assert row["specificity"] == pytest.approx(
        recall_score(group.diabetes, group.flag, pos_label=0)
    )
    assert {"gender", "age", "HbA1c_level"} <= {row["column"] for row in tables["subgroups"]}


def test_the_calibration_curve_divides_the_test_rows_by_risk(run, tables, tested):
    bands = pick(tables["calibration"], candidate=run.selected)
    ordered, start = tested.sort_values("risk"), 0
    for band in bands:
        part, start = ordered[start : start + band["rows"]], start + band["rows"]
        assert band["mean_risk"] == pytest.approx(part.risk.mean(), abs=1e-5)
        assert band["low"] <= band["case_share"] == pytest.approx(part.diabetes.mean())
    assert (start, len(bands) > 5) == (len(tested), True)


def test_descriptions_agree_with_the_table(tables, cohort):
    cases = cohort.filter(diabetes=1)
    (means,) = pick(tables["means"], column="age")
    assert (means["cases_mean"], means["cases_sd"]) == pytest.approx(
        (cases["age"].mean(), cases["age"].std()), abs=0.05
    )
    (obese,) = pick(tables["characteristics"], group="30 or more (obese)")
    assert obese["cases"] == len(cases.filter(pl.col("bmi") >= 30))
    missing = {row["column"]: row["rows"] for row in tables["missingness"]}
    assert missing == {"age": cohort["age"].null_count(), "bmi": "<10"}
    expected = cohort.to_pandas().corr(numeric_only=True)
    assert len(tables["correlations"]) == 28
    for row in tables["correlations"]:
        assert row["r"] == pytest.approx(expected[row["first"]][row["second"]], abs=0.0051)


def test_the_densities_and_the_transformed_histogram_cover_the_same_rows(run, tables):
    curve, bins = (pick(tables[name], column="ferritin") for name in ("densities", "box_cox"))
    assert sum(row["rows"] for row in bins) == run.metrics["data"]["train_rows"]
    points, share = np.array([row["point"] for row in curve]), 0
    for row in bins[:-1]:
        share += row["rows"] / run.metrics["data"]["train_rows"]
        for fitted in ("mixture", "kde"):
            below = np.array([p[fitted] for p in curve]) * (points < row["high_after"])
            assert np.trapezoid(below, points) == pytest.approx(share, abs=0.04)


def test_explanations_find_the_planted_risk(tables):
    ranked = [row["column"] for row in pick(tables["importance"], view="clinical")]
    assert ranked[0] == "HbA1c_level"
    assert ranked.index("ferritin") > ranked.index("age")
    effect = [row["shap"] for row in pick(tables["effects"], column="HbA1c_level")]
    assert effect[0] < 0 < 3 < effect[-1]
    swarm = pick(tables["beeswarm"], view="clinical", column="HbA1c_level")
    assert swarm[0]["level"] < 0.3 < 0.9 < swarm[-1]["level"]


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        (
            (1960, 2157, 165, 20721),
            "85 are cases. The model flags 164: it finds 78 of the cases, misses 7",
        ),
        ((27, 900, 3, 99070), "0.3 are cases. The model flags 9.27"),
        ((8474, 56789, 26, 34711), "finds 84.7 of the cases, misses 0.3"),
    ],
)
def test_figures_per_thousand_add_up(counts, words):
    keys = ("true_positives", "false_positives", "false_negatives", "true_negatives")
    assert words in str(PerThousand.of(dict(zip(keys, counts, strict=True))))


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        ("test_interval", {"roc_auc": [0.45, 0.6]}, "no better than chance"),
        ("test", {"roc_auc": 0.995}, "rare in real records"),
        ("calibration", {"mean_risk": 0.3, "intercept_interval": [-2, -1]}, "too high"),
        ("calibration", {"slope": 0.5, "slope_interval": [0.4, 0.6]}, "too extreme"),
    ],
)
def test_a_poor_figure_raises_one_concern(run, part, change, words):
    chosen = run.metrics["candidates"][run.selected]
    changed = run.metrics | {"candidates": {run.selected: chosen | {part: chosen[part] | change}}}
    (concern,) = set(find_concerns(changed)) - set(find_concerns(run.metrics))
    assert words in concern


def test_copies_of_rows_do_not_narrow_an_interval(run, cohort):
    once = cohort.head(1000).drop("patient_id", "part")
    found = [diabgpu.evaluate(run.path, rows).metrics for rows in (once, pl.concat([once] * 4))]
    alone, copied = (metrics["candidates"][run.selected]["test_interval"] for metrics in found)
    for metric in ("roc_auc", "sensitivity", "brier"):
        assert copied[metric] == pytest.approx(alone[metric], abs=1e-3)
