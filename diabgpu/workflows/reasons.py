"""Each patient's leading reasons: the clinical columns that move their log-odds most."""

import numpy as np
import polars as pl

from diabgpu.data.table import Column, Table
from diabgpu.store.model import Model

N_REASONS = 3
EXPLAIN_ROWS = 1 << 14
"""Rows explained at a time: each needs a number for every derived column."""


def reasons(model: Model, table: Table) -> pl.DataFrame:
    """Return `reason_1`, `effect_1` and so on for each row; a reason reads `name = value`."""
    starts = range(0, len(table), EXPLAIN_ROWS)
    parts = (_leading(model, table.take(slice(start, start + EXPLAIN_ROWS))) for start in starts)
    sources, leading, effects = zip(*parts, strict=True)
    texts, places = _wording(table, sources[0])
    chosen = np.take_along_axis(places, np.hstack(leading), axis=0)
    columns = {}
    for rank, (place, effect) in enumerate(zip(chosen, np.hstack(effects), strict=True), start=1):
        columns[f"reason_{rank}"] = texts.gather(place)
        columns[f"effect_{rank}"] = pl.Series(effect.astype(np.float64).round(3))
    return pl.DataFrame(columns)


def _leading(model: Model, table: Table) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """Return the clinical columns, then the leaders' indices and effects: (n_reasons, n_rows)."""
    sources, effects = model.explain(table).by_source()
    effects = effects * model.decision.sigmoid.slope
    leading = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :N_REASONS]
    return sources, leading.T.astype(np.uint32), np.take_along_axis(effects, leading, axis=1).T


def _wording(table: Table, sources: tuple[str, ...]) -> tuple[pl.Series, np.ndarray]:
    """Word each distinct value once. Return the texts, and each row's: (n_sources, n_rows)."""
    texts, places = pl.Series(dtype=pl.String), np.empty((len(sources), len(table)), np.uint32)
    for name, place in zip(sources, places, strict=True):
        place[:] = len(texts)
        if name in table.names:
            column = table[name].compact()
            place += column.codes
            texts.append(_describe(column))
        else:
            texts.append(pl.Series([name]))
    return texts.rechunk(), places


def _describe(column: Column) -> pl.Series:
    """Return `name = value` for each level, then the text for a missing value."""
    values = pl.Series(column.levels)
    if not column.is_category:
        values = values.round_sig_figs(6).cast(pl.String).str.strip_suffix(".0")
    texts = f"{column.name} = " + values.cast(pl.String)
    return texts.extend_constant(f"{column.name} missing", 1)
