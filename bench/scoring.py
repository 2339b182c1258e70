"""`predict` from Parquet to Parquet, against a bare Polars read and write, and XGBoost alone."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import diabgpu
from bench.measure import command, in_turns, write_results
from bench.tables import synthetic
from diabgpu.data.synth import synth_frame

MODELS = {
    "enriched": {"recipe": "enrichment", "only": "enriched"},
    "xgboost": {"only": "xgboost"},
}


def main(size: str, out: Path) -> None:
    sizes = (1_000_000, 10_000_000) if size == "full" else (1_000_000,)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for model, options in MODELS.items():
            diabgpu.train(synth_frame(100_000), out=folder / model, report=False, **options)
        rows = [_measure(folder, model, n_rows) for model in MODELS for n_rows in sizes]
    write_results("scoring", rows, out)


def _measure(folder: Path, model: str, n_rows: int) -> dict[str, object]:
    data, scores = synthetic(folder, n_rows).path, folder / "scores.parquet"
    calls = [
        lambda: pl.read_parquet(data).write_parquet(scores),
        lambda: diabgpu.predict(folder / model, data, scores),
    ]
    if model == "xgboost":
        calls.append(_trees_alone(folder / model, data))
    bare, ours, *trees = in_turns(calls)
    return {
        "model": model,
        "rows": n_rows,
        "Polars read and write (s)": bare,
        "inplace_predict (s)": sum(trees) or None,
        "predict (s)": ours,
        "ratio": ours / (bare + sum(trees)),
        "command's peak (GB)": command("predict", folder / model, data, "--out", scores).peak_gb,
    }


def _trees_alone(run: Path, data: Path) -> Callable[[], object]:
    """Return a call that runs the saved trees on a ready matrix of the same rows, on all cores."""
    import xgboost

    from diabgpu.data.load import load_cohort
    from diabgpu.options import ReadOptions

    model = diabgpu.load(run).model
    table = load_cohort(data, ReadOptions(), schema=model.schema).table
    matrix = np.ascontiguousarray(model.pipeline.preparation(table).dense())
    booster = xgboost.Booster(model_file=bytearray(next(run.glob("model/*.bin")).read_bytes()))
    return lambda: booster.inplace_predict(matrix)
