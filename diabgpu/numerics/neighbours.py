"""Exact nearest neighbours by brute force, on either device."""

from diabgpu.device import Array, namespace


def nearest_neighbours(points: Array, n_neighbours: int) -> Array:
    """Return the indices of the other rows nearest to each row: (n_rows, n_neighbours).

    The cost is O(rows^2 x (columns + neighbours)), so callers bound the rows. A pass of `argmin`
    for each neighbour is several times faster than a partition when neighbours are few.
    """
    xp = namespace(points)
    half_norms = (points**2).sum(axis=1) / 2
    nearest = xp.empty((len(points), n_neighbours), xp.int64)
    step = max((1 << (17 if xp.__name__ == "numpy" else 27)) // len(points), 32)
    for start in range(0, len(points), step):
        closeness = points[start : start + step] @ points.T
        closeness -= half_norms
        rows = xp.arange(len(closeness))
        taken = rows + start
        for rank in range(n_neighbours):
            closeness[rows, taken] = -xp.inf
            nearest[start : start + step, rank] = taken = closeness.argmax(axis=1)
    return nearest
