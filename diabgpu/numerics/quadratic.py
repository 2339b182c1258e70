"""Minimise a batch of small quadratics with an L1 penalty: the step of a proximal Newton method."""

import numpy as np

_MAX_STEPS = 50
_CHOLESKY_SIZE = 200
"""From here on, Cholesky's method saves more time than importing it takes."""


def minimise_quadratics(
    hessians: np.ndarray,
    gradients: np.ndarray,
    start: np.ndarray,
    l1: np.ndarray,
    tolerance: np.ndarray,
) -> np.ndarray:
    """Minimise g.d + d.H.d / 2 + l1.|start + d| for each row, and return start + d.

    Memberships and one-hot columns sum to one, so H is singular and coordinate descent crawls.
    This is a primal-dual interior-point method (Nocedal and Wright, chapter 16), which takes about
    ten solves however H is conditioned. It stops once the duality gap is below `tolerance`.
    """
    result = start.copy()
    is_lasso = l1.any(axis=1)
    result[~is_lasso] -= _solve(hessians[~is_lasso], gradients[~is_lasso])
    if is_lasso.any():
        lasso = (a[is_lasso] for a in (hessians, gradients, start, l1, tolerance))
        result[is_lasso] = _interior_point(*lasso)
    return result


def _solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    if vectors.shape[1] < _CHOLESKY_SIZE:
        return np.linalg.solve(matrices, vectors[..., None])[..., 0]
    from scipy.linalg.lapack import dposv

    solutions = np.empty_like(vectors)
    for matrix, vector, solution in zip(matrices, vectors, solutions, strict=True):
        _, solved, failed = dposv(matrix.T, vector, lower=True)
        # Rounding in a sampled Hessian can leave it just short of positive definite.
        solution[:] = np.linalg.solve(matrix, vector) if failed else solved
    return solutions


def _interior_point(
    hessians: np.ndarray,
    gradients: np.ndarray,
    start: np.ndarray,
    l1: np.ndarray,
    tolerance: np.ndarray,
) -> np.ndarray:
    n_problems, size = start.shape
    diagonal = np.einsum("kii->ki", hessians)
    curvature = diagonal.copy()
    bound = np.maximum(l1, 1e-9)
    signs = np.array([1.0, -1.0])[:, None, None]
    # x = parts[0] - parts[1] with both positive; the slacks are bound -+ the subgradient.
    state = np.empty((2, 2, n_problems, size))
    parts, slacks = state
    parts[:] = np.maximum(signs * start, 0) + 0.1
    slacks[:] = bound
    residual = gradients.copy()
    change = np.empty_like(state)
    remaining = np.ones(n_problems)
    for _ in range(_MAX_STEPS):
        gap = np.einsum("skp,skp->k", parts, slacks)
        if np.all((gap < tolerance) & (remaining < 1e-3)):
            break
        target = (0.05 * np.maximum(gap, tolerance / 4) / (2 * size))[:, None] / slacks - parts
        ratio = parts / slacks
        stiffness = 1 / (ratio[0] + ratio[1])
        pull = target[0] - target[1]
        np.add(curvature, stiffness, out=diagonal)
        dual = (_solve(hessians, pull * stiffness - residual) - pull) * stiffness * signs
        change[0] = target + ratio * dual
        change[1] = -dual
        length = 1 / np.maximum((change / state).min(axis=(0, 1, 3)) / -0.99, 1)
        state += change * length[:, None]
        residual *= 1 - length[:, None]
        remaining *= 1 - length
    # An interior point never reaches zero. Round off what costs less than the gap to round off.
    solution = parts[0] - parts[1]
    is_zero = np.abs(solution) < np.minimum(slacks.min(axis=0) / curvature, 1e-3)
    return np.where(is_zero & (l1 > 0), 0, solution)
