"""The weighted logistic loss of several models at once: on every row, and on a small sample."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from diabgpu.device import Array, namespace, to_host
from diabgpu.numerics.design import Design, batches
from diabgpu.numerics.placement import beside, place

_MAX_MARGIN = 60.0


@dataclass(frozen=True)
class Loss:
    """sum(weight * log(1 + exp(margin))); the margin is the score, negated for a positive row."""

    design: Design
    """Negative rows first, so that a batch has one sign."""
    n_negative: int
    weights: Array

    def __call__(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the loss and the gradient of each row of `coefficients`, in one pass."""
        xp = namespace(self.weights)
        n_models, n_columns = coefficients.shape
        # NumPy copies rows of 1, 2, 4 or 8 floats much faster than other widths.
        width = n_models if n_models > 8 else 1 << (n_models - 1).bit_length()
        padded = xp.asarray(np.resize(coefficients, (width, n_columns)).T)
        loss = xp.zeros(width)
        sums = [xp.zeros((len(t), width)) for t in (*self.design.tables, self.design.dense.T)]
        for sign, start, stop in ((1, 0, self.n_negative), (-1, self.n_negative, len(self.design))):
            lookups = self.design.lookups(sign * padded)
            for rows in batches(start, stop, xp):
                batch, weights = self.design.take(rows), self.weights[rows].astype(xp.float64)
                odds = batch.product(lookups)
                xp.exp(xp.clip(odds, -_MAX_MARGIN, _MAX_MARGIN, out=odds), out=odds)
                total = odds + 1
                odds /= total
                loss += xp.dot(weights, xp.log(total, out=total).astype(xp.float64, copy=False))
                errors = batch.histograms(odds.astype(xp.float64, copy=False), sign * weights)
                for part, more in zip(sums, errors, strict=True):
                    part += more
        gradients = self.design.transposed_product(sums).T
        return to_host(loss)[:n_models], to_host(gradients)[:n_models]

    def thinned(self, stride: int) -> Self:
        """Estimate this loss from every `stride`-th row."""
        rows = namespace(self.weights).arange(0, len(self.design), stride)
        return replace(
            self,
            design=self.design.take(rows),
            n_negative=-(-self.n_negative // stride),
            weights=self.weights[rows] * stride,
        )

    def sketch(self, size: int, pilot: np.ndarray | None = None) -> "Sketch":
        """Sample about `size` rows, or keep all, in float64, if there are no more.

        A row's chance is its curvature under `pilot` times its leverage (Xu et al. 2016), so rare
        categories are in the sample, and rows that are plainly positive or negative seldom are.
        """
        design, weights, xp = self.design, self.weights, namespace(self.weights)
        if len(design) <= size:
            rows, weights = xp.arange(len(design)), weights.astype(xp.float64)
        else:
            importance = self._importance(pilot)
            rows, step = _draw_evenly(importance, size)
            design, weights = design.take(rows), weights[rows]
            weights = weights * xp.maximum(step / importance[rows], 1)
        signs = xp.where(rows < self.n_negative, 1, -1).astype(weights.dtype)
        signed = place(design.matrix().T * signs, xp)
        return Sketch(signed, beside(weights, signed))

    def _importance(self, pilot: np.ndarray | None) -> Array:
        design, xp = self.design, namespace(self.weights)
        runs = [(rows, design.take(rows)) for rows in batches(0, len(design), xp)]
        curvature = self.weights.copy()
        if pilot is not None:
            lookups = design.lookups(xp.asarray(pilot.T))
            for rows, batch in runs:
                odds = xp.exp(-xp.minimum(xp.abs(batch.product(lookups)[:, 0]), _MAX_MARGIN))
                curvature[rows] *= odds / (1 + odds) ** 2 + 0.002

        # Leverage within each table alone needs only a histogram, and is then a look-up.
        leverages = []
        for index, table in enumerate(design.tables):
            mass = sum(xp.bincount(b.codes[index], curvature[r], len(table)) for r, b in runs)
            gram = to_host((table.T * mass) @ table) + 0.1 * np.eye(table.shape[1])
            leverage = (table @ xp.asarray(np.linalg.inv(gram)) * table).sum(axis=1, keepdims=True)
            leverages.append(leverage.astype(curvature.dtype))
        inverse: Array = 1 / (0.1 + sum(curvature[r] @ b.dense**2 for r, b in runs))
        for rows, batch in runs:
            squared = replace(batch, dense=batch.dense**2)
            curvature[rows] *= squared.product([*leverages, inverse[:, None]])[:, 0]
        return curvature


def _draw_evenly(importance: Array, size: int) -> tuple[Array, float]:
    """Return the rows met at `size` equal steps along the running total, and a step's length."""
    xp = namespace(importance)
    runs = batches(0, len(importance), xp)
    totals = to_host(xp.stack([importance[run].astype(xp.float64).sum() for run in runs]))
    starts, step = np.cumsum(totals) - totals, float(totals.sum()) / size
    marks = (np.arange(size) + 0.5) * step
    drawn = []
    for run, start, own in zip(
        runs, starts, np.split(marks, marks.searchsorted(starts[1:])), strict=True
    ):
        running = xp.cumsum(importance[run].astype(xp.float64))
        drawn.append(run.start + xp.searchsorted(running[:-1], xp.asarray(own - start)))
    return xp.unique(xp.concatenate(drawn)), step


@dataclass(frozen=True)
class Sketch:
    """A weighted sample of rows as a plain matrix, on which Hessians are cheap."""

    signed: Array
    """(n_columns, n_rows), negated for positive rows."""
    weights: Array

    def __call__(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Estimate what `Loss` would return."""
        xp = namespace(self.signed)
        odds = xp.exp(xp.clip(self.margins(coefficients), -_MAX_MARGIN, _MAX_MARGIN))
        loss = xp.log1p(odds) @ self.weights.astype(xp.float64)
        return to_host(loss), to_host((odds / (1 + odds) * self.weights) @ self.signed.T)

    def margins(self, coefficients: np.ndarray) -> Array:
        xp = namespace(self.signed)
        return xp.asarray(coefficients, dtype=self.signed.dtype) @ self.signed

    def hessians(self, margins: Array) -> np.ndarray:
        """Return the Hessian at each row of `margins`: (n_models, n_columns, n_columns)."""
        xp = namespace(self.signed)
        # The floor keeps products clear of subnormal floats, which are slow.
        roots = xp.sqrt(self.weights) / (2 * xp.cosh(xp.clip(margins, -30, 30) / 2))
        scaled = (self.signed * root for root in roots)
        return to_host(xp.stack([rows @ rows.T for rows in scaled])).astype(np.float64)
