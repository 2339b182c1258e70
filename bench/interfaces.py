"""Every verb, recipe and estimator, by command and from a warm Python process."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import diabgpu
from bench.measure import command, timed, write_results
from bench.tables import MEASURED, public
from diabgpu.recipe import BUILT_IN

RECIPE_ROWS = 10_000
"""The other recipes run up to this size here; `papers` times them on the public tables."""


def main(size: str, out: Path) -> None:
    rows = [_row("--help", None, ("--help",), repeats=5)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for source in public("PIMA", "EHR"):
            line = ("train", source.path, "--out", folder / source.name, "--overwrite")
            rows.append(
                _row(f"train {source.name}", None, line, partial(diabgpu.train, source.path))
            )
        for n_rows in (10**3, 10**6, 10**7) if size == "full" else (10**3, 10**5):
            rows += _verbs(n_rows, folder)
    write_results("interfaces", rows, out)


def _verbs(n_rows: int, folder: Path) -> Iterator[dict[str, Any]]:
    data, run, scores = (
        folder / f"{n_rows}.parquet",
        folder / f"run{n_rows}",
        folder / "out.parquet",
    )
    yield _row("synth", n_rows, ("synth", "--rows", n_rows, "--out", data))
    yield _row("inspect", n_rows, ("inspect", data))
    # `scaling` and `scoring` time the default recipe's XGBoost at these sizes.
    line: tuple[object, ...] = ("train", data, "--only", "enriched", "--out", run)
    yield _row("train --only enriched", n_rows, line, partial(diabgpu.train, data, only="enriched"))
    frame, scorer = pl.read_parquet(data), diabgpu.load(run)
    for flags in ((), ("--explain",)):
        line = ("predict", run, data, "--out", scores, *flags)
        call = partial(scorer.predict, frame, explain=bool(flags))
        yield _row(" ".join(("predict", *flags)), n_rows, line, call)
    line = ("evaluate", run, data, "--out", folder / f"check{n_rows}")
    yield _row("evaluate", n_rows, line, partial(diabgpu.evaluate, run, frame))
    yield _row("report", n_rows, ("report", run))
    config = folder / f"nightly{n_rows}.toml"
    config.write_text(f'data = "{data.name}"\nregistry = "registry{n_rows}"\nonly = "enriched"')
    yield _row("retrain, first night, enriched only", n_rows, ("retrain", config))

    labs, labels = frame.select(MEASURED), frame["diabetes"]
    enricher, classifier = diabgpu.DensityEnricher(), diabgpu.EnrichedLogisticRegression()
    yield _row(
        "DensityEnricher.fit_transform", n_rows, None, lambda: len(enricher.fit_transform(labs))
    )
    yield _row("EnrichedLogisticRegression.fit", n_rows, None, lambda: classifier.fit(labs, labels))
    for recipe in sorted(file.stem for file in BUILT_IN.glob("*.toml") if n_rows <= RECIPE_ROWS):
        line = ("train", data, "--recipe", recipe, "--out", folder / f"{recipe}{n_rows}")
        yield _row(
            f"train --recipe {recipe}", n_rows, line, partial(diabgpu.train, frame, recipe=recipe)
        )


def _row(
    work: str,
    n_rows: int | None,
    line: tuple[object, ...] | None,
    call: Callable[[], Any] | None = None,
    repeats: int = 1,
) -> dict[str, Any]:
    whole = command(*line, repeats=repeats) if line else None
    row = {
        "work": work,
        "rows": n_rows,
        "command_s": whole and whole.seconds,
        "peak_gb": whole and whole.peak_gb,
        "python_s": call and _warm_seconds(call),
    }
    print(row, flush=True)
    return row


def _warm_seconds(call: Callable[[], Any]) -> float:
    """A short call only warms up, and is repeated."""
    first = timed(call, 1, warm_up=False).seconds
    return first if first > 5 else timed(call, warm_up=False).seconds
