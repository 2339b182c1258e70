"""The command line as a user meets it, mistakes included."""

import json
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest

import diabgpu
from diabgpu.data.synth import synth_frame

QUICK = ("--only", "baseline", "--no-report")


def command(folder, *arguments):
    line = [sys.executable, "-m", "diabgpu", *map(str, arguments)]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    frame = synth_frame(1500, seed=0)
    frame.write_csv(folder / "cohort.csv")
    frame.drop("diabetes").write_csv(folder / "unlabelled.csv")
    frame.filter(diabetes=0).write_csv(folder / "healthy.csv")
    pl.concat([frame.filter(diabetes=0)[:57], frame.filter(diabetes=1)[:3]]).write_csv(
        folder / "few.csv"
    )
    (folder / "typo.toml").write_text("[candidates.a]\nclassify.grid.penality = 'l1'")
    assert command(folder, "train", "cohort.csv", *QUICK).returncode == 0
    return folder


def test_a_run_folder_has_the_promised_shape(trained):
    metrics = json.loads((trained / "runs/cohort/metrics.json").read_text())
    assert (metrics["format"], metrics["selected"]) == (1, "baseline")
    assert metrics["data"]["rows_read"] == metrics["data"]["rows_used"] == 1500
    assert 0 < metrics["threshold"] < 1 and metrics["seconds"]["total"] > 0
    for part in ("cv", "test"):
        values = metrics["candidates"]["baseline"][part]
        assert all(0 < values[name] < 1 for name in ("roc_auc", "pr_auc", "f1", "mcc", "brier"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv"),
        (["unlabelled.csv"], "--target"),
        (["healthy.csv"], "diabetes"),
        (["few.csv"], "Too few cases"),
        ([], "--demo"),
        (["cohort.csv", "--only", "forest"], "baseline, enriched, xgboost"),
        (["cohort.csv", "--recipe", "typo.toml"], "penality"),
        (["cohort.csv", "--threshold", "20"], "between 0 and 1"),
        (["cohort.csv", "--device", "cuda"], "'cpu' or 'gpu', not 'cuda'"),
        (["cohort.csv", "--card", "absent.toml"], "Error: absent.toml: No such file"),
        (["cohort.csv", "--tls", "keys"], "--scheduler"),
        (["cohort.csv", "healthy.csv"], "'healthy.csv' is one argument too many"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(trained, tmp_path, arguments, cause):
    result = command(trained, "train", *arguments, "--out", tmp_path / "run")
    assert result.returncode == 2
    assert cause in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("verb", ["", "train", "submit", "registry promote"])
def test_help_shows_no_python_types(tmp_path, verb):
    shown = command(tmp_path, *verb.split(), "-h").stdout
    assert "Usage" in shown and not re.search(r"<\w+", shown)


def test_synth_replaces_a_file_only_on_request(tmp_path):
    (table := tmp_path / "cohort.csv").write_text("mine")
    line = ("synth", "--rows", 5, "--out", table)
    assert command(tmp_path, *line).returncode == 2
    assert table.read_text() == "mine"
    assert command(tmp_path, *line, "--overwrite").returncode == 0
    assert pl.read_csv(table).height == 5


def test_only_a_run_is_overwritten_and_only_on_request(trained, tmp_path):
    out = shutil.copytree(trained / "runs/cohort", tmp_path / "run")
    options = {"only": "baseline", "report": False, "out": out, "seed": 1}
    before = (out / "metrics.json").read_text()
    with pytest.raises(diabgpu.InputError, match="--overwrite"):
        diabgpu.train(trained / "cohort.csv", **options)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(diabgpu.InputError, match=r"notes\.txt"):
        diabgpu.train(trained / "cohort.csv", overwrite=True, **options)
    assert (out / "metrics.json").read_text() == before
    (out / "notes.txt").unlink()
    diabgpu.train(trained / "cohort.csv", overwrite=True, **options)
    assert (out / "metrics.json").read_text() != before
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("arrays.npz", lambda content: content[:-9], "damaged"),
        ("manifest.json", lambda content: content[:200], "damaged"),
        ("manifest.json", lambda content: content.replace(b'"bmi"', b'"age"'), "damaged"),
        (
            "manifest.json",
            lambda content: content.replace(b'"format": 1', b'"format": 9'),
            "Upgrade",
        ),
    ],
)
def test_a_damaged_model_is_refused(trained, tmp_path, name, damage, cause):
    model = shutil.copytree(trained / "runs/cohort/model", tmp_path / "model")
    (model / name).write_bytes(damage((model / name).read_bytes()))
    result = command(trained, "predict", model, "cohort.csv", "--out", tmp_path / "scores.csv")
    assert result.returncode == 2 and cause in result.stderr
    assert not (tmp_path / "scores.csv").exists()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("diabgpu.cli", "numpy polars pydantic"),
        ("diabgpu.numerics.density, diabgpu.numerics.logistic", "polars dask xgboost pydantic"),
        ("diabgpu.workflows.train", "sklearn xgboost pandas distributed scipy.stats"),
    ],
)
def test_heavy_libraries_are_imported_only_when_needed(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(unwanted.split()) & set(loaded)
