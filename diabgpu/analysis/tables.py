"""Compute the table behind every figure of the report, and save them in the run folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from diabgpu.analysis import describe, explanations, performance_tables, stage_tables
from diabgpu.analysis.card import read_card
from diabgpu.analysis.comparisons import baseline_of
from diabgpu.analysis.describe import Row
from diabgpu.analysis.groups import Counted
from diabgpu.analysis.held_out import HeldOut
from diabgpu.analysis.saved import save_tables
from diabgpu.analysis.subgroups import subgroup_rows
from diabgpu.data.table import Column, Table
from diabgpu.records import encode
from diabgpu.validation.results import Evaluation

CORRELATED_ROWS = 100_000
EXPLAINED_ROWS = (200, 3000)
"""The fewest and the most. Exact SHAP costs rows times the size of the model, which is bounded."""
EXPLAINED_ROW_BYTES = 1 << 29
MAX_CURVES = 4
MAX_DENSITIES = 24
LEADING_COLUMNS = 4

Tables = dict[str, Iterable[Row]]


def write_tables(evaluation: Evaluation, folder: Path, summary: dict[str, Any]) -> None:
    """Write `folder`/tables. Beyond counting passes, the cost does not depend on the rows."""
    to_correlate = _draw(evaluation, CORRELATED_ROWS)
    to_explain = _draw(evaluation, _affordable_rows(evaluation))
    explained = _explanations(evaluation, to_explain)
    leading = [row["column"] for row in explained["importance"] if row["view"] == "clinical"]
    card = read_card(evaluation.options.card)
    tables: Tables = {
        **_descriptions(evaluation, to_correlate),
        **_enrichment(evaluation, leading),
        **_performance(evaluation, leading),
        **explained,
        "leaderboard": performance_tables.leaderboard(summary),
        "comparisons": performance_tables.comparisons(summary),
        "selectors": stage_tables.selectors(evaluation.candidates),
        "clusters": stage_tables.clusters(evaluation.candidates),
        "samples": [{"correlated": len(to_correlate), "explained": len(to_explain)}],
        "authors": [{"topic": topic, "text": text} for topic, text in card.items()],
    }
    save_tables(tables, folder)


def _descriptions(evaluation: Evaluation, rows: np.ndarray) -> Tables:
    cohort, train_rows = evaluation.cohort, evaluation.train_rows
    cases = np.flatnonzero(cohort.labels)
    columns = [Counted.of(column, cases) for column in cohort.table.columns]
    n_train = 0 if train_rows is None else int(np.count_nonzero(train_rows))
    n_test = int(np.count_nonzero(evaluation.test_rows))
    return {
        "row_flow": describe.row_flow(cohort.account, n_train, n_test),
        "reading": describe.reading(cohort.schema),
        "means": describe.means(columns),
        "characteristics": describe.characteristics(columns),
        "missingness": describe.missingness(columns),
        "histograms": describe.histograms(columns),
        "correlations": describe.correlations(
            columns, cohort.table.take(rows), cohort.labels[rows], cohort.schema.target
        ),
    }


def _enrichment(evaluation: Evaluation, leading: list[str]) -> Tables:
    """Describe the densities of the best candidate that has any, for the leading columns."""
    pipelines = (evaluation.candidates[name].pipeline for name in _leaders(evaluation))
    fitted = next((p.preparation for p in pipelines if p and p.preparation.densities), None)
    if fitted is None or evaluation.train_rows is None:
        return {}
    names = [
        name for name in dict.fromkeys([*leading, *fitted.densities]) if name in fitted.densities
    ]
    shown = {name: fitted.densities[name] for name in names[:MAX_DENSITIES]}
    training = evaluation.cohort.table.select(shown).take(evaluation.train_rows)
    return {
        "box_cox": describe.transformed_histograms(training, fitted.rules, shown),
        "densities": describe.density_curves(shown),
        "density_settings": describe.density_settings(fitted.densities),
    }


def _performance(evaluation: Evaluation, leading: list[str]) -> Tables:
    chosen, results = evaluation.selected, evaluation.candidates
    held_out = HeldOut.of(evaluation, _leaders(evaluation)[:MAX_CURVES])
    tables: Tables = {
        curve.__name__: [
            {"candidate": name, **row}
            for name, sample in held_out.samples.items()
            for row in curve(sample, results[name].decision.sigmoid)
        ]
        for curve in performance_tables.CURVES
    }
    pair = {name: results[name] for name in (chosen, baseline_of(evaluation))}
    named, features = evaluation.cohort.subgroups, evaluation.cohort.table
    inputs = [name for name in leading if name in features.names][:LEADING_COLUMNS]
    by_quartile = [name for name in inputs if name not in named.names]
    divisions = Table(named.columns + features.select(by_quartile).columns)
    return tables | {
        "thresholds": performance_tables.thresholds(
            held_out.samples[chosen].tally, results[chosen].decision.sigmoid
        ),
        "folds": performance_tables.folds(results),
        "analyses": performance_tables.analyses(evaluation.curves),
        "subgroups": [
            row
            for column in divisions.take(np.flatnonzero(evaluation.test_rows)).columns
            for row in subgroup_rows(column, column.name in named.names, held_out, pair)
        ],
    }


def _explanations(evaluation: Evaluation, rows: np.ndarray) -> dict[str, list[Row]]:
    """Explain a sample, in log-odds of the calibrated risk, which are the raw score scaled."""
    sample = evaluation.cohort.table.take(rows).compact()
    found, slope = evaluation.model.explain(sample), evaluation.model.decision.sigmoid.slope
    sources, summed = found.by_source()
    values = [_numbers(sample[n]) if n in sample.names else np.zeros(len(sample)) for n in sources]
    views = {"clinical": (sources, slope * summed, values)}
    if len(found.names) > len(sources):
        views["derived"] = found.names, slope * found.values, list(found.inputs.T)
    tables: dict[str, list[Row]] = {"importance": [], "beeswarm": [], "effects": []}
    for view, (names, contributions, inputs) in views.items():
        tables["importance"] += explanations.importance(names, contributions, view)
        tables["beeswarm"] += explanations.beeswarm(names, contributions, inputs, view)
    for place in explanations.leading(summed):
        if sources[place] in sample.names:
            tables["effects"] += explanations.effect(
                sample[sources[place]], slope * summed[:, place]
            )
    return tables


def _leaders(evaluation: Evaluation) -> list[str]:
    """Name the chosen model, the baseline, then the others as cross-validation ranks them."""
    losses = {name: r.cv.loss if r.cv else 0 for name, r in evaluation.candidates.items()}
    ranked = sorted(losses, key=losses.__getitem__)
    return list(dict.fromkeys([evaluation.selected, baseline_of(evaluation), *ranked]))


def _affordable_rows(evaluation: Evaluation) -> int:
    _, parts = encode(evaluation.model.pipeline.classifier)
    size = sum(len(part) for part in parts.values() if isinstance(part, bytes))
    return int(np.clip(round(EXPLAINED_ROW_BYTES / (size + 1), -2), *EXPLAINED_ROWS))


def _draw(evaluation: Evaluation, size: int) -> np.ndarray:
    n_rows, rng = len(evaluation.cohort.labels), np.random.default_rng(evaluation.options.seed)
    return np.sort(rng.choice(n_rows, min(size, n_rows), replace=False, shuffle=False))


def _numbers(column: Column) -> np.ndarray:
    """Return each row's value, which for a category is NaN."""
    levels = np.full(len(column.levels), np.nan) if column.is_category else column.levels
    return np.append(levels, np.nan)[column.codes]
