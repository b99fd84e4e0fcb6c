"""J on the prior's leading modes, against dense algebra on all of them."""

import re

import jax
import numpy as np
import pytest

from invsolve import Grid, Prior, fit
from invsolve.inference import projection
from invsolve.inference.linearise import HeldJacobian, ProjectedJacobian
from invsolve.inference.posterior import laplace
from invsolve.priors.family import Family
from invsolve.priors.joint import JointPrior
from tests.surveys import drawn, matern, problem, rms

PRIOR = Prior(kind="matern", median=0.0, std=0.7, length=(0.3, 0.2))
GRIDS = {"even": Grid(nx=48, ny=44), "graded": Grid(x_edges=np.linspace(0, 1, 49) ** 1.2, ny=44)}


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(projection, "_FEWEST_ENTRIES", 0)


def blurred_readings(grid, width, rng):
    """The posterior of a field and a number under local averages of the one plus the other; and C and J."""
    points = np.column_stack([each.ravel() for each in np.meshgrid(*grid.coordinates[::-1])])
    rows = np.exp(-np.sum((points - rng.random((60, 1, 2))) ** 2, axis=-1) / (2 * width**2))
    rows = 100 * np.column_stack([rows / rows.sum(axis=1, keepdims=True), rng.random(60)])
    covariance = np.pad(PRIOR.std**2 * matern(points, PRIOR.length, 1.5), (0, 1))
    covariance[-1, -1] = 4
    prior = JointPrior({"field": Family(PRIOR, grid), "number": Family(Prior(median=0.0, std=2.0))})
    jacobian = jax.device_put(HeldJacobian(rows, prior.space, np.ones(60)))
    return laplace(jacobian, prior.covariance(prior.first)), covariance, rows


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(("width", "is_projected"), [(0.07, True), (0.01, False)])
def test_modes_are_dropped_only_where_the_error_bars_stay_right(grid, width, is_projected, rng):
    posterior, prior, rows = blurred_readings(GRIDS[grid], width, rng)
    assert isinstance(posterior.curvature.jacobian, ProjectedJacobian) == is_projected
    spread = rows @ prior
    exact = prior - spread.T @ np.linalg.solve(np.eye(60) + spread @ rows.T, spread)
    np.testing.assert_allclose(posterior.variance() ** 0.5, np.diag(exact) ** 0.5, rtol=0.01)
    np.testing.assert_allclose(posterior.leverage(), np.diag(rows @ exact @ rows.T), rtol=0.01)
    np.testing.assert_allclose(posterior.variance_of(rows), np.diag(rows @ exact @ rows.T), rtol=0.01)


@pytest.mark.slow
def test_a_projected_preconditioner_leads_to_the_same_estimate(monkeypatch, caplog):
    survey = problem(drawn(0)[1], refine=4)
    with jax.log_compiles():  # on this thread, which must find the programs that others compiled for it
        found = fit(survey, quiet=True)
    assert "compilation of jit(solve)" in caplog.text
    assert not re.search(
        r"compilation of jit\((newton_step|projected|explained|neglected|cost|_advance)\)", caplog.text
    )
    monkeypatch.setattr(projection, "_FEWEST_ENTRIES", np.inf)
    plain = fit(survey, quiet=True)
    assert found.status == "converged" and found.summary["cost"] == pytest.approx(plain.summary["cost"], abs=5e-3)
    assert rms(found.theta - plain.theta) < 2e-3
    np.testing.assert_allclose(found.arrays["theta_std"], plain.arrays["theta_std"], rtol=0.01)
