"""What earlier releases saved still opens, scores alike, and can be carried on."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import diabgpu
from diabgpu.store.model import FORMAT
from diabgpu.workflows import registry
from tests.nightly.make_stored import STORED
from tests.nightly.site import Site, verdicts

FORMATS = [STORED / f"format-{number}" for number in range(1, FORMAT + 1)]
each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


@each_format
def test_every_stored_model_scores_alike(folder):
    rows = pl.read_parquet(folder / "patients.parquet")[-24:]
    expected = pl.read_csv(folder / "scores.csv").partition_by("path", as_dict=True)
    assert len(expected) == len(list(folder.glob("models/*"))) + 1
    for (path,), then in expected.items():
        now = diabgpu.load(folder / path).predict(rows)
        assert then["risk"].n_unique() > 2, path
        np.testing.assert_allclose(now["risk"], then["risk"], rtol=1e-5, err_msg=path)
        assert now["flag"].to_list() == then["flag"].to_list(), path


@each_format
def test_the_stored_registry_takes_another_night(folder, tmp_path):
    site, table = Site(tmp_path), pl.read_parquet(folder / "patients.parquet")
    shutil.copytree(folder / "registry", site.registry)
    # On its own extract, the old champion has its old AUC only if the same patients are held out.
    stored = json.loads((folder / "registry/decisions/000002.json").read_text())["challenger"]
    again = site.night(table[:1400])
    assert again.aucs["v0002"] == pytest.approx(stored["auc"]["value"], abs=1e-6)
    night = site.night(table)
    assert verdicts(night)["ids"] == "pass" and night.challenger.version in night.aucs
    assert registry.rollback(site.registry).outcome == "rolled back"


def test_a_newer_model_is_refused(tmp_path):
    manifest = shutil.copytree(FORMATS[0] / "models/enriched", tmp_path / "model") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": FORMAT + 1}))
    with pytest.raises(diabgpu.InputError, match="Upgrade diabgpu"):
        diabgpu.load(tmp_path)
