import json

import polars as pl
import pytest

import diabgpu
from diabgpu.data.synth import synth_frame

RECIPE = """
validation = { folds = 2, repeats = 1 }

[defaults]
select = { method = "mutual_information", keep = 3, folds = 1 }
cluster = { max_clusters = 3 }

[candidates.first]
classify.grid.C = 1

[candidates.second]
classify.grid.C = 0.1
"""


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged")
    (folder / "recipe.toml").write_text(RECIPE)
    frame = synth_frame(1600).with_columns(clinic=pl.int_range(pl.len()) % 8)
    return diabgpu.train(frame, out=folder / "run", recipe=folder / "recipe.toml", group="clinic")


def test_a_shared_selector_and_clustering_are_drawn_once(staged):
    tables = json.loads((staged.path / "tables" / "tables.json").read_text())["tables"]
    kept = {row["column"] for row in tables["selectors"] if row["kept"]}
    assert kept == set(staged.model.pipeline.preparation.rules)
    assert len(tables["selectors"]) == len(staged.metrics["data"]["features"])
    assert [row["clusters"] for row in tables["clusters"]] == [2, 3]
    page = (staged.path / "report.html").read_text(encoding="utf-8")
    assert page.count("kept 3 of 8 columns") == page.count("Clusters of") == 1


def test_a_few_clinics_give_intervals_by_row_and_a_concern(staged):
    low, high = staged.metrics["candidates"]["first"]["test_interval"]["roc_auc"]
    assert high - low > 0.05
    assert any("few values of 'clinic'" in concern for concern in staged.metrics["concerns"])
