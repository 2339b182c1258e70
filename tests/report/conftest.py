import json

import numpy as np
import polars as pl
import pytest

import diabgpu
from diabgpu.data.synth import synth_frame

RECIPE = """
[validation]
repeats = 1

[candidates.baseline]
classify.model = "logistic"

[candidates.enriched]
enrich.max_components = 3
classify.model = "logistic"
"""


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "pair.toml"
    path.write_text(RECIPE)
    return path


@pytest.fixture(scope="session")
def cohort():
    """Repeat visits, a fixed split, hostile names, rare values, and a few missing ones."""
    frame = synth_frame(5000, seed=1, ids=True)
    rng, row = np.random.default_rng(0), pl.int_range(pl.len())
    return frame.with_columns(
        pl.Series("<script>alert(1)</script>", rng.choice(["<b>x</b>", "=1+1", "[red]"], 5000)),
        pl.Series("ferritin", rng.lognormal(4, 0.5, 5000)).scatter(7, 987.654321),
        part=pl.when(pl.col("patient_id").str.slice(1).cast(int) % 5 < 2)
        .then(pl.lit("test"))
        .otherwise(pl.lit("train")),
        gender=pl.when(row % 1000 == 3).then(pl.lit("Rarest")).otherwise("gender"),
        bmi=pl.when(row % 800 != 5).then("bmi"),
        age=pl.when(row % 9 != 0).then("age"),
    )


@pytest.fixture(scope="session")
def run(cohort, recipe, tmp_path_factory):
    card = tmp_path_factory.mktemp("card") / "card.toml"
    card.write_text('funding = "None <at all>."')
    return diabgpu.train(
        cohort,
        out=tmp_path_factory.mktemp("report") / "run",
        recipe=recipe,
        group="patient_id",
        split="part",
        subgroup="<script>alert(1)</script>",
        analysis="learning",
        card=card,
    )


@pytest.fixture(scope="session")
def tables(run):
    return json.loads((run.path / "tables" / "tables.json").read_text())["tables"]


@pytest.fixture(scope="session")
def page(run):
    return (run.path / "report.html").read_text(encoding="utf-8")
