"""Look over a feature for what would mislead: above all, one that gives the outcome away."""

import numpy as np

from diabgpu.data.table import Column, count_codes

LEAK_AUC = 0.99
SUSPECT_AUC = 0.95
MAX_UNORDERED_LEVELS = 20
MAX_ORDERED_LEVELS = 1 << 15


def auc_alone(column: Column, counts: np.ndarray, case_rows: np.ndarray) -> float:
    """Return the AUC of `column` by itself: by its order, or by the outcome rate of each value.

    `counts` are its rows at each level and then missing; `case_rows` index the cases.
    """
    codes = column.codes[case_rows]
    if not column.is_category and (step := len(counts) // MAX_ORDERED_LEVELS) > 1:
        # Neighbouring levels are merged: at this many, that hardly moves the AUC.
        merged = np.add.reduceat(counts[:-1], np.arange(0, len(counts) - 1, step))
        codes = np.where(codes == len(counts) - 1, len(merged), codes // step)
        counts = np.append(merged, counts[-1])
    cases = count_codes(codes, len(counts)).astype(np.float64)
    controls = counts - cases
    n_pairs = cases.sum() * controls.sum()
    if not n_pairs:
        return 0.5
    best = 0.0
    if not column.is_category:
        # Being missing can give the outcome away too, so it is tried at either end.
        wins, pairs = _wins(cases[:-1], controls[:-1]), cases[:-1].sum() * controls[:-1].sum()
        apart = max(cases[-1] * controls[:-1].sum(), controls[-1] * cases[:-1].sum())
        best = max(wins, pairs - wins) + apart + cases[-1] * controls[-1] / 2
    if column.is_category or np.count_nonzero(counts) <= MAX_UNORDERED_LEVELS:
        # Each row is scored without its own outcome, or rare values would seem to predict it.
        prior, size = cases.sum() / counts.sum(), np.maximum(counts, 1)
        rates = np.append(cases - 1 + prior, cases + prior) / np.tile(size, 2)
        _, rank = np.unique(rates, return_inverse=True)
        none = np.zeros_like(cases)
        by_rate = [
            np.bincount(rank, np.append(*pair)) for pair in ((cases, none), (none, controls))
        ]
        best = max(best, _wins(*by_rate))
    return float(best / n_pairs)


def column_concerns(column: Column, counts: np.ndarray, auc: float) -> list[str]:
    """Return what a reader of the results should know about `column`."""
    name, concerns = column.name, []
    if auc >= SUSPECT_AUC:
        concerns.append(
            f"'{name}' alone gives AUC {auc:.3f}. Check that it is known before the outcome is."
        )
    if (missing := counts[-1] / counts.sum()) > 0.5:
        concerns.append(f"'{name}' is missing in {missing:.0%} of rows.")
    is_piled = counts[:-1].max(initial=0) > (counts.sum() - counts[-1]) / 10
    if is_piled and not column.is_category and np.count_nonzero(counts[:-1]) > 100:
        present = counts[:-1][counts[:-1] > 0]
        second, first = np.partition(present, -2)[-2:]
        is_inner = 0 < present.argmax() < len(present) - 1
        is_zero = column.levels[counts[:-1].argmax()] == 0
        if is_inner and not is_zero and first > 10 * second:
            concerns.append(
                f"'{name}' has one value in {first / counts.sum():.0%} of rows, which looks like "
                "a filled-in gap. If it is, list it under `missing` in a --schema file."
            )
    return concerns


def _wins(cases: np.ndarray, controls: np.ndarray) -> float:
    """Count the pairs in which the case has the higher level; a tie is half."""
    return float(cases @ (np.cumsum(controls) - controls / 2))
