import functools
from dataclasses import replace

import numpy as np
import pytest
import scipy.optimize

from invsolve import Data, InputError, InvsolveWarning, Prior, Status, fit
from invsolve.inference import curvature, linearise
from invsolve.physics.steady import survey
from invsolve.problem.footprint import least_bytes
from invsolve.workflow import inputs
from tests import surveys
from tests.surveys import NX, NY, PRIOR, SIGMA, covariance, drawn, problem, readings, rms


@functools.cache
def direct():
    """The minimiser and the posterior covariance, by dense Gauss–Newton on finite differences."""
    values, mean = drawn(0)[1], np.log(PRIOR.median)
    theta = fitted().theta  # any start would do: the steps below must leave it where it is
    for _ in range(2):
        slopes = surveys.jacobian(readings, theta)
        gain = (
            covariance() @ slopes.T @ np.linalg.inv(slopes @ covariance() @ slopes.T + SIGMA**2 * np.eye(len(values)))
        )
        theta = mean + (gain @ (values - readings(theta) + slopes @ (theta.ravel() - mean))).reshape(NY, NX)
    return theta, covariance() - gain @ slopes @ covariance()


@functools.cache
def fitted():
    return fit(problem(drawn(0)[1]), samples=400, quiet=True)


def test_the_estimate_and_its_uncertainty_match_dense_algebra():
    result, (theta, posterior) = fitted(), direct()
    assert (result.status, result.summary["optimizer"]) == ("converged", "gauss-newton")
    assert result.summary["steps"] <= 10
    assert rms(result.theta - theta) < 2e-3
    assert result.summary["cost"] == pytest.approx(surveys.cost(theta, drawn(0)[1]), abs=5e-3)
    np.testing.assert_allclose(result.arrays["theta_std"].ravel(), np.sqrt(np.diag(posterior)), rtol=5e-3)


def test_samples_have_the_posterior_covariance():
    theta, posterior = direct()
    white = np.linalg.solve(
        np.linalg.cholesky(posterior), (fitted().arrays["theta_samples"] - theta).reshape(400, -1).T
    )
    assert np.mean(white**2) == pytest.approx(1, abs=0.02)
    assert np.abs(np.corrcoef(white) - np.eye(NX * NY)).max() < 0.3


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam", "sgd"])
@pytest.mark.slow
def test_optax_reaches_the_same_minimiser(optimizer):
    result = fit(problem(drawn(0)[1]), optimizer=optimizer, quiet=True)
    assert result.status == "converged"
    assert result.summary["cost"] == pytest.approx(fitted().summary["cost"], abs=0.01)
    assert rms(result.theta - fitted().theta) < 5e-3


def test_rows_that_do_not_fit_in_memory_are_made_again(monkeypatch):
    monkeypatch.setattr(curvature, "working_bytes", lambda: 8 * NX * NY * 100)
    result = fit(problem(drawn(0)[1]), quiet=True)
    np.testing.assert_allclose(result.arrays["theta_std"], fitted().arrays["theta_std"], rtol=1e-3)


def test_matrix_free_reaches_the_same_minimiser_and_error_bars(monkeypatch):
    monkeypatch.setattr(linearise, "working_bytes", lambda: 8 * NX * NY * 20)  # room for 20 of the 24 sensors
    result = fit(problem(drawn(0)[1]), samples=1, quiet=True)
    assert result.status == "converged" and result.summary["matrix_free"]
    np.testing.assert_allclose(result.arrays["theta_std"], fitted().arrays["theta_std"], rtol=0.02)
    assert result.summary["freedom"] == pytest.approx(fitted().summary["freedom"], rel=0.02)
    assert result.summary["cost"] == pytest.approx(fitted().summary["cost"], abs=0.05)


def test_a_finer_grid_takes_no_more_steps():
    assert fit(problem(drawn(0)[1], refine=2), quiet=True).summary["steps"] <= fitted().summary["steps"] + 2


def test_a_source_is_found_in_one_step():
    predict = lambda f: readings(np.zeros((NY, NX)), source=f)  # noqa: E731
    values, base = (
        predict(4 * drawn(1)[0]) + SIGMA * np.random.default_rng(0).standard_normal(144),
        np.full((NY, NX), 2.0),
    )
    slopes, prior = surveys.jacobian(predict, base), 16 * covariance()
    expected = (
        prior @ slopes.T @ np.linalg.solve(slopes @ prior @ slopes.T + SIGMA**2 * np.eye(144), values - predict(base))
    )
    result = fit(problem(values, replace(PRIOR, std=2.8), source="unknown"), quiet=True)
    np.testing.assert_allclose(result.theta.ravel(), 2 + expected, atol=1e-3)
    assert result.summary["steps"] <= 2


@pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")  # the bounds forbid a good fit
@pytest.mark.parametrize("optimizer", ["gauss-newton", "lbfgs"])
@pytest.mark.slow
def test_bounded_blocks_match_scipy(optimizer):
    values, bounds = drawn(2)[1], (1.5, 3.0)

    def residuals(blocks):
        theta = np.kron(blocks.reshape(4, 5), np.ones((4, 4)))
        return np.concatenate([(readings(theta) - values) / 0.005, (blocks - np.log(2)) / 0.7])

    expected = scipy.optimize.least_squares(residuals, np.full(20, np.log(2)), bounds=np.log(bounds), xtol=1e-12)
    prior = Prior(kind="independent", median=2.0, std=0.7, blocks_x=5, blocks_y=4, bounds=bounds)
    result = fit(problem(values, prior, sigma=0.005), optimizer=optimizer, quiet=True)
    assert result.status == "converged" and np.count_nonzero(expected.active_mask) >= 3
    assert (
        bounds[0] - 1e-12
        <= result.arrays["coefficient"].min()
        <= result.arrays["coefficient"].max()
        <= bounds[1] + 1e-12
    )
    np.testing.assert_allclose(result.theta[::4, ::4].ravel(), expected.x, atol=0.01)
    assert result.summary["cost"] == pytest.approx(expected.cost, rel=1e-3)


@pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
def test_a_bounded_matern_fit_beats_clipping():
    values, (low, high) = drawn(0)[1], np.quantile(fitted().theta, [0.1, 0.9])
    result = fit(problem(values, replace(PRIOR, bounds=np.exp([low, high]).tolist())), quiet=True)
    assert result.status == "converged" and low - 1e-12 <= result.theta.min() < result.theta.max() <= high + 1e-12
    clipped = np.clip(fitted().theta, low, high)
    assert rms(readings(result.theta) - values) < 0.7 * rms(readings(clipped) - values)


def test_running_out_of_steps_is_reported():
    with pytest.warns(InvsolveWarning, match="limit on steps"):
        assert fit(problem(drawn(0)[1]), steps=1, quiet=True).status == "step-limit"


def test_options_that_do_not_suit_points_are_refused():
    for options, message in [({"sweeps": 5}, "sweeps serves only"), ({"weight": 1.0}, "matern prior has no weight")]:
        with pytest.raises(InputError, match=message):
            fit(problem(drawn(0)[1]), quiet=True, **options)


def test_a_first_solve_that_fails_is_a_status_and_no_traceback():
    problem = surveys.problem(surveys.drawn(1)[1], replace(surveys.PRIOR, median=1e-60))
    result = fit(problem, dtype="float32", quiet=True)
    assert result.status is Status.SOLVER_FAILED and result.status.message in result.summary["warnings"][-1]


def test_sensors_are_solved_for_in_batches_where_memory_is_short(monkeypatch):
    monkeypatch.setattr(survey, "working_bytes", lambda: 8 * NX * NY * 50)  # 24 sensors in five batches of 5
    result = fit(problem(drawn(0)[1]), quiet=True)
    np.testing.assert_allclose(result.arrays["theta_std"], fitted().arrays["theta_std"], rtol=1e-3)


def test_a_fit_whose_sensors_would_not_fit_beside_its_experiments_is_refused_at_once(monkeypatch):
    large = problem(drawn(0)[1], refine=40)
    monkeypatch.setattr(inputs, "device_bytes", lambda: int(1.05 * least_bytes(large.grid.shape, 6, fitting=True)))
    with pytest.raises(InputError, match=r"in 6 experiments need about [\d.]+ GB, and the device has .* coarser grid"):
        fit(large, quiet=True)


@pytest.mark.parametrize(("refine", "sensors", "available"), [(4, 7000, 2e9), (50, 700, 8e9)])
def test_a_matrix_free_fit_is_not_refused_for_what_it_never_holds(refine, sensors, available, monkeypatch, rng):
    x, y = rng.uniform(0.1, 0.7, (2, sensors))
    points = {"x": x, "y": y, "value": x, "experiment": np.resize([f"T{n}" for n in range(6)], sensors)}
    many = replace(problem(drawn(0)[1], refine=refine), data=Data(points=points, sigma=SIGMA))
    monkeypatch.setattr(inputs, "device_bytes", lambda: int(available))
    inputs.check_for_fitting(many, "float64")
