"""The cluster stage: K-means on the cleaned columns, and each row's cluster as a new column."""

import numpy as np

from diabgpu.data.table import look_up
from diabgpu.device import namespace, to_host
from diabgpu.numerics.design import batches
from diabgpu.recipe import Cluster
from diabgpu.records import record
from diabgpu.stages.features import Feature, Features
from diabgpu.stages.libraries import library

SOURCE = "(cluster)"
"""Stands in for a clinical column wherever contributions are summed back to them."""
MIN_CLUSTER_ROWS = 10
"""The centre of fewer distinct rows could point to a patient, so it is not kept."""
SILHOUETTE_ROWS = 2000
_REACH = 3.0
"""Values are clipped to this many standard deviations, or one typing error would be a cluster."""
_NEAR_TIE = 0.01


@record
class Clustering:
    """The chosen centres, and how each number of clusters fared."""

    centres: np.ndarray
    sizes: np.ndarray
    inertia: np.ndarray
    """The mean squared distance to the nearest centre, for each of `sizes`."""
    silhouette: np.ndarray
    elbow: int

    def membership(self, cleaned: Features) -> Feature:
        """Return the nearest centre of each row, one-hot."""
        xp = namespace(cleaned.blocks[0].codes)
        centres, codes = xp.asarray(self.centres), xp.empty(len(cleaned), xp.uint8)
        for rows in batches(0, len(cleaned), xp):
            points = xp.hstack(
                [look_up(block.table, block.codes[rows]) for block in cleaned.blocks]
            )
            closeness = points.clip(-_REACH, _REACH) @ centres.T - (centres**2).sum(axis=1) / 2
            codes[rows] = closeness.argmax(axis=1)
        names = tuple(f"{SOURCE}={number + 1}" for number in range(len(self.centres)))
        return Feature(xp.eye(len(names)), codes, SOURCE, names)


def fit_clustering(cleaned: Features, spec: Cluster, seed: int) -> tuple[Clustering | None, str]:
    """Return the clustering, if the rows allow one, and a note. No label is seen.

    The best silhouette chooses the number of clusters; of near ties, the nearest to the elbow.
    """
    kmeans, metrics = library("sklearn.cluster").KMeans, library("sklearn.metrics")
    n_rows, xp = len(cleaned), namespace(cleaned.blocks[0].codes)
    rows = np.random.default_rng(seed).choice(n_rows, min(n_rows, spec.max_rows), replace=False)
    points = to_host(cleaned.take(xp.asarray(rows)).dense()).clip(-_REACH, _REACH).astype(float)
    distinct, judged = np.unique(points, axis=0), points[:SILHOUETTE_ROWS]
    between = metrics.pairwise_distances(judged)

    centres, sizes, inertia, silhouette = [], [], [], []
    for size in [spec.clusters] if spec.clusters else range(2, spec.max_clusters + 1):
        if size > len(distinct):
            break
        fit = kmeans(size, n_init=spec.starts, random_state=seed).fit(points)
        members = np.bincount(fit.predict(distinct), minlength=size)
        kept = fit.cluster_centers_[members >= MIN_CLUSTER_ROWS]
        labels = metrics.pairwise_distances_argmin(judged, kept) if len(kept) else np.zeros(1)
        if np.ptp(labels):
            centres.append(kept[np.argsort(kept.sum(axis=1))])
            sizes.append(size)
            inertia.append(fit.inertia_ / len(points))
            silhouette.append(metrics.silhouette_score(between, labels, metric="precomputed"))
    if not sizes:
        return (
            None,
            f"No two clusters had {MIN_CLUSTER_ROWS} distinct rows each, so none was added.",
        )

    elbow = _elbow([1, *sizes], [points.var(axis=0).sum(), *inertia])
    close = np.flatnonzero(np.array(silhouette) >= max(silhouette) - _NEAR_TIE)
    best = min(close, key=lambda index: abs(sizes[index] - elbow))
    note = (
        f"K-means used {len(points):,} of {n_rows:,} rows, and the silhouette {len(judged):,}."
        if len(judged) < n_rows
        else ""
    )
    arrays = np.array(sizes), np.array(inertia), np.array(silhouette)
    return Clustering(centres[best], *arrays, elbow), note


def _elbow(sizes: list[int], inertia: list[float]) -> int:
    """Return the size at which the curve lies furthest below the chord between its ends."""
    chord = np.interp(sizes, [sizes[0], sizes[-1]], [inertia[0], inertia[-1]])
    return sizes[1 + int(np.argmax((chord - inertia)[1:]))]
