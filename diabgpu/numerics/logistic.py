"""Weighted L1 and L2 logistic regression on coded blocks, for a grid of penalties at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diabgpu.device import Array, namespace, to_host
from diabgpu.numerics.design import Block, Design
from diabgpu.numerics.losses import Loss, Sketch
from diabgpu.numerics.quadratic import minimise_quadratics

TOLERANCE = 1e-6
MAX_STEPS = 100
_STALE_MARGIN = 0.2
"""A Hessian is computed afresh once the margins have moved this far on average."""
_MAX_LEAP = 6.0
_WARM_UP_STRIDE = 16


@dataclass(frozen=True)
class Solution:
    """One row for each penalty."""

    coefficients: np.ndarray
    """The intercept, then a coefficient for each column of the blocks."""
    converged: np.ndarray
    steps: int


def fit_logistic(
    blocks: Sequence[Block],
    labels: Array,
    weights: Array,
    l1: np.ndarray,
    l2: np.ndarray,
    tolerance: float = TOLERANCE,
) -> Solution:
    """Minimise sum(weight * log-loss) + l1 |b|_1 + l2 |b|^2 / 2 for each pair of `l1` and `l2`.

    The intercept is not penalised; scikit-learn's C is 1 / l1 or 1 / l2. Gradients use every row,
    so the optimum is the exact one, while Hessians and the starting point come from a sample
    (subsampled proximal Newton). A model has converged when its next step promises less than
    `tolerance` of the objective. A step costs O(rows x tables + sample x columns^2).
    """
    xp = namespace(labels)
    negative, positive = xp.flatnonzero(labels == 0), xp.flatnonzero(labels)
    n_negative, order = len(negative), xp.concatenate([negative, positive])
    del negative, positive
    design = Design.of(blocks, order)
    loss = Loss(design, n_negative, weights[order].astype(design.dense.dtype, copy=False))
    del order

    penalised = np.arange(design.n_columns) > 0
    l1, l2 = np.outer(l1, penalised), np.outer(l2, penalised)
    size = max(16 * design.n_columns, min(max(len(design) // 32, 2048), 32768))
    rough = loss.thinned(_WARM_UP_STRIDE) if len(design) > _WARM_UP_STRIDE * size else loss
    # Newton's method overshoots when it shrinks a model, so the pilot is a well-shrunk one.
    sketch = rough.sketch(size)
    ridge = penalised[None] * float(sketch.weights.mean()) / 3
    start = _newton(sketch, sketch, 0 * ridge, 0 * ridge, ridge, 1e-2).coefficients
    if len(design) > size:
        sketch = loss.sketch(size, start)
    if len(design) > 4 * _WARM_UP_STRIDE * size:
        start = _newton(rough, sketch, start, l1, l2, 1e-4).coefficients
    return _newton(loss if len(design) > size else sketch, sketch, start, l1, l2, tolerance)


def _newton(
    loss: Loss | Sketch,
    sketch: Sketch,
    start: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    tolerance: float,
) -> Solution:
    """Step every model from `start`, which is one row for all or a row for each."""
    n_models = len(l1)
    anchors = sketch.margins(start)
    points, values, gradients, hessians, anchors = (
        array.repeat(n_models // len(start), axis=0)
        for array in (start, *loss(start), sketch.hessians(anchors), anchors)
    )
    xp = namespace(anchors)

    def penalty(at: np.ndarray, models: np.ndarray) -> np.ndarray:
        return (l1[models] * np.abs(at) + l2[models] / 2 * at**2).sum(axis=1)

    active = np.arange(n_models)
    values = values + penalty(points, active)
    promised, lengths, n_steps = values / 10, np.ones(n_models), 0
    while n_steps < MAX_STEPS:
        n_steps += 1
        here, enough = points[active], tolerance * values[active]
        slopes = gradients[active] + l2[active] * here
        curvatures = hessians[active]
        diagonals = np.einsum("kii->ki", curvatures)
        diagonals += l2[active] + 2e-6 * diagonals + 1e-8
        gap = np.maximum(enough / 3, promised[active] / 1000)
        targets = minimise_quadratics(curvatures, slopes, here, l1[active], gap)
        steps = targets - here
        gains = -(slopes * steps + l1[active] * (np.abs(targets) - np.abs(here))).sum(axis=1)
        # A loosely solved quadratic can promise too little, so it cannot end the search.
        done = (gains < enough) & ((gap <= enough) | ~l1[active].any(axis=1))
        promised[active] = gains
        points[active[done]] = targets[done]
        active, steps = active[~done], (steps * lengths[active, None])[~done]
        if not len(active):
            break

        # Where the classes separate, the quadratic model is flat and would leap far too far.
        reach = to_host(xp.abs(sketch.margins(steps)).max(axis=1))
        steps *= (_MAX_LEAP / np.maximum(reach, _MAX_LEAP))[:, None]
        trials = points[active] + steps
        new_values, new_gradients = loss(trials)
        new_values = new_values + penalty(trials, active)
        # The slack allows for rounding in a sum over rows.
        better = new_values <= values[active] * (1 + 3e-7)
        margins = sketch.margins(trials)
        moved = to_host(xp.abs(margins - anchors[xp.asarray(active)]).mean(axis=1))
        stale = better & (moved > _STALE_MARGIN)
        for index, model in enumerate(active):
            if not stale[index]:
                _bfgs_update(hessians[model], steps[index], new_gradients[index] - gradients[model])
        if stale.any():
            anchors[xp.asarray(active[stale])] = margins = margins[xp.asarray(stale)]
            hessians[active[stale]] = sketch.hessians(margins)

        accepted = active[better]
        points[accepted], values[accepted] = trials[better], new_values[better]
        gradients[accepted] = new_gradients[better]
        lengths[active] = np.where(better, np.minimum(2 * lengths[active], 1), lengths[active] / 3)
    return Solution(points, ~np.isin(np.arange(n_models), active), n_steps)


def _bfgs_update(hessian: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    """Make `hessian` agree with the exact change of gradient along `step`."""
    predicted = hessian @ step
    if change @ step > 0 and predicted @ step > 0:
        hessian += np.outer(change, change / (change @ step))
        hessian -= np.outer(predicted, predicted / (predicted @ step))
