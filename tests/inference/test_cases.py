"""Fits to the reference cases, against answers from other software."""

from dataclasses import replace

import numpy as np
import pytest

from invsolve import InvsolveWarning, Prior, fit, load_problem
from tests.surveys import rms


def test_tomography_matches_the_direct_estimate(cases):
    result, direct = (
        fit(cases / "tomography/problem.toml", quiet=True),
        np.load(cases / "tomography/direct_estimate.npz"),
    )
    assert result.summary["cost"] == pytest.approx(432.97, rel=1e-3) and result.summary["steps"] <= 10
    assert rms(result.theta - direct["theta"]) < 0.02
    np.testing.assert_allclose(result.arrays["theta_std"], direct["theta_std"], rtol=0.03)


@pytest.mark.slow
def test_tomography_needs_no_prior_and_no_sigma(cases):
    given = load_problem(cases / "tomography/problem.toml")
    result = fit(replace(given, prior=Prior(), data=replace(given.data, sigma=None)), quiet=True)
    assert rms(result.theta - np.load(cases / "tomography/true_theta.npy")) <= 0.185
    assert result.summary["sigma"] == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("optimizer", ["gauss-newton", "lbfgs"])
def test_blocks_reach_the_direct_cost(cases, optimizer):
    with pytest.warns(InvsolveWarning, match="sigma is too large"):  # the published readings have no noise
        result = fit(cases / "blocks/problem.toml", optimizer=optimizer, quiet=True)
    assert result.summary["cost"] == pytest.approx(4.7190, rel=1e-3)


@pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
@pytest.mark.slow
def test_a_measured_tank_shows_its_shapes(cases):
    theta, shapes = fit(cases / "tank/target4.toml", quiet=True).theta, np.load(cases / "tank/target4_shapes.npy")
    inside = ~np.isnan(theta)
    assert np.corrcoef(theta[inside], shapes[inside])[0, 1] >= 0.764 - 0.01
