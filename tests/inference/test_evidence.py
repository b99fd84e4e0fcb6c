"""Each warning fires when it is true, and not on a sound fit."""

from dataclasses import replace

import numpy as np
import pytest

from invsolve import Data, Equation, Grid, InputError, InvsolveWarning, Prior, Problem, fit, forward
from invsolve.report.residuals import outliers
from tests import surveys
from tests.surveys import NX, NY, SIGMA, covariance, drawn, problem, readings


def test_held_out_readings_are_judged_by_the_uncertainty_of_their_prediction():
    values, held = drawn(0)[1], np.arange(144) >= 48
    result = fit(problem(values), holdout=["T2", "T3", "T4", "T5"], quiet=True)
    rows = surveys.jacobian(readings, result.theta) / SIGMA
    posterior = np.linalg.inv(np.linalg.inv(covariance()) + rows[~held].T @ rows[~held])
    variances = 1 + np.sum(rows @ posterior * rows, axis=1)
    expected = np.mean((((readings(result.theta) - values) / SIGMA) ** 2 / variances)[held])
    assert result.summary["holdout"]["predictive_chi2"] == pytest.approx(expected, rel=1e-3)
    assert result.summary["holdout"]["chi2"] > 4
    assert result.summary["warnings"] == []


def test_a_reading_that_a_bound_holds_off_by_two_sigmas_is_no_outlier():
    x, y = np.random.default_rng(0).uniform(0.2, 0.8, (2, 12))
    prior = Prior(median=1.0, std=1.0, length=0.2, bounds=(0, np.inf))
    data = Data(points={"x": x, "y": y, "value": -0.002 * (np.arange(12) == 0)}, sigma=0.001)
    bounded = Problem(grid=Grid(nx=NX, ny=NY), equation=Equation(source="unknown"), data=data, prior=prior)
    summary = fit(bounded, quiet=True).summary
    assert summary["on_bounds"] > 0
    assert summary["outliers"] == []


def test_huber_tells_a_few_bad_pixels_from_too_small_a_sigma():
    known = Problem(grid=Grid(nx=NX, ny=NY), equation=Equation(source=1.0))
    field = forward(known).arrays["u"] + 1e-3 * np.random.default_rng(0).standard_normal((NY, NX))
    field[8, 3::6] += 0.1
    unknown = replace(
        known,
        equation=Equation(source="unknown"),
        prior=Prior(kind="matern", std=0.3, length=0.3),
        data=Data(field=field, sigma=1e-3),
    )
    result = fit(unknown, loss="huber", quiet=True)
    assert result.summary["warnings"] == []
    assert result.arrays["data/weight"][8, 3::6].max() < 0.05
    with pytest.warns(InvsolveWarning, match="under-fitting"):
        fit(replace(unknown, data=Data(field=field, sigma=4e-4)), loss="huber", quiet=True)


def test_an_outlier_is_measured_by_leaving_it_out_however_it_was_discounted():
    random = np.random.default_rng(0)
    rows, weight = random.standard_normal((144, 60)), random.uniform(0.1, 1, 144)
    values = rows @ random.standard_normal(60) + random.standard_normal(144) + 50 * (np.arange(144) == 7)
    weight[7] = 0.02

    def posterior(weight):
        return np.linalg.inv(np.eye(60) + rows.T * weight @ rows)

    hat, others = rows @ posterior(weight) @ rows.T * weight, weight * (np.arange(144) != 7)
    spread = rows[7] @ posterior(others)
    expected = (spread @ rows.T @ (others * values) - values[7]) / np.sqrt(1 + spread @ rows[7])
    (found,) = outliers(problem(values).data.points, hat @ values - values, np.diag(hat), weight)
    assert found["residual"] == pytest.approx(expected)


def test_a_fit_that_finds_no_variation_says_so():
    x, y = np.random.default_rng(0).uniform(0.2, 0.8, (2, 12))
    data = Data(points={"x": x, "y": y, "value": np.full(12, 1e-5)}, sigma=0.001)
    with pytest.warns(InvsolveWarning) as told:
        fit(Problem(grid=Grid(nx=NX, ny=NY), equation=Equation(source="unknown"), data=data), quiet=True)
    assert "no sign that θ varies" in str(told[0].message)


def test_more_samples_than_memory_holds_are_refused_before_the_fit():
    with pytest.raises(InputError, match="samples would not fit"):
        fit(problem(drawn(0)[1]), samples=10**12, quiet=True)
