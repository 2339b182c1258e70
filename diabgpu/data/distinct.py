"""Find a long column's distinct numbers, and each row's place among them, with NumPy alone."""

import numpy as np

CHUNK = 1 << 16
GRID_STEPS = 1 << 16


def on_grid(values: np.ndarray, low: float, high: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Code whole numbers, or numbers with few decimals, by arithmetic in place of a sort.

    Returns every step from `low` to `high`, used or not, then NaN if the values are floats.
    """
    if not (abs(low) < 1e9 and high - low < min(GRID_STEPS, len(values))):
        return None
    if values.dtype.kind in "iu":
        # The narrow type wraps around, and the subtraction wraps back.
        codes = values.astype(np.min_scalar_type(int(high - low)), copy=False)
        return np.arange(low, high + 1), codes - np.int64(low).astype(codes.dtype)
    for scale in (1, 10, 100, 1000):
        first, steps = round(low * scale), round((high - low) * scale) + 2
        if steps > min(GRID_STEPS, len(values)):
            break
        grid = np.append(np.arange(first, first + steps - 1) / scale, np.nan).astype(values.dtype)
        codes = np.empty(len(values), np.min_scalar_type(steps - 1))
        for start in range(0, len(values), CHUNK):
            part = values[start : start + CHUNK]
            step = np.fmin(np.rint(part * np.float64(scale) - first), steps - 1).astype(np.intp)
            if not ((grid.take(step, mode="clip") == part) | np.isnan(part)).all():
                break
            codes[start : start + CHUNK] = step
        else:
            return grid, codes
    return None


def rank(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values and the index of each, as `numpy.unique` does, but sooner."""
    if values.dtype.kind != "f" or len(values) < CHUNK:
        return np.unique(values, return_inverse=True)
    # Sorting values is much faster than sorting indices, so each index rides in its value's last
    # bits. That leaves the order nearly right, which a stable sort finishes in one pass.
    low_bits = np.uint64((1 << len(values).bit_length()) - 1)
    packed = values.view(np.uint64) & ~low_bits | np.arange(len(values), dtype=np.uint64)
    packed.view(np.float64).sort()
    order = (packed & low_bits).view(np.int64)
    ordered = values[order]
    finish = np.argsort(ordered, kind="stable")
    order, ordered = order[finish], ordered[finish]
    is_new = np.append(True, ordered[1:] != ordered[:-1])
    ranks = np.empty(len(values), np.uint32)
    ranks[order] = np.cumsum(is_new, dtype=np.uint32) - 1
    return ordered[is_new], ranks
