"""Write stored/: small models and a registry, from synthetic rows, with the scores they give.

Run as `python -m tests.nightly.make_stored`. Once a format is released its folder must never be
made again, since later releases are tested against it; a new format gets a new folder.
"""

import shutil
import tempfile
from pathlib import Path

import polars as pl
import tomli_w

import diabgpu
from diabgpu.data.synth import synth_frame
from diabgpu.store.model import FORMAT, save_model
from tests.nightly.site import Site

STORED = Path(__file__).parent / "stored"
SMALL = {"trees": 4, "max_depth": 2}
ENRICH = {"max_components": 3, "bandwidths": [0.5]}

# One for each stored form of a stage or a classifier.
CANDIDATES = {
    "enriched": {"enrich": ENRICH, "clean": {"mark_missing": True}},
    "selected-clustered-refer": {
        "select": {"method": "mutual_information", "keep": 3, "folds": 1},
        "cluster": {"clusters": 2},
        "resample": {"method": "smote"},
        "decide": {"band": "refer"},
    },
    "voting": {
        "classify": {"model": "voting"},
        "decide": {"band": "learned", "raw_threshold": 0.4},
    },
    "stacking": {"classify": {"model": "stacking"}},
    "xgboost": {"classify": {"model": "xgboost", "grid": SMALL}},
    "lightgbm": {"classify": {"model": "lightgbm", "grid": SMALL}},
    "forest": {"classify": {"model": "random_forest", "grid": SMALL}},
}


def patients():
    """Return rows with an id, a category, a flag, numbers and gaps."""
    table = synth_frame(1500, seed=7, ids=True)
    gappy = pl.when(pl.int_range(pl.len()) % 11 > 0).then(pl.col("HbA1c_level"))
    return table.select("patient_id", "gender", "age", "hypertension", gappy, "diabetes")


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "models").mkdir(parents=True)
    table = patients()
    table.write_parquet(folder / "patients.parquet")
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(Path(scratch))
        site.configure(gates={"auc_loss": 0.1, "sensitivity_loss": 0.2})
        assert [site.night(table[:n]).outcome for n in (1300, 1400)] == ["promoted"] * 2
        shutil.copytree(
            site.registry, folder / "registry", ignore=shutil.ignore_patterns(".*", "*.html")
        )
        for metrics in folder.rglob("metrics.json"):
            metrics.write_text(metrics.read_text().replace(f"{scratch}/", ""))
        recipe = Path(scratch, "stored.toml")
        recipe.write_text(tomli_w.dumps({"validation": {"repeats": 1}, "candidates": CANDIDATES}))
        for name in CANDIDATES:
            run = diabgpu.train(table, recipe=recipe, only=name, device="cpu")
            save_model(run.model, folder / "models" / name)

    scores = [
        diabgpu.load(path)
        .predict(table[-24:])
        .select("risk", "flag", path=pl.lit(path.relative_to(folder).as_posix()))
        for path in [*sorted(folder.glob("models/*")), folder / "registry"]
    ]
    pl.concat(scores).write_csv(folder / "scores.csv")


if __name__ == "__main__":
    main(STORED / f"format-{FORMAT}")
