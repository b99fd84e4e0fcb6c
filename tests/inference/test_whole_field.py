from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

from invsolve import InputError, InvsolveWarning, fit, forward
from tests.measured import SHAPE, field_problem, measured
from tests.reference import direct_solve, matrix, relative_error

pytestmark = pytest.mark.filterwarnings("error::invsolve.InvsolveWarning")


def recover(*arguments, optimizer="lbfgs", **given):
    return fit(field_problem(*arguments, **given), optimizer=optimizer, quiet=True)


def penalty_root(length):
    """R such that the documented penalty is ½ ‖R(θ − m)‖²."""

    def no_flux(n):
        difference = scipy.sparse.csr_array(np.diff(np.eye(n), axis=0) * (n + 1))
        return difference.T @ difference

    laplacian = scipy.sparse.kronsum(no_flux(SHAPE[1]), no_flux(SHAPE[0]))
    return (laplacian + scipy.sparse.eye_array(laplacian.shape[0]) / length**2) / np.sqrt(np.prod(np.add(SHAPE, 1)))


@pytest.mark.parametrize(("optimizer", "length"), [("lbfgs", 1.0), ("adam", 0.5), ("sgd", 2.0)])
def test_the_source_is_the_minimiser_of_the_documented_cost(optimizer, length):
    _, u, sigma = measured()
    u[10:20, 5:15] = np.nan
    result = recover(u, sigma=sigma, median=2.0, length=length, weight=0.3, optimizer=optimizer)

    # With f = A v the normal equations are sparse.
    operator, root, seen = matrix(np.ones(SHAPE)), np.sqrt(0.3) * penalty_root(length), ~np.isnan(u).ravel()
    rough, offset, data = root @ operator, root @ np.full(u.size, 2.0), np.nan_to_num(u).ravel()
    normal = scipy.sparse.diags_array(seen / sigma**2) + rough.T @ rough
    v = scipy.sparse.linalg.spsolve(normal.tocsc(), data / sigma**2 + rough.T @ offset)
    misfit = np.sum((v - data)[seen] ** 2) / sigma**2

    assert result.status == "converged"
    assert relative_error(result.theta.ravel(), operator @ v) < 1e-3
    assert result.summary["cost"] == pytest.approx((misfit + np.sum((rough @ v - offset) ** 2)) / 2, rel=1e-5)
    assert result.summary["chi2"] == pytest.approx(misfit / seen.sum(), rel=1e-3)


@pytest.mark.parametrize("noise", [0.003, 0.03])
def test_the_chosen_weight_is_nearly_the_best(noise):
    truth, u, sigma = measured(noise=noise)
    result = recover(u)
    weights = result.summary["weight"] * np.array([0.03, 0.1, 0.3, 3, 10])
    best = min(relative_error(recover(u, sigma=sigma, weight=weight).theta, truth) for weight in weights)
    assert relative_error(result.theta, truth) < 1.5 * best
    assert result.summary["sigma"] == pytest.approx(sigma, rel=0.1)


def test_a_ramp_is_recovered_up_to_the_edge_through_gaps(rng):
    truth, u, _ = measured()
    u[rng.random(SHAPE) < 0.3] = np.nan
    result = recover(u)
    assert relative_error(result.theta, truth) < 0.03
    assert relative_error(result.theta[:, -1], truth[:, -1]) < 0.08
    assert result.summary["readings"] == np.count_nonzero(~np.isnan(u))


@pytest.mark.slow
def test_the_coefficient_is_a_stationary_point_of_the_documented_cost(rng):
    truth, u, sigma = measured("coefficient")
    result = recover(u, "coefficient", sigma=sigma, median=1.0, length=1.0)
    root = np.sqrt(result.summary["weight"]) * penalty_root(1.0)

    def cost(theta):
        residual = (direct_solve(np.ones(SHAPE), np.exp(theta)) - u) / sigma
        return (np.sum(residual**2) + np.sum((root @ theta.ravel()) ** 2)) / 2

    assert relative_error(result.theta, truth) < 0.15
    assert result.summary["cost"] == pytest.approx(cost(result.theta), rel=1e-6)
    for direction in (truth - result.theta, result.theta):
        assert min(cost(result.theta + step * direction) for step in (-0.02, 0.02)) > cost(result.theta)


@pytest.mark.slow
@pytest.mark.parametrize(("unknown", "known"), [("source", "coefficient"), ("coefficient", "source")])
def test_on_a_masked_grid_a_known_number_stands_for_a_uniform_field(unknown, known, rng):
    truth, u, sigma = measured(unknown)
    active, problem = np.ones(SHAPE, bool), field_problem(u, unknown)
    active[:8, :10] = False
    problem = replace(problem, grid=replace(problem.grid, active=active))
    u = forward(replace(problem, data=replace(problem.data, field=np.where(active, u, np.nan))), theta=truth).arrays[
        "u"
    ]
    problem = replace(problem, data=replace(problem.data, field=rng.normal(u.reshape(SHAPE), sigma)))
    number, field = (
        fit(replace(problem, equation=replace(problem.equation, **{known: ones})), quiet=True).theta[active]
        for ones in (1.0, np.ones(SHAPE))
    )
    assert relative_error(number, field) < 1e-3 and relative_error(number, truth[active]) < 0.2


def test_units_do_not_change_the_estimate():
    u, scale = measured()[1], 1e-13
    assert relative_error(recover(scale * u).theta / scale, recover(u).theta) < 1e-6
    u, scale = measured("coefficient")[1], 1e5
    assert (
        relative_error(recover(scale * u, "coefficient").theta + np.log(scale), recover(u, "coefficient").theta) < 1e-4
    )


def test_the_step_limit_is_a_status_and_a_warning():
    with pytest.warns(InvsolveWarning, match="limit on steps"):
        result = fit(field_problem(measured()[1]), steps=2, quiet=True)
    assert result.status == "step-limit"
    assert result.summary["steps"] == len(result.arrays["history/loss"]) == 2


def test_data_that_no_positive_coefficient_explains_is_refused():
    with pytest.raises(InputError, match="opposite sign"):
        recover(-measured("coefficient")[1], "coefficient")
