"""The preconditioner from random sums of the readings, against the dense Hessian."""

import jax
import numpy as np
import pytest

from invsolve import Grid, Prior
from invsolve.inference.curvature import sketch
from invsolve.inference.linearise import HeldJacobian
from invsolve.priors.family import Family
from invsolve.priors.joint import JointPrior
from tests.surveys import matern

GRID, PRIOR, READINGS = Grid(nx=14, ny=12), Prior(kind="matern", median=0.0, std=0.7, length=(0.3, 0.2)), 600


def sketched(rank, rng):
    """Of very precise readings that see so many combinations of the cells; and J."""
    rows = 10 * rng.normal(size=(READINGS, rank)) @ rng.normal(size=(rank, 14 * 12))
    prior = JointPrior({"field": Family(PRIOR, GRID)})
    jacobian = jax.device_put(HeldJacobian(rows, prior.space, np.ones(READINGS)))
    return sketch(jacobian, prior.covariance(prior.first)), rows


def test_it_is_within_a_small_factor_of_the_hessian(rng):
    curvature, rows = sketched(30, rng)
    points = np.column_stack([each.ravel() for each in np.meshgrid(*GRID.coordinates[::-1])])
    hessian = np.linalg.inv(PRIOR.std**2 * matern(points, PRIOR.length, 1.5)) + rows.T @ rows
    (sums,) = np.asarray(curvature.jacobian.blocks)
    values = np.linalg.eigvals(np.linalg.solve(hessian, hessian - rows.T @ rows + sums.T @ sums)).real
    assert values.min() > 1 / 3 and values.max() < 3
    assert np.sum(1 - curvature.unexplained()) == pytest.approx(30, abs=0.01)


def test_there_is_none_where_the_data_decides_much(rng):
    assert sketched(100, rng)[0] is None
