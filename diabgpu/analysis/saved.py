"""The tables in a run folder: one CSV each for people, and one JSON file for drawing."""

import csv
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from diabgpu.errors import InputError

FORMAT = 1
FOLDER = "tables"
ALL_TABLES = "tables.json"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def save_tables(tables: Mapping[str, Iterable[dict[str, Any]]], run: Path) -> None:
    """Write every table that has rows into the new folder `run`/tables."""
    plain = {name: _rectangular(list(rows)) for name, rows in tables.items()}
    (run / FOLDER).mkdir()
    document = json.dumps({"format": FORMAT, "tables": plain}, allow_nan=False)
    (run / FOLDER / ALL_TABLES).write_text(document, encoding="utf-8")
    for name, rows in plain.items():
        if rows:
            # Without a byte-order mark, Excel garbles any name that is not ASCII.
            with (run / FOLDER / f"{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
                lines = (rows[0], *(row.values() for row in rows))
                csv.writer(file).writerows(map(_inert, line) for line in lines)


def load_tables(run: Path) -> dict[str, list[dict[str, Any]]]:
    """Return the tables of `run`; a run made with --no-report has none."""
    path = run / FOLDER / ALL_TABLES
    return read_document(path, FORMAT, "tables")["tables"] if path.exists() else {}


def read_document(path: Path, known_format: int, key: str) -> dict[str, Any]:
    """Read a run's JSON file that holds `key`, refusing one damaged or from a later release."""
    try:
        document = json.loads(path.read_bytes())
        is_later = document["format"] > known_format
        if not (is_later or document[key]):
            raise KeyError(key)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or train again.") from None
    if is_later:
        raise InputError(f"{path} was written by a later diabgpu. Upgrade to read it.")
    return document


def _rectangular(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give every row the keys of the first, and values that JSON can hold."""
    return [{key: _plain(row.get(key)) for key in rows[0]} for row in rows]


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return float(f"{value:.9g}") if isinstance(value, float) else value


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from running text, such as a column's name, as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
