"""An ordinary night of retraining, and an unchanged one, against a full default `train`."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bench.measure import command, write_results
from bench.tables import Source, main_table, synthetic

REPEATS = 3


def main(size: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sources = [main_table(folder)]
        if size == "full":
            sources.append(synthetic(folder, 1_000_000))
        rows = [compare(source, folder / str(index)) for index, source in enumerate(sources)]
    write_results("nightly", rows, out)


def compare(source: Source, folder: Path) -> dict[str, Any]:
    """Time whole commands, reports included, on a table that has grown by 1% since last night."""
    read = pl.read_csv if source.path.suffix == ".csv" else pl.read_parquet
    table = read(source.path).sample(fraction=1, shuffle=True, seed=0)
    extract, config = folder / "extract.csv", folder / "nightly.toml"
    folder.mkdir()
    config.write_text('data = "extract.csv"\nregistry = "registry"\n')
    table.head(int(0.99 * len(table))).write_csv(extract)
    command("retrain", config)
    shutil.move(folder / "registry", folder / "yesterday")
    table.write_csv(extract)

    times = []
    for _ in range(REPEATS):
        shutil.rmtree(folder / "registry", ignore_errors=True)
        shutil.copytree(folder / "yesterday", folder / "registry")
        train = command("train", extract, "--out", folder / "run", "--overwrite")
        runs = train, command("retrain", config), command("retrain", config)
        times.append([run.seconds for run in runs])
    train_s, night_s, unchanged_s = np.median(times, axis=0).tolist()
    night = json.loads((folder / "registry/decisions/000002.json").read_text())
    pointer = json.loads((folder / "registry/registry.json").read_text())
    return {
        "table": source.name,
        "challenger": pointer["versions"][-1]["model"].rpartition("-")[0],
        "outcome": night["outcome"],
        "searched": night["search"] is not None,
        "train_s": train_s,
        "night_s": night_s,
        "night_over_train": night_s / train_s,
        "unchanged_s": unchanged_s,
    }
