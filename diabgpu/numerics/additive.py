"""Cross-validated models of any subset of columns, each for the price of a small linear solve."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

Criterion = Literal["squared_error", "accuracy"]

_MAX_TERMS = 4
_MAX_WIDTH = 256
_CASES_PER_TERM = 4
_RIDGE = 4.0


class SubsetModels:
    """Additive ridge classifiers, with a smooth curve for each column and no interactions.

    A column enters as cos(k pi u), k = 1..4, where u is its mid-rank from 0 to 1; there are fewer
    terms where cases are few or columns many. Labels are -1 and +1, and both classes weigh the
    same. Each fold's normal equations are built once, in O(rows x width^2), and a subset solves
    its own rows and columns of them. `owners` names the group of each column of `matrix`: groups
    come and go whole. Host arrays only.
    """

    def __init__(
        self, matrix: np.ndarray, owners: np.ndarray, labels: np.ndarray, folds: np.ndarray
    ) -> None:
        order = np.argsort(folds, kind="stable")
        labels, class_rows = labels[order], np.bincount(labels)
        affordable = min(class_rows.min() // _CASES_PER_TERM, _MAX_WIDTH) // matrix.shape[1]
        basis, sources, degrees = _cosines(matrix[order], int(np.clip(affordable, 1, _MAX_TERMS)))
        self.n_groups = int(owners.max()) + 1
        self._owners = np.append(owners, self.n_groups)[sources]
        self._targets = 2.0 * labels - 1
        self._shares = (0.5 / class_rows)[labels]

        edges = np.cumsum(np.bincount(folds))[:-1]
        self._held = np.split(basis, edges)
        weighted = np.split(basis * (self._shares * len(labels))[:, None], edges)
        targets = np.split(self._targets, edges)
        grams = np.stack([w.T @ held for w, held in zip(weighted, self._held, strict=True)])
        sums = np.stack([t @ w for w, t in zip(weighted, targets, strict=True)])
        self._grams = grams.sum(axis=0) - grams + np.diag(_RIDGE * degrees**2)
        self._sums = sums.sum(axis=0) - sums
        self._known: dict[tuple[bytes, Criterion], float] = {}

    def fitness(self, subset: np.ndarray, criterion: Criterion) -> float:
        """Return the CV score of the groups marked in `subset`, computing it only once."""
        key = subset.tobytes(), criterion
        if key not in self._known:
            terms = np.flatnonzero(np.append(subset, True)[self._owners])
            grams = self._grams.take(terms, axis=1).take(terms, axis=2)
            coefficients = np.zeros_like(self._sums)
            coefficients[:, terms] = np.linalg.solve(grams, self._sums[:, terms, None])[..., 0]
            self._known[key] = self._score(coefficients, criterion)
        return self._known[key]

    def eliminate(self, criterion: Criterion) -> tuple[np.ndarray, np.ndarray]:
        """Drop the least important group again and again, in each fold and on all rows.

        Return the CV score with 1, 2, ... groups left, and the order in which the model of all
        rows drops them.
        """
        paths = [self._path(*system) for system in zip(self._grams, self._sums, strict=True)]
        scores = [
            self._score(np.stack([coefficients for coefficients, _ in step]), criterion)
            for step in zip(*paths, strict=True)
        ]
        path = self._path(self._grams.mean(axis=0), self._sums.mean(axis=0))
        return np.array(scores[::-1]), np.array([weakest for _, weakest in path])

    def _path(self, gram: np.ndarray, sums: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Yield each model and its weakest group, the one whose contribution varies least."""
        centred = gram - np.outer(gram[-1], gram[-1]) / gram[-1, -1]
        within = centred * (self._owners[:, None] == self._owners)
        inverse, dropped = np.linalg.inv(gram), np.zeros(self.n_groups)
        for _ in range(self.n_groups):
            coefficients = inverse @ sums
            variances = np.bincount(self._owners, coefficients * (within @ coefficients))
            weakest = int(np.argmin(variances[:-1] + dropped))
            yield coefficients, weakest
            # The inverse without these terms is a Schur complement: O(width^2), not a new solve.
            terms, dropped[weakest] = np.flatnonzero(self._owners == weakest), np.inf
            rows = inverse[terms]
            inverse -= rows.T @ np.linalg.solve(rows[:, terms], rows)

    def _score(self, coefficients: np.ndarray, criterion: Criterion) -> float:
        """Return the share of variance explained, or the balanced accuracy."""
        pairs = zip(self._held, coefficients.astype(np.float32), strict=True)
        predicted = np.concatenate([held @ fold for held, fold in pairs])
        if criterion == "accuracy":
            return float(self._shares @ (predicted * self._targets > 0))
        return float(1 - self._shares @ (predicted - self._targets) ** 2)


def _cosines(matrix: np.ndarray, n_terms: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the basis, and each term's column and degree. The last term is the intercept."""
    terms, sources, degrees = [], [], []
    for source, column in enumerate(matrix.T):
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / len(column)
        for degree in range(1, min(n_terms + 1, len(counts))):
            terms.append(np.cos(np.pi * degree * ranks).astype(np.float32)[places])
            sources.append(source)
            degrees.append(degree)
    basis = np.stack([*terms, np.ones(len(matrix), np.float32)], axis=1)
    return basis, np.array([*sources, matrix.shape[1]]), np.array([*degrees, 0])
