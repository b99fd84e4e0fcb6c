import jax
import numpy as np
import pytest

from invsolve import Grid, Prior
from invsolve.priors.covariance import Balanced, Diagonal
from invsolve.priors.family import Family, Member
from invsolve.priors.matern import Matern
from invsolve.priors.penalties import SmoothPenalty, TotalVariation
from tests.surveys import matern


def dense(covariance, shape):
    """C, and L Lᵀ."""
    size, root = np.prod(shape), covariance.root()
    product = jax.jit(jax.vmap(covariance.apply))(np.eye(size).reshape(size, *shape)).reshape(size, size)
    factor = jax.jit(jax.vmap(root.colour))(np.eye(root.size)).reshape(root.size, size)
    return np.asarray(product), np.asarray(factor.T @ factor)


@pytest.mark.parametrize(
    ("shape", "steps", "smoothness"),
    [
        ((5, 7), (0.3, 0.1), 0.5),
        ((5, 7), (0.01, 0.02), 2.5),
        ((3, 1, 4), (2.0, 1.0, 0.4), 1.5),
        ((4, 4), (9.0, 9.0), 8.0),
    ],
)
def test_matern_and_its_root_match_the_bessel_form(shape, steps, smoothness):
    points = np.indices(shape).reshape(len(shape), -1).T * np.array(steps)
    for matrix in dense(Matern.of(shape, np.array(steps), smoothness, 2.0), shape):
        np.testing.assert_allclose(matrix, 4 * matern(points, 1.0, smoothness), atol=2e-5)


def test_the_smooth_covariance_inverts_the_smooth_penalty():
    grid = Grid(nx=6, ny=4, x=(0, 3), y=(0, 1))
    covariance = Family(Prior(kind="smooth"), grid).covariance(Member(0, 0.5, (0.7, 0.7)))
    hessian = 4 * jax.hessian(SmoothPenalty(grid, 0.7))(np.zeros((4, 6))).reshape(24, 24)
    for matrix in dense(covariance, (4, 6)):
        np.testing.assert_allclose(matrix @ hessian, np.eye(24), atol=1e-9)
    np.testing.assert_allclose(covariance.variance().ravel(), np.diag(np.linalg.inv(hessian)))


def test_a_balanced_covariance_is_the_conditional_one():
    weights = np.arange(6.0).reshape(2, 3)
    covariance = Balanced.of(Diagonal((), np.full((2, 3), 4.0)), weights)
    expected = 4 * (np.eye(6) - np.outer(weights, weights) / np.sum(weights**2))
    for matrix in dense(covariance, (2, 3)):
        np.testing.assert_allclose(matrix, expected, atol=1e-12)
    np.testing.assert_allclose(covariance.variance().ravel(), np.diag(expected))


def test_total_variation_of_a_step_is_its_height_times_its_length_within_the_mask():
    grid, active = Grid(nx=8, ny=5, x=(0, 2), y=(0, 10)), np.ones((5, 8), bool)
    active[0] = False
    step = np.where(active, 3.0 * (np.arange(8) > 3), 99.0)
    assert float(TotalVariation.of(grid, active, 0.5, 1e-9)(step)) == pytest.approx(0.5 * 3 * 8)
