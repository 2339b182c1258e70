"""The solver against scikit-learn and against the conditions for an optimum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from diabgpu.numerics import logistic
from diabgpu.numerics.design import Block, Design
from diabgpu.numerics.logistic import fit_logistic
from diabgpu.numerics.quadratic import minimise_quadratics

STRENGTHS = np.array([100, 10, 1, 0.1])
L1, L2 = np.append(STRENGTHS, 0 * STRENGTHS), np.append(0 * STRENGTHS, STRENGTHS)


def problem(n_rows, seed=0, separable=False):
    """Collinear one-hots, a rare level, a wide block and a column of many values."""
    rng = np.random.default_rng(seed)
    blocks = [
        Block(np.eye(4), rng.choice(4, n_rows, p=[0.6, 0.3, 0.098, 0.002])),
        Block(np.eye(3), rng.integers(3, size=n_rows)),
        Block(rng.normal(size=(300, 5)), rng.integers(300, size=n_rows)),
        Block(rng.normal(size=(n_rows + 300, 1)), np.arange(n_rows)),
    ]
    matrix = np.hstack([block.table[block.codes] for block in blocks])
    labels = rng.random(n_rows) < expit(matrix @ rng.normal(0, 0.6, matrix.shape[1]) - 1.5)
    if separable:
        labels |= blocks[0].codes == 2
    labels[:2] = 0, 1
    labels = labels.astype(np.uint8)
    return blocks, matrix, labels, (n_rows / 2 / np.bincount(labels))[labels]


def objective(point, matrix, labels, weights, l1, l2):
    scores = point[0] + matrix @ point[1:]
    loss = weights @ (np.logaddexp(0, scores) - labels * scores)
    return loss + l1 * np.abs(point[1:]).sum() + l2 / 2 * point[1:] @ point[1:]


def test_design_products_equal_those_of_the_matrix():
    blocks, matrix, _, weights = problem(5000)
    design, full = Design.of(blocks), np.column_stack([np.ones(5000), matrix])
    rng = np.random.default_rng(0)
    coefficients, values = rng.normal(size=(full.shape[1], 3)), rng.normal(size=(5000, 3))
    assert len(design.tables) == 2
    np.testing.assert_allclose(design.matrix(), full, atol=1e-6)
    product = design.product(design.lookups(coefficients))
    np.testing.assert_allclose(product, full @ coefficients, atol=1e-5)
    transposed = design.transposed_product(design.histograms(values, weights))
    np.testing.assert_allclose(transposed, (full.T * weights) @ values, atol=1e-4)


@pytest.mark.parametrize("n_rows", [400, 20_000, 150_000])
def test_ridge_matches_scikit_learn(n_rows):
    blocks, matrix, labels, weights = problem(n_rows)
    solution = fit_logistic(blocks, labels, weights, L1[4:], L2[4:], tolerance=1e-9)
    assert solution.converged.all()
    for point, strength in zip(solution.coefficients, STRENGTHS, strict=True):
        oracle = LogisticRegression(C=1 / strength, solver="newton-cholesky", tol=1e-10)
        expected = oracle.fit(matrix, labels, weights).decision_function(matrix)
        np.testing.assert_allclose(point[0] + matrix @ point[1:], expected, atol=2e-3)


@pytest.mark.parametrize("separable", [False, True])
def test_lasso_reaches_scikit_learns_objective_with_exact_zeros(separable):
    blocks, matrix, labels, weights = problem(3000, separable=separable)
    solution = fit_logistic(blocks, labels, weights, L1[:4], L2[:4])
    assert solution.converged.all()
    assert (solution.coefficients[0] == 0).any()
    for point, strength in zip(solution.coefficients, STRENGTHS, strict=True):
        oracle = LogisticRegression(
            C=1 / strength,
            l1_ratio=1,
            solver="liblinear",
            tol=1e-5,
            intercept_scaling=10,
            max_iter=1000,
        ).fit(matrix, labels, weights)
        rest = (matrix, labels, weights, strength, 0)
        best = objective(np.append(oracle.intercept_, oracle.coef_), *rest)
        assert objective(point, *rest) <= best * (1 + 3e-6)


@given(st.integers(0, 1000), st.sampled_from([20, 300, 6000]), st.booleans())
def test_the_whole_grid_converges_to_an_optimum(seed, n_rows, separable):
    blocks, matrix, labels, weights = problem(n_rows, seed, separable)
    solution = fit_logistic(blocks, labels, weights, L1, L2)
    assert solution.converged.all() and solution.steps < 30
    for point, l1, l2 in zip(solution.coefficients, L1, L2, strict=True):
        errors = weights * (expit(point[0] + matrix @ point[1:]) - labels)
        gradient = matrix.T @ errors + l2 * point[1:]
        assert abs(errors.sum()) < 1e-3 * n_rows
        assert (np.abs(gradient) < l1 + 1e-3 * n_rows).all()


@pytest.mark.parametrize("strength", [1e-6, 1e6])
def test_extreme_penalties_converge(strength):
    blocks, _, labels, weights = problem(20_000, separable=True)
    assert fit_logistic(blocks, labels, weights, [strength, 0], [0, strength]).converged.all()


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr(logistic, "MAX_STEPS", 1)
    blocks, _, labels, weights = problem(500)
    assert not fit_logistic(blocks, labels, weights, L1, L2).converged.all()


@pytest.mark.parametrize("least", [1.0, -1e-3])
def test_a_large_step_is_solved_whether_or_not_its_hessian_is_definite(least):
    rng = np.random.default_rng(0)
    basis, gradient = np.linalg.qr(rng.normal(size=(250, 250)))[0], rng.normal(size=(1, 250))
    hessian = basis * np.linspace(least, 9, 250) @ basis.T
    step = minimise_quadratics(hessian[None], gradient, 0 * gradient, 0 * gradient, np.ones(1))
    np.testing.assert_allclose(step @ hessian, -gradient, atol=1e-8)
